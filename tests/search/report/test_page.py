import json
import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

from bertoxic.core.errors import BertoxicError
from bertoxic.core.metrics import f1_per_post
from bertoxic.detector import Detector
from search.cli import app
from search.report import publish_report, render_report
from search.report.diagnostics import find_diagnostics
from search.store.connection import connect
from search.store.search import Search
from tests.search.report.searches import HOSTILE, add_run, add_trials, empty_search, finish


def words(search):
    """What a reader sees, with the folds open."""
    body = render_report(search).partition("<main>")[2].partition("</main>")[0]
    return " ".join(re.sub(r"<script.*?</script>|<[^>]*>", " ", body).split())


def report(*arguments):
    return CliRunner().invoke(app, ["report", *map(str, arguments)], catch_exceptions=False)


def test_the_verdict_comes_first_and_then_what_helped(published):
    text = words(published)
    assert f"{published.record.winner.trial} won, but did not become the champion." in text[:200]
    assert text.index("no better than version 1") < text.index("What helped?") < text.index("Leaderboard")
    assert "0.900 0.674 to 1.000, on 10 held-out posts" in text
    assert "It does worse with 2 changes: model.ensemble" in text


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
    assert "weights are no longer in the search's folder" in words(search)
    assert "Content warning" not in words(search)


def test_users_markup_is_nowhere_in_the_page_or_its_charts(published):
    body = render_report(published).partition("<main>")[2].partition("</main>")[0]
    figures = json.dumps([json.loads(text) for text in re.findall(r'json">(.*?)</script>', body)])
    for text in (body, figures):
        assert "&lt;b&gt;bold" in text
        assert "<b>bold" not in text
        assert "<img" not in text
        assert "<a " not in text


def test_mistakes_in_the_command_name_the_next_step(published, tmp_path):
    with pytest.raises(BertoxicError, match="no search 'nothing'"):
        report("nothing")
    with pytest.raises(BertoxicError, match="Give another --output"):
        report("published", "--output", tmp_path / "missing" / "page.html")


def test_a_search_without_trials(tmp_path):
    text = words(empty_search(tmp_path))
    assert "No trial has finished yet." in text
    assert "bertoxic resume made-up" in text


def test_a_search_whose_trials_all_failed(tmp_path):
    search = empty_search(tmp_path)
    for number in range(3):
        add_run(search, f"trial-{number}", {}, [0], state="failed", error="Out of memory")
    search.record.stage = "registering"
    assert "No trial finished, so there is no winner." in words(search)
    assert "3 runs: Out of memory" in words(search)


def test_an_unfinished_search_shows_what_there_is(tmp_path):
    search = empty_search(tmp_path)
    add_run(search, "trial-001", {}, [0.5], state="running", error=HOSTILE)
    assert "No scored trial used this key." in words(search)
    add_run(search, "trial-002", {}, [0.5])
    text = words(search)
    assert "No winner yet. trial-002 leads." in text
    assert "0.500 0.000 to 1.000" in text
    assert "ablate=true" in text


def test_an_extended_search_does_not_pass_its_old_verdict_off_as_final(tmp_path):
    search = finish(add_trials(empty_search(tmp_path), 3))
    search.record.stage, search.record.winner.holdout_f1 = "searching", []
    assert "won before the search was extended" in words(search)
    assert "no posts were held out" in words(search)


def test_a_space_that_draws_nothing(tmp_path):
    search = empty_search(tmp_path, axes={"train.epochs": 1})
    add_run(search, "trial-001", {}, [0.5, 1])
    assert "This space draws nothing" in words(search)
