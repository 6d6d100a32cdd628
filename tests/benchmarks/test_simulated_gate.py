import numpy as np
import pytest

from benchmarks.simulations.gate import (
    BUNDLED,
    CHALLENGERS,
    DEV_POSTS,
    HOLDOUT_POSTS,
    WIKIPEDIA,
    Noise,
    pass_rate,
    simulate,
)


@pytest.fixture(scope="module")
def noise():
    return Noise()


def test_the_simulated_noise_is_as_large_as_the_measured(noise):
    rng = np.random.default_rng(0)
    leads = [np.subtract(*noise.holdout_f1(rng, 0)).mean() for _ in range(400)]
    assert np.std(leads) == pytest.approx(noise.paired_error(HOLDOUT_POSTS), rel=0.1)
    luck = [noise.dev_luck(rng, rng.integers(noise.posts, size=DEV_POSTS), 2, 1) for _ in range(400)]
    assert np.std([a - b for a, b in luck]) == pytest.approx(noise.paired_error(DEV_POSTS), rel=0.1)
    assert np.mean([np.subtract(*noise.holdout_f1(rng, 0.03)) for _ in range(400)]) == pytest.approx(
        0.03, abs=0.002
    )


def test_the_highest_dev_score_is_luck_and_the_gate_is_not(noise):
    equal = simulate(noise, lead=0, spread=0, rounds=100)
    assert equal["gate"] <= 0.1 and equal["highest dev score"] > 0.4


@pytest.mark.parametrize("harmless", [WIKIPEDIA, BUNDLED])
def test_an_equal_challenger_passes_at_most_one_time_in_twenty(noise, harmless):
    # With two standard errors of so many rounds.
    assert 0.01 <= pass_rate(noise, CHALLENGERS["equal"], harmless, 500) <= 0.05 + 0.02


@pytest.mark.parametrize(
    ("name", "harmless"),
    [
        ("F1 +0.03", WIKIPEDIA),
        ("F1 +0.03", BUNDLED),
        ("half the false alarms", WIKIPEDIA),
        ("twice as fast", WIKIPEDIA),
    ],
)
def test_a_clearly_better_challenger_mostly_passes(noise, name, harmless):
    assert pass_rate(noise, CHALLENGERS[name], harmless, 100) >= 0.65
