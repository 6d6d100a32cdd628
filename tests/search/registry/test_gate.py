from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bertoxic import Post, Span
from bertoxic.core.spans import SOMEWHERE
from bertoxic.data.hashes import some_of
from bertoxic.data.sources import GatePosts
from search.registry.gate.candidates import MIN_POSTS, Candidate, PairedScores
from search.registry.gate.comparison import Comparison
from search.registry.gate.decision import (
    check_bounds,
    check_cases,
    check_first_champion,
    check_reproduction,
    compare,
    judge,
)
from search.registry.version.evidence import Evidence, Result
from search.space.settings import Gate


def posts(label, count=60):
    spans = () if "harmless" in label else (Span(0, 1),)
    return [Post(f"{label} {number}", spans) for number in range(count)]


DEV, HOLDOUT, OTHER, HARMLESS = posts("dev"), posts("holdout"), posts("other"), posts("harmless", 2000)
LARGE, USUAL = posts("holdout", 800), Gate()


def contestant(
    version,
    f1,
    *,
    dev=DEV,
    holdout=HOLDOUT,
    harmless=HARMLESS,
    marks=(),
    trained_on=(),
    runs=None,
    **evidence,
):
    """A model that scores `f1` on labelled posts, 1 on those that it trained on, and 0 on its `marks`."""
    marks, trained_on = set(marks), set(trained_on)

    def f1_on(post):
        return 0.0 if post in marks else 1.0 if post in trained_on or "harmless" in post.text else f1

    def score(some):
        return [Result(post, f1_on(post)) for post in some]

    class Rigged(Candidate):
        def score(self, some):
            if runs is not None:
                runs.append(list(some))
            return list(map(f1_on, some))

    defaults = {"dev_f1": f1, "harmless_tuning": ["tuned on"] * 100, "size": 100}
    defaults |= {"false_alarms_tuning": 0.0, "max_false_alarms": None}
    stored = Evidence(
        dev=score(dev),
        holdout=score(holdout),
        harmless_f1=list(map(f1_on, harmless)),
        harmless_report=[post.text for post in harmless],
        **defaults | evidence,
    )
    return Rigged(version, stored, None, {post.text for post in trained_on}.__contains__)


def rows(verdict):
    return verdict.figures["comparisons"] + verdict.figures["recall"]


def losses(verdict):
    """The measure and the number of posts of each comparison that breaks its margin."""
    return [(row["measure"], row["posts"]) for row in rows(verdict) if row["largest_loss"] > row["margin"]]


def test_a_shared_holdout_decides_without_loading_a_model():
    runs = []
    verdict = compare(contestant(2, 0.7, runs=runs), contestant(1, 0.6, runs=runs), USUAL)
    assert verdict.passed
    shown = [[row[key] for key in ("posts", "challenger", "champion", "margin")] for row in rows(verdict)]
    assert np.allclose(shown, [[60, 0.7, 0.6, 0.02], [2000, 0, 0, 0.02], [60, 1, 1, 0.091]])
    assert "0.700" in verdict.reason and len(verdict.reason) < 100
    assert runs == []


@pytest.mark.parametrize("english", [{"holdout": HOLDOUT}, {"holdout": []}])
def test_a_model_of_another_language_does_not_replace_the_champion(english):
    runs = []
    vietnamese = contestant(2, 0.76, dev=posts("vi"), holdout=OTHER, marks=HOLDOUT + DEV, runs=runs)
    verdict = compare(vietnamese, contestant(1, 0.66, marks=OTHER[::2], **english), USUAL)
    assert not verdict.passed
    assert verdict.figures["better_in"] == ["F1"] and ("F1", 60) in losses(verdict)
    assert (rows(verdict)[1]["challenger"], rows(verdict)[1]["champion"]) == (0, pytest.approx(0.66))
    assert len(runs) == 1


def test_a_higher_f1_does_not_excuse_many_more_false_alarms():
    pair = contestant(2, 0.7, marks=HARMLESS[:900]), contestant(1, 0.6, marks=HARMLESS[:54])
    verdict = compare(*pair, USUAL)
    assert not verdict.passed
    assert losses(verdict) == [("false alarms", 2000)]
    assert "45.0%" in verdict.reason and "2.7%" in verdict.reason
    assert compare(*pair, Gate(false_alarm_margin=0.5)).passed


def test_half_the_false_alarms_at_equal_f1_is_promoted():
    challenger = contestant(2, 0.6, holdout=LARGE, marks=HARMLESS[45:75] + LARGE[:12])
    champion = contestant(1, 0.6, holdout=LARGE, marks=HARMLESS[:60] + LARGE[12:24])
    verdict = compare(challenger, champion, USUAL)
    assert verdict.passed
    assert verdict.figures["better_in"] == ["false alarms"]
    assert not compare(challenger, champion, Gate(f1_margin=0.001)).passed


@pytest.mark.parametrize(("marked", "passes"), [(2, True), (40, False)])
def test_the_champions_harmless_posts_count_too_with_a_margin_that_fits_their_number(marked, passes):
    bundled = posts("bundled harmless", 220)
    champion = contestant(1, 0.6, harmless=bundled, harmless_name="bundled comments")
    verdict = compare(contestant(2, 0.7, marks=bundled[:marked]), champion, USUAL)
    assert verdict.passed is passes
    assert [rows(verdict)[2][key] for key in ("posts", "judged_on", "margin")] == [
        220,
        "bundled comments",
        0.06,
    ]


def test_harmless_posts_that_either_learned_from_are_left_out():
    champion = contestant(
        1,
        0.6,
        harmless=[],
        trained_on=HARMLESS[:500],
        harmless_tuning=[post.text for post in HARMLESS[500:900]],
    )
    assert rows(compare(contestant(2, 0.7), champion, USUAL))[1]["posts"] == 1100


@pytest.mark.parametrize(
    ("challenger", "ratio", "timed", "passes"),
    [
        ({"f1": 0.6, "size": 50}, 2.0, True, True),
        ({"f1": 0.6, "size": None}, 1.4, True, False),
        ({"f1": 0.6, "precision": "int8"}, 2.0, True, True),
        ({"f1": 0.6}, 2.0, False, False),
        ({"f1": 0.55, "size": 50}, 9.0, False, False),
        ({"f1": 0.7, "size": 50}, 0.1, False, True),
    ],
)
def test_speed_is_timed_only_where_it_decides(challenger, ratio, timed, passes):
    pair = contestant(2, holdout=LARGE, **challenger), contestant(1, 0.6, holdout=LARGE)
    verdict = compare(*pair, USUAL, lambda texts: ratio)
    assert (verdict.passed, verdict.figures["speedup"]) == (passes, ratio if timed else None)
    assert (verdict.figures["better_in"] == ["speed"]) == (timed and passes)


def rare(version, toxic, caught, false_alarms, **options):
    """Its holdout is a stream: these toxic posts among the harmless ones."""
    marks = toxic[caught:] + HARMLESS[:false_alarms]
    return contestant(version, 0.8, **{"holdout": toxic + HARMLESS, "marks": marks} | options)


@pytest.mark.parametrize(
    ("toxic", "mine", "theirs", "passes"),
    [
        (12, (0, 0), (6, 60), False),  # Marks nothing, and so has the better F1 and no false alarms.
        (12, (6, 0), (6, 60), False),  # Too few to show that it keeps the recall.
        (1, (1, 0), (0, 60), False),
        (0, (0, 0), (0, 60), False),
        (60, (30, 0), (30, 60), True),
        (60, (24, 0), (30, 60), False),
        (60, (50, 60), (30, 60), True),  # Only its recall is better.
        (12, (12, 60), (3, 60), True),
    ],
)
def test_a_challenger_must_be_shown_to_keep_the_recall_of_rare_abuse(toxic, mine, theirs, passes):
    toxic = posts("toxic", toxic)
    assert compare(rare(2, toxic, *mine), rare(1, toxic, *theirs), USUAL).passed is passes


def test_new_abuse_does_not_make_up_for_the_kind_that_the_champion_catches():
    old, new = posts("old", 12), posts("new", 200)
    champion = rare(1, old, 0, 0, marks=old[6:] + new)
    for lost, passes in [(old[6:], True), (old, False)]:
        assert compare(rare(2, new, 0, 0, marks=lost), champion, USUAL).passed is passes


@pytest.mark.parametrize("toxic", [15, 60, 400])
def test_a_challenger_that_truly_loses_the_margin_of_recall_seldom_passes(toxic):
    random, sample, passed = np.random.default_rng(0), posts("toxic", toxic), 0
    for _ in range(200):
        draws = random.random(toxic)
        # It loses 13% of the posts, and finds 3% of others.
        scores = PairedScores("posts", sample, 1.0 * ((draws > 0.13) & (draws < 0.53)), 1.0 * (draws < 0.5))
        passed += all(each.is_within_margin for each in Comparison.of_recall([scores], USUAL))
    assert passed <= 12


def test_a_few_equal_posts_do_not_show_the_margin():
    verdict = compare(contestant(2, 0.6), contestant(1, 0.6, marks=HARMLESS[:100]), USUAL)
    assert not verdict.passed
    assert rows(verdict)[0]["largest_loss"] == pytest.approx(0.047, abs=5e-4)


def test_posts_that_the_champion_trained_or_tuned_on_are_left_out():
    champion = contestant(1, 0.6, dev=HOLDOUT[:10], holdout=OTHER, trained_on=HOLDOUT[10:35])
    verdict = compare(contestant(2, 0.7), champion, USUAL)
    assert verdict.passed
    assert (verdict.figures["posts"], verdict.figures["biased"]) == (25, False)


@pytest.mark.parametrize("without_holdout", [1, 2])
def test_when_either_trained_on_the_holdout_dev_decides_and_is_called_biased(without_holdout):
    options = {without_holdout: {"holdout": [], "trained_on": HOLDOUT + DEV[:8]}}
    verdict = compare(
        contestant(2, 0.7, **options.get(2, {})), contestant(1, 0.6, **options.get(1, {})), USUAL
    )
    assert verdict.passed
    assert [verdict.figures[key] for key in ("posts", "judged_on", "biased")] == [52, "dev posts", True]


def test_the_champions_holdout_serves_a_challenger_that_has_none():
    verdict = compare(contestant(2, 0.5, holdout=[]), contestant(1, 0.6, holdout=OTHER), USUAL)
    assert not verdict.passed
    assert "champion's holdout" in verdict.figures["judged_on"]


def test_the_forms_of_a_post_are_one_piece_of_evidence():
    forms = [Post(post.text.title() + " " * extra, post.spans) for post in HOLDOUT[:30] for extra in range(5)]
    verdict = compare(contestant(2, 0.7, holdout=forms), contestant(1, 0.6, holdout=forms), USUAL)
    assert verdict.figures["posts"] == 30


def test_the_posts_of_a_template_are_one_piece_of_evidence():
    holdout = HOLDOUT + posts("claim your prize and call", 500)
    challenger = contestant(2, 0.7, holdout=holdout, split_by_template=True)
    verdict = compare(challenger, contestant(1, 0.6, holdout=holdout), USUAL)
    assert verdict.figures["posts"] == len(HOLDOUT) + 1


def test_a_post_that_either_has_seen_in_any_form_is_left_out():
    shouted = [Post(f"{post.text.upper()}!") for post in HOLDOUT]
    champion = contestant(1, 0.6, dev=shouted[:10], holdout=OTHER, trained_on=shouted[10:35])
    challenger = contestant(2, 0.7, other_forms=[post.text for post in shouted[10:]])
    assert compare(challenger, champion, USUAL).figures["posts"] == 25


@pytest.mark.parametrize(
    ("toxic", "harmless", "caught", "false_alarms", "passes"),
    [
        (730, 46, 480, 40, True),  # As on SemEval, whose posts without spans get marked too.
        (730, 46, 0, 0, False),
        (730, 46, 12, 0, False),  # Shown to gain, but next to nothing.
        (40, 1960, 24, 60, True),  # Its plain F1 is under that of marking nothing.
        (40, 1960, 5, 1960, False),
        (6, 6, 5, 0, True),
        (6, 6, 2, 1, False),
        (0, 60, 0, 0, False),
    ],
)
def test_a_first_champion_must_beat_marking_nothing(toxic, harmless, caught, false_alarms, passes):
    spanned = [Post(post.text, (Span(0, 1),)) for post in posts("toxic", toxic)]
    holdout, marks = spanned + HARMLESS[:harmless], spanned[caught:] + HARMLESS[:false_alarms]
    for split in ({"holdout": holdout, "dev": []}, {"holdout": [], "dev": holdout}):
        assert check_first_champion(contestant(1, 1.0, marks=marks, **split), USUAL).passed is passes


def test_a_first_champion_must_beat_marking_everything():
    holdout = [Post(post.text, (Span(0, 1),)) for post in posts("toxic", 700)]
    verdict = check_first_champion(contestant(1, 0.25, holdout=holdout), USUAL)
    assert not verdict.passed and verdict.figures["baseline_f1"] == pytest.approx(0.2, abs=0.01)


def test_a_first_champion_is_shown_beside_a_word_list_but_need_not_beat_it():
    verdict = check_first_champion(contestant(1, 0.6, word_list_f1=0.65), USUAL)
    assert verdict.passed and verdict.figures["baseline_f1"] == 0.65 and "0.650" in verdict.reason


def test_where_spans_are_long_a_first_champion_needs_a_smaller_lead():
    holdout = [Post(f"{number:010}", (Span(0, 3),)) for number in range(700)]
    verdict = check_first_champion(contestant(1, 0.55, holdout=holdout), USUAL)
    assert verdict.passed and verdict.figures["baseline_f1"] == pytest.approx(6 / 13)


def test_relabelled_posts_are_scored_again():
    runs, relabelled = [], [Post(post.text, (Span(0, 4),)) for post in HOLDOUT]
    compare(contestant(2, 0.7, holdout=relabelled), contestant(1, 0.6, runs=runs), USUAL)
    assert runs == [relabelled]


def test_too_few_posts_promote_nothing():
    few = {"dev": DEV[: MIN_POSTS - 1], "holdout": HOLDOUT[: MIN_POSTS - 1]}
    verdict = compare(contestant(2, 1.0, **few), contestant(1, 0.0, **few), USUAL)
    assert not verdict.passed
    assert "fewer than 20 labelled posts" in verdict.reason
    few = {"harmless": HARMLESS[: MIN_POSTS - 1]}
    verdict = compare(contestant(2, 1.0, **few), contestant(1, 0.0, **few), USUAL)
    assert not verdict.passed
    assert "fewer than 20 harmless posts" in verdict.reason


def test_a_version_that_broke_any_of_its_bounds_is_refused():
    assert check_bounds(contestant(1, 0.7)) is None
    refusal = check_bounds(contestant(1, 0.7, kept_bounds=False, other_alarms_tuning={"mentions": 0.15}))
    assert not refusal.passed and "did not keep all the bounds" in refusal.reason


def test_the_false_alarm_bound_is_inclusive():
    assert check_bounds(contestant(1, 0.7, false_alarms_tuning=0.9)) is None
    assert check_bounds(contestant(1, 0.7, false_alarms_tuning=0.1, max_false_alarms=0.1)) is None
    assert not check_bounds(contestant(1, 0.7, false_alarms_tuning=0.01, max_false_alarms=0)).passed


@pytest.mark.parametrize(("recorded", "passes"), [(0.7015, True), (0.7025, False), (0.6975, False)])
def test_the_loaded_model_must_give_its_recorded_score(recorded, passes):
    assert check_reproduction(contestant(1, 0.7, dev_f1=recorded)).passed is passes


@pytest.mark.parametrize(
    ("changed", "scored", "passes"), [(0, 200, True), (2, 2200, True), (40, 2200, False)]
)
def test_a_sample_of_dev_is_enough_only_if_every_post_of_it_scores_as_stored(changed, scored, passes):
    dev, runs = posts("dev", 2000), []
    stored = contestant(1, 0.7, dev=dev).evidence
    loaded = contestant(1, 0.7, marks=some_of(dev, changed), runs=runs)
    assert check_reproduction(replace(loaded, evidence=stored)).passed is passes
    assert sum(map(len, runs)) == scored


FRESH = posts("fresh", 3000)


def test_given_posts_show_a_gain_that_the_holdout_is_too_small_for():
    challenger = contestant(2, 0.9, marks=HOLDOUT[:3] + FRESH[:150], trained_on=FRESH[-100:])
    champion = contestant(1, 0.9, marks=HOLDOUT[3:7] + FRESH[100:320], dev=FRESH[-150:-100])
    assert not compare(challenger, champion, USUAL).passed
    twice = [*FRESH, *(replace(post, text=post.text.upper()) for post in FRESH)]
    verdict = compare(challenger, champion, USUAL, given=GatePosts("posts of fresh.csv", twice))
    assert verdict.passed and (verdict.figures["posts"], verdict.figures["biased"]) == (2850, False)
    assert verdict.figures["difference"] == pytest.approx(0.9 * 70 / 2850)
    assert not compare(champion, challenger, USUAL, given=GatePosts("", FRESH)).passed


def test_given_posts_that_a_version_has_seen_promote_nothing():
    given = GatePosts("posts of seen.csv", FRESH[:100])
    verdict = compare(contestant(2, 0.7, trained_on=FRESH[:90]), contestant(1, 0.6), USUAL, given=given)
    assert not verdict.passed and "seen.csv" in verdict.reason
    assert not check_first_champion(contestant(1, 0.9, trained_on=FRESH), USUAL, given).passed
    assert check_first_champion(contestant(1, 0.9), USUAL, given).figures["posts"] == 100


@pytest.mark.parametrize(("marked", "passes"), [(3, True), (60, False)])
def test_the_given_harmless_posts_count_where_the_challenger_clearly_marks_more(marked, passes):
    own = posts("own harmless", 300)
    challenger, given = contestant(2, 0.9, marks=own[:marked]), GatePosts("posts", FRESH + own)
    assert compare(challenger, contestant(1, 0.6), USUAL, given=given).passed is passes


@pytest.mark.parametrize(
    ("threats", "lost", "margin", "passes"),
    [
        (24, 12, None, False),
        (24, 3, None, True),  # Much, but not clear.
        (400, 20, None, True),  # Clear, but not much.
        (24, 12, 0.6, True),
    ],
)
def test_a_faster_challenger_may_not_clearly_lose_much_of_one_kind(threats, lost, margin, passes):
    kinds = {post.text: ("threat",) if at < threats else ("insult",) for at, post in enumerate(FRESH)}
    challenger = contestant(2, 0.6, holdout=FRESH, marks=FRESH[:lost], size=1)
    champion, rules = contestant(1, 0.6, holdout=FRESH, marks=FRESH[-lost:]), Gate(recall_margin=margin)
    assert compare(challenger, champion, rules, lambda texts: 5).passed
    # The champion, which may be an earlier release's, need not know the kinds.
    knowing = replace(challenger, evidence=replace(challenger.evidence, kinds=kinds))
    for verdict in (
        compare(knowing, champion, rules, lambda texts: 5),
        compare(challenger, champion, rules, lambda texts: 5, given=GatePosts("posts", FRESH, kinds)),
    ):
        assert verdict.passed is passes and losses(verdict) == ([] if passes else [("recall", threats)])


def test_many_kinds_seldom_stop_an_equal_challenger():
    random, stopped = np.random.default_rng(0), 0
    kinds = {post.text: (str(at % 20),) for at, post in enumerate(LARGE)}
    for _ in range(200):
        scores = PairedScores("posts", LARGE, *(random.random((2, len(LARGE))) < 0.6).astype(float))
        stopped += len(Comparison.of_recall([scores], USUAL, kinds)) > 1
    assert stopped <= 12


@given(st.integers(0, 2**16), st.floats(0.5, 0.99), st.floats(0.5, 0.99), st.floats(0, 0.2))
def test_more_confidence_never_promotes_more_and_no_two_beat_each_other(seed, first, second, margin):
    f1, unmarked = np.random.default_rng(seed).random((2, 2, len(HOLDOUT)))

    def passes(confidence, margin, order=1):
        samples = ([PairedScores("posts", HOLDOUT, *scores[::order])] for scores in (f1, unmarked.round()))
        rules = Gate(confidence=confidence, f1_margin=margin, false_alarm_margin=margin)
        return judge((2, 1), *samples, rules).passed

    assert passes(min(first, second), margin) or not passes(max(first, second), margin)
    assert not (passes(first, 0) and passes(first, 0, order=-1))


def test_every_case_must_be_right_and_mending_one_is_a_gain():
    def marking(version, *spans):
        return replace(
            contestant(version, 0.5, holdout=LARGE),
            predict=lambda texts: [Post(text, spans) for text in texts],
        )

    text, first, last = "silly old garbage", Span(0, 5), Span(10, 17)
    cases = [Post(text, (Span(0, 9),)), Post(text, SOMEWHERE), Post(text), Post(text, (first, last))]
    refusal = check_cases(2, marking(2, first).predict, cases)
    assert refusal.figures["failed_cases"] == [3, 4] and not refusal.passed
    assert "'silly'" in refusal.figures["failures"][0] and "'garbage'" in refusal.figures["failures"][1]
    assert check_cases(2, marking(2).predict, cases).figures["failed_cases"] == [1, 2, 4]

    new, old = marking(2, first), marking(1, first, last)
    assert check_cases(2, new.predict, cases[:2]) is None and not compare(new, old, USUAL).passed
    verdict = compare(new, old, USUAL, cases=cases[:2])
    assert verdict.passed and verdict.figures["better_in"] == ["1 of the gate's cases"]
