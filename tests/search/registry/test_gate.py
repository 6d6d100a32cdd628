from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bertoxic import Post, Span
from bertoxic.core.spans import SOMEWHERE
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


def test_a_shared_holdout_decides_without_loading_a_model():
    runs = []
    verdict = compare(contestant(2, 0.7, runs=runs), contestant(1, 0.6, runs=runs), USUAL)
    assert verdict.passed
    assert verdict.reason == (
        "Version 2 beats version 1 in F1, and keeps the margins, at 95% confidence: F1 0.700 against 0.600 "
        "on 60 holdout posts, within the margin of 0.02; false alarms on 0.0% of 2,000 harmless posts "
        "(95% interval 0.0% to 0.2%) against 0.0% (0.0% to 0.2%), within the margin of 2 points; "
        "recall 100.0% against 100.0% on 60 toxic posts, within the margin of 9.1 points."
    )
    assert runs == []


@pytest.mark.parametrize("english", [{"holdout": HOLDOUT}, {"holdout": []}])
def test_a_model_of_another_language_does_not_replace_the_champion(english):
    runs = []
    vietnamese = contestant(2, 0.76, dev=posts("vi"), holdout=OTHER, marks=HOLDOUT + DEV, runs=runs)
    verdict = compare(vietnamese, contestant(1, 0.66, marks=OTHER[::2], **english), USUAL)
    assert not verdict.passed
    assert "beats version 1 in F1, but may be too much worse in F1" in verdict.reason
    assert "F1 0.000 against 0.660 on 60" in verdict.reason and "of the champion's" in verdict.reason
    assert len(runs) == 1


def test_a_higher_f1_does_not_excuse_many_more_false_alarms():
    pair = contestant(2, 0.7, marks=HARMLESS[:900]), contestant(1, 0.6, marks=HARMLESS[:54])
    verdict = compare(*pair, USUAL)
    assert not verdict.passed
    assert "too much worse in false alarms" in verdict.reason
    assert "45.0% of 2,000 harmless posts" in verdict.reason and "against 2.7%" in verdict.reason
    assert compare(*pair, Gate(false_alarm_margin=0.5)).passed


def test_half_the_false_alarms_at_equal_f1_is_promoted():
    challenger = contestant(2, 0.6, holdout=LARGE, marks=HARMLESS[45:75] + LARGE[:12])
    champion = contestant(1, 0.6, holdout=LARGE, marks=HARMLESS[:60] + LARGE[12:24])
    verdict = compare(challenger, champion, USUAL)
    assert verdict.passed
    assert "beats version 1 in false alarms, and keeps the margins" in verdict.reason
    assert not compare(challenger, champion, Gate(f1_margin=0.001)).passed


@pytest.mark.parametrize(("marked", "passes"), [(2, True), (40, False)])
def test_the_champions_harmless_posts_count_too_with_a_margin_that_fits_their_number(marked, passes):
    bundled = posts("bundled harmless", 220)
    champion = contestant(1, 0.6, harmless=bundled, harmless_name="bundled comments")
    verdict = compare(contestant(2, 0.7, marks=bundled[:marked]), champion, USUAL)
    assert verdict.passed is passes
    assert "of 220 bundled comments" in verdict.reason and "6 points" in verdict.reason


def test_harmless_posts_that_either_learned_from_are_left_out():
    champion = contestant(
        1,
        0.6,
        harmless=[],
        trained_on=HARMLESS[:500],
        harmless_tuning=[post.text for post in HARMLESS[500:900]],
    )
    assert "of 1,100 harmless posts" in compare(contestant(2, 0.7), champion, USUAL).reason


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
    assert ("in speed" in verdict.reason and "2.0 times as fast" in verdict.reason) == (timed and passes)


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
    assert "0.600 against 0.600 on 60 holdout posts, so up to 0.047 worse" in verdict.reason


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
    assert "52 dev posts" in verdict.reason
    assert "biased" in verdict.reason


def test_the_champions_holdout_serves_a_challenger_that_has_none():
    verdict = compare(contestant(2, 0.5, holdout=[]), contestant(1, 0.6, holdout=OTHER), USUAL)
    assert not verdict.passed
    assert "champion's holdout" in verdict.reason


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
    assert (
        not verdict.passed
        and "marking everything" in verdict.reason
        and "0.250 against 0.20" in verdict.reason
    )


def test_where_spans_are_long_a_first_champion_needs_a_smaller_lead():
    holdout = [Post(f"{number:010}", (Span(0, 3),)) for number in range(700)]
    verdict = check_first_champion(contestant(1, 0.55, holdout=holdout), USUAL)
    assert verdict.passed and "0.550 against 0.462" in verdict.reason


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
    assert refusal.figures == {"failed_cases": [3, 4]} and not refusal.passed
    assert (
        f"fails 2 of the gate's 4 cases: it marks 'silly' in '{text}'; it misses 'garbage'" in refusal.reason
    )
    assert check_cases(2, marking(2).predict, cases).figures == {"failed_cases": [1, 2, 4]}

    new, old = marking(2, first), marking(1, first, last)
    assert check_cases(2, new.predict, cases[:2]) is None and not compare(new, old, USUAL).passed
    verdict = compare(new, old, USUAL, cases=cases[:2])
    assert verdict.passed and "beats version 1 in 1 of the gate's cases" in verdict.reason
