import html
import json
import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

from bertoxic.core.errors import BertoxicError
from bertoxic.detector import Detector
from bertoxic.metrics.rates import Rate
from bertoxic.metrics.scorecard import KindRecall
from bertoxic.metrics.span_scores import f1_per_post
from search.analysis.effect_table import effect_table
from search.cli import app
from search.cli.output.summary import show_result
from search.evaluation.diagnostics import find_diagnostics
from search.registry.gate.steps import Step
from search.registry.version.audit import Audit
from search.report.page import render_report
from search.report.results import SearchResult
from search.report.shipping import advise
from search.store.connection import connect
from search.store.search import Search, Verdict
from search.tracking.publishing import publish_report
from tests.search.report.searches import (
    HOSTILE,
    POSTS,
    add_run,
    add_trials,
    empty_search,
    finish,
    give_scorecard,
)


def text_of(markup):
    return " ".join(html.unescape(re.sub(r"<script.*?</script>|<[^>]*>", " ", markup)).split())


def words(search, within="<main>", **options):
    """What a reader sees in the element that opens so, with the folds open."""
    closing = f"</{re.match(r'<([a-z0-9]+)', within)[1]}>"
    return text_of(render_report(search, **options).partition(within)[2].partition(closing)[0])


def sections(search):
    return re.findall(r'<section id="(\w+)"', render_report(search))


def report(*arguments):
    return CliRunner().invoke(app, ["report", *map(str, arguments)], catch_exceptions=False)


def test_the_verdict_comes_first_and_then_what_helped(published):
    assert sections(published) == ["answers", "winner", "tradeoff", "progress", "leaderboard"]
    header = words(published, "<header>")
    assert published.record.verdict.reason in header
    assert all(figure in header for figure in ("version 2", "0.900", "0.674", "1.000"))
    assert not re.findall(r"[a-z]\.[A-Z]", words(published))


def test_the_page_the_summary_and_the_result_give_the_same_figures(tmp_path, capsys):
    search = finish(add_trials(empty_search(tmp_path), 12))
    show_result(search, as_json=False)
    summary, page, result = " ".join(capsys.readouterr().out.split()), words(search), SearchResult.of(search)
    posts = "400 model-written harmless comments in English"
    assert (result.false_alarms_posts, result.empty_f1) == (posts, 0.25)
    assert result.false_alarms_interval == pytest.approx((0.057, 0.114), abs=0.001)
    for text in (summary, page):
        assert f"8.2% 5.7% to 11.4%, of {posts}" in text
        assert "over its bound of 5.0%" in text and "0.250" in text
    assert [answer.technique for answer in result.answers] == ["Late fusion", "Multi-task", "EDA"]
    assert len(result.effects) == 6
    for effect in result.effects:
        shown = [f"{value:+z.3f}" for value in (effect.f1, *effect.interval)]
        if effect.conclusion == "helped":
            assert "{} {} to {} helped".format(*shown) in summary
        assert "{} ({} to {}) {}".format(*shown, effect.conclusion) in page.replace("\N{MINUS SIGN}", "-")


def test_the_summary_fits_on_a_screen_and_names_the_kinds_that_are_missed(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("search.cli.output.summary.results._width", 80)
    search = empty_search(tmp_path, budget={"trials": 99, "time": "5m"})
    finish(add_trials(search, 24))
    kinds = {"insult": KindRecall(1, 600), "rare": KindRecall(0.5, 2), "threat": KindRecall(0.4, 50)}
    give_scorecard(search, recall_by_kind=kinds | {"slur": KindRecall(0.6, 40)})
    show_result(search, as_json=False)
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) < 24 and max(map(len, lines)) <= 80
    [least] = [line for line in lines if "threat" in line]
    assert "40.0%" in least and "slur 60% of 40" in least and "insult" not in least
    assert any(line.endswith("bertoxic resume made-up --time 15m") for line in lines)


def test_the_effects_are_fitted_once_until_a_run_changes(tmp_path):
    search = finish(add_trials(empty_search(tmp_path), 12))
    table = effect_table(search)
    words(search)
    assert SearchResult.of(search).effects is table.effects
    add_run(search, "later", {}, [0.5] * POSTS)
    assert effect_table(search) is not table


def test_the_winner_has_one_dev_f1_and_one_speed(tmp_path):
    search = finish(add_trials(empty_search(tmp_path), 12))
    winner = search.record.winner
    winner.weights = f"{winner.trial}-seed-2"
    give_scorecard(search, dev_f1=0.123)
    text, result = words(search), SearchResult.of(search)
    assert winner.weights in text[:400] and "4,567" in text
    shown = [trial.dev_f1 for trial in result.confirmations if trial.id == winner.weights]
    assert shown == [result.winner.dev_f1] == [0.123]
    assert set(
        re.findall(r"winner\b[^.]*?(?:\d%\) )?(0\.\d{3}) 0\.\d{3} to", text[text.index("Model Dev") :])
    ) == {"0.123"}


def test_each_family_shows_its_best_and_what_it_adds_to_the_vote(tmp_path):
    search = empty_search(tmp_path, axes={"model.kind": {"choice": ["ngram", "frozen", "transformer"]}})
    for kind, f1 in [("ngram", 0.5), ("ngram", 0.6), ("frozen", 0.7), ("transformer", 0.4)]:
        add_run(search, f"{kind}-{f1}", {"model.kind": kind}, [f1])
    table = '<table class="models" id="families">'
    assert re.findall(r"[+]?0\.\d+", words(search, table)) == ["0.700", "0.600", "0.400"]
    added = {"ngram": 0.01, "frozen": 0.1}
    add_run(search, "vote-1", {}, [0.71], "vote", voters=["frozen-0.7", "ngram-0.6"], added=added)
    rows = "frozen 1 40 s 0.700 +0.100 ngram 2 80 s 0.600 +0.010 transformer 1 40 s 0.400"
    assert rows in words(search, table)


@pytest.mark.parametrize(
    ("promoted", "champions", "ships_winner"),
    [
        (True, [2], True),
        (True, [2, 3], False),
        (False, [1], False),
        (False, [1, 2], True),
        (False, [None], False),
    ],
)
def test_the_advice_is_for_the_champion_of_today(published, monkeypatch, promoted, champions, ships_winner):
    steps = [
        Step(
            number, "promoted", champion if number else 2, "", {}, {"champion": champion} if champion else {}
        )
        for number, champion in enumerate(champions)
    ]
    monkeypatch.setattr("search.report.shipping.history", lambda name: steps)
    search = Search.open("published")
    search.record.verdict = Verdict(version=2, promoted=promoted, reason="")
    advice, header = advise(search, search.record.verdict), words(search, "<header>")
    assert advice.ships_winner == ships_winner
    assert re.findall(r"\d+", words(search, "<h1>")) == [str(each) for each in champions[-1:] if each]
    assert re.findall(r"\d+", advice.change) == (list(map(str, champions)) if champions[1:] else [])
    assert advice.change in header
    assert ("bertoxic predict --model bertoxic" in header) == bool(champions[-1])
    # What is stored with the run does not depend on who is the champion, and so cannot become untrue.
    stored = words(search, lasting=True)
    steps.append(Step(9, "promoted", 7, "", {}, {"champion": 7}))
    assert words(search, lasting=True) == stored


def test_the_versions_audit_is_shown_only_from_the_searchs_own_registry(published, monkeypatch):
    audit = Audit({"women": Rate(3, 45)}, {"spell_leet_h": Rate(90, 100)})
    monkeypatch.setattr("search.report.shipping.stored_audit", lambda name, version: audit)
    assert "HateCheck" not in words(published)
    monkeypatch.setattr("search.report.shipping.history", lambda name: [Step(1, "rejected", 2, "", {}, {})])
    text = words(published)
    assert "women of 45 6.7% (1.4% to 18.3%)" in text and "digits for letters of 100 90.0%" in text


def test_two_held_out_posts_are_too_few_for_an_interval(tmp_path, capsys):
    search = finish(add_trials(empty_search(tmp_path), 3))
    give_scorecard(search, [0.0, 0.0])
    show_result(search, as_json=False)
    for text in (capsys.readouterr().out, words(search)):
        assert "2 posts are too few for an interval" in text and "0.000 to 0.000" not in text
    assert SearchResult.of(search).holdout_interval[1] > 0.8


def test_the_command_needs_no_weights_and_gives_the_logged_page(published, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert report("published").stdout == "published.html\n"
    logged = connect().download_artifacts(published.record.run_id, "report.html", str(tmp_path))
    page = Path("published.html").read_text(encoding="utf-8")
    assert "Content warning" in page
    assert page.splitlines() == Path(logged).read_text(encoding="utf-8").splitlines()


def test_publishing_again_changes_nothing(published):
    before = (published.folder / "diagnostics.json").read()
    publish_report(published)
    assert (published.folder / "diagnostics.json").read() == before
    assert json.loads(before)["format"] == 1


def test_the_diagnostics_agree_with_the_detector_on_dev(published, detector_folder):
    dev, detector = published.inputs.splits.dev, Detector.load(detector_folder)
    f1s = f1_per_post(detector.predict(post.text for post in dev), dev)
    found = find_diagnostics(published)
    assert found.outcomes["exact"] == f1s.count(1)
    assert sum(found.outcomes.values()) == len(dev)
    assert [mistake.f1 for mistake in found.worst] == sorted(f1 for f1 in f1s if f1 < 1)[:12]
    assert all(mistake.gold in dev for mistake in found.worst)
    # Labels that were out of step with the tokens would give about the share of toxic tokens.
    assert found.curve.average_precision > 0.5


def test_another_winners_diagnostics_are_not_shown(published):
    search = Search.open("published")
    search.record.winner.weights = "trial-001"
    assert 'id="worst"' in render_report(published) and 'id="worst"' not in render_report(search)


def test_users_markup_is_nowhere_in_the_page_or_its_charts(published, tmp_path):
    named = empty_search(tmp_path, axes={}, recipes=[{"name": "<b>bold</b>"}])
    add_run(named, "trial-001", named.space.grid[0].recipe.to_keys(), [0.5])
    body, other = (
        render_report(each).partition("<main>")[2].partition("</main>")[0] for each in (published, named)
    )
    figures = json.dumps([json.loads(text) for text in re.findall(r'json">(.*?)</script>', other)])
    for text in (body, other, figures):
        assert "&lt;b&gt;bold" in text
        assert not re.search('<b>bold|<img|<a href="#x', text)


def test_mistakes_in_the_command_name_the_next_step(published, tmp_path):
    with pytest.raises(BertoxicError, match="no search 'nothing'"):
        report("nothing")
    with pytest.raises(BertoxicError, match="Give another --output"):
        report("published", "--output", tmp_path / "missing" / "page.html")


def test_a_search_without_trials(tmp_path):
    search = empty_search(tmp_path)
    assert sections(search) == [] and "bertoxic resume made-up" in words(search)


def test_a_search_whose_trials_all_failed(tmp_path):
    search = empty_search(tmp_path)
    for number in range(3):
        add_run(search, f"trial-{number}", {}, [0], state="failed", error="Out of memory")
    search.record.stage = "registering"
    assert sections(search) == ["leaderboard"]
    assert words(search, '<details id="failures" open>').count("Out of memory") == 1


def test_an_unfinished_search_shows_what_there_is(tmp_path):
    search = empty_search(tmp_path)
    add_run(search, "trial-001", {}, [0.5], state="running", error=HOSTILE)
    assert sections(search) == ["answers", "progress", "leaderboard"]
    add_run(search, "trial-002", {}, [0.5])
    assert "trial-002" in words(search, "<h1>") and "winner" not in sections(search)
    assert "0.500" in words(search) and "0.500 to 0.500" not in words(search)


def test_an_extended_search_does_not_pass_its_old_verdict_off_as_final(tmp_path):
    search = finish(add_trials(empty_search(tmp_path), 3))
    assert "version 2" in words(search, "<h1>")
    search.record.stage = "searching"
    give_scorecard(search, judged_on="dev")
    assert "version 2" not in words(search, "<h1>")
    assert "bertoxic resume made-up" in words(search, "<header>")


def test_a_space_that_draws_nothing(tmp_path):
    search = empty_search(tmp_path, axes={"train.epochs": 1})
    add_run(search, "trial-001", {}, [0.5, 1])
    assert "trial-001" in words(search, "<h1>") and "answers" not in sections(search)
