import numpy as np
import pytest

from bertoxic.metrics.estimates import Estimate

ROUNDS = 1000


def simulate(effect, seeds, seed_noise, post_noise, posts=200):
    """Each post's difference is mostly 0 and at times large, as with real F1."""
    random = np.random.default_rng(0)

    def lumpy(spread, *shape):
        return spread * 2 * random.choice([-1, 0, 1], shape, p=[0.125, 0.75, 0.125])

    return [
        Estimate.of_effect(
            effect
            + random.normal(0, seed_noise, (seeds, 1))
            + lumpy(post_noise, posts)
            + lumpy(0.1, seeds, posts)
        )
        for _ in range(ROUNDS)
    ]


@pytest.mark.parametrize("seeds", [2, 3, 10])
@pytest.mark.parametrize(("seed_noise", "post_noise"), [(0, 0), (0.03, 0), (0, 0.3), (0.01, 0.15)])
def test_the_interval_covers_the_true_effect_whichever_noise_is_larger(seeds, seed_noise, post_noise):
    estimates = simulate(0.01, seeds, seed_noise, post_noise)
    assert np.mean([estimate.low <= 0.01 <= estimate.high for estimate in estimates]) >= 0.93


def test_the_interval_is_narrow_enough_to_find_a_clear_effect():
    assert np.mean([estimate.low > 0 for estimate in simulate(0.05, 3, 0.003, 0.1)]) >= 0.9


@pytest.mark.parametrize(
    ("estimate", "words"),
    [
        (Estimate.of_f1([0, 0]), "2 posts are too few for an interval"),
        (Estimate.of_f1([1]), "1 post is too few for an interval"),
        (Estimate.of_f1([1] * 20), "0.832 to 1.000"),
        (Estimate.of_gap([0.5] * 20, [0.5] * 20), "the same on every post"),
        (Estimate.of_gap([0.501] + [0.5] * 19, [0.5] * 20), "nearly the same on every post"),
    ],
)
def test_no_interval_is_shown_without_a_width(estimate, words):
    assert estimate.ends("z.3f") == words
