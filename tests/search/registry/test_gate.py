import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bertoxic import Post, Span
from search.registry.evidence import Evidence, Result
from search.registry.gate import MIN_POSTS, Candidate, check_false_alarms, check_reproduction, compare


def posts(label, count=60):
    return [Post(f"{label} {number}") for number in range(count)]


DEV, HOLDOUT, OTHER = posts("dev"), posts("holdout"), posts("other")


def contestant(version, f1, *, dev=DEV, holdout=HOLDOUT, trained_on=(), runs=None, **evidence):
    """A model that scores `f1` on every post, and 1 on those that it trained on."""

    def score(some):
        return [Result(post, 1.0 if post in trained_on else f1, post in trained_on) for post in some]

    def run(some):
        if runs is not None:
            runs.append(list(some))
        return score(some)

    defaults = {"dev_f1": f1, "false_alarms_tuning": 0.0, "max_false_alarms": None}
    stored = Evidence(
        dev=score(dev), holdout=score(holdout), harmless_tuning=[], harmless_report=[], **defaults | evidence
    )
    return Candidate(version, stored, run)


def test_a_shared_holdout_decides_without_loading_a_model():
    runs = []
    verdict = compare(contestant(2, 0.7, runs=runs), contestant(1, 0.6, runs=runs), 0.95)
    assert verdict.passed
    assert "0.700 against 0.600 on 60 holdout posts" in verdict.reason
    assert "biased" not in verdict.reason
    assert runs == []


def test_posts_that_the_champion_trained_or_tuned_on_are_left_out():
    champion = contestant(1, 0.6, dev=HOLDOUT[:10], holdout=OTHER, trained_on=HOLDOUT[10:35])
    verdict = compare(contestant(2, 0.7), champion, 0.95)
    assert verdict.passed
    assert (verdict.figures["posts"], verdict.figures["biased"]) == (25, False)


@pytest.mark.parametrize("without_holdout", [1, 2])
def test_when_either_trained_on_the_holdout_dev_decides_and_is_called_biased(without_holdout):
    options = {without_holdout: {"holdout": [], "trained_on": HOLDOUT + DEV[:8]}}
    verdict = compare(
        contestant(2, 0.7, **options.get(2, {})), contestant(1, 0.6, **options.get(1, {})), 0.95
    )
    assert verdict.passed
    assert "52 dev posts" in verdict.reason
    assert "biased" in verdict.reason


def test_the_champions_holdout_serves_a_challenger_that_has_none():
    verdict = compare(contestant(2, 0.5, holdout=[]), contestant(1, 0.6, holdout=OTHER), 0.95)
    assert not verdict.passed
    assert "champion's holdout" in verdict.reason


def test_relabelled_posts_are_scored_again():
    runs, relabelled = [], [Post(post.text, (Span(0, 4),)) for post in HOLDOUT]
    compare(contestant(2, 0.7, holdout=relabelled), contestant(1, 0.6, runs=runs), 0.95)
    assert runs == [relabelled]


def test_too_few_posts_promote_nothing():
    few = {"dev": DEV[: MIN_POSTS - 1], "holdout": HOLDOUT[: MIN_POSTS - 1]}
    verdict = compare(contestant(2, 1.0, **few), contestant(1, 0.0, **few), 0.95)
    assert not verdict.passed
    assert "cannot be compared" in verdict.reason


def test_the_false_alarm_bound_is_inclusive():
    assert check_false_alarms(contestant(1, 0.7, false_alarms_tuning=0.9)) is None
    assert check_false_alarms(contestant(1, 0.7, false_alarms_tuning=0.1, max_false_alarms=0.1)) is None
    assert not check_false_alarms(contestant(1, 0.7, false_alarms_tuning=0.01, max_false_alarms=0)).passed


@pytest.mark.parametrize(("recorded", "passes"), [(0.7015, True), (0.7025, False), (0.6975, False)])
def test_the_loaded_model_must_give_its_recorded_score(recorded, passes):
    assert check_reproduction(contestant(1, 0.7, dev_f1=recorded)).passed is passes


@given(st.integers(0, 2**16), st.floats(0.5, 0.99), st.floats(0.5, 0.99))
def test_more_confidence_never_promotes_more(seed, first, second):
    def noisy(version, f1s):
        holdout = [Result(post, f1, False) for post, f1 in zip(HOLDOUT, f1s, strict=True)]
        return Candidate(version, Evidence(0.5, [], holdout, [], [], 0, None), run=None)

    challenger, champion = map(noisy, (2, 1), np.random.default_rng(seed).random((2, len(HOLDOUT))))
    lenient, strict = (compare(challenger, champion, level).passed for level in sorted((first, second)))
    assert lenient or not strict
