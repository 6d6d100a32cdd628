import numpy as np
import pytest

from benchmarks.selection import DEV_POSTS, HOLDOUT_POSTS, Noise, simulate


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


def test_the_gate_stops_luck_and_passes_a_real_gain(noise):
    equal = simulate(noise, lead=0, spread=0, rounds=200)
    # Wider than the 6.5% that 1,000 rounds are held to, as 200 are noisier.
    assert 0.01 <= equal["gate"] <= 0.09
    assert equal["highest dev score"] > 0.4
    assert simulate(noise, lead=0.03, spread=0, rounds=100)["gate"] >= 0.9
