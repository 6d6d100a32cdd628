import numpy as np
import pytest
from scipy.stats import binomtest

from bertoxic.metrics.rates import BOUND_CONFIDENCE, Rate, allowed_marks, posts_to_show


@pytest.mark.parametrize(("marked", "posts"), [(0, 2), (2, 2), (7, 220), (41, 2000)])
def test_the_interval_is_the_exact_one(marked, posts):
    assert Rate(marked, posts).interval == pytest.approx(tuple(binomtest(marked, posts).proportion_ci()))


def test_a_rate_names_its_posts():
    assert str(Rate(0, 2, "notes")) == "0.0% of 2 notes (95% interval 0.0% to 84.2%)"


@pytest.mark.parametrize(("bound", "posts"), [(0.03, 1000), (0.06, 221), (0.2, 40)])
def test_a_fitted_bound_holds_on_new_posts_and_one_more_mark_would_break_that(bound, posts):
    # Scores are uniform, so the share of new posts over a threshold is 1 minus that threshold.
    scores = -np.sort(-np.random.default_rng(0).random((4000, posts)))
    allowed = allowed_marks(bound, posts)
    holds = (1 - scores[:, allowed : allowed + 2] <= bound).mean(axis=0)
    assert holds[0] > BOUND_CONFIDENCE - 0.01 and holds[1] < BOUND_CONFIDENCE + 0.01


def test_the_ends_of_a_bound():
    assert (allowed_marks(0, 500), allowed_marks(1, 500), allowed_marks(0.01, 5)) == (0, 500, 0)
    assert 0.97 ** posts_to_show(0.03) <= 1 - BOUND_CONFIDENCE < 0.97 ** (posts_to_show(0.03) - 1)
