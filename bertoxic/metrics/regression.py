"""Least squares on the scores of many runs, with intervals that cover the noise of both runs and posts."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import pinv

from bertoxic.metrics.estimates import NO_WIDTH, Estimate
from bertoxic.metrics.statistics import t_quantile, t_tail

# How far a run's F1 must lie from the fit, and how seldom that may happen to any of so many by chance.
LEAST_OUTLIER, OUTLIER_CHANCE = 0.1, 0.01


class Contrast(NamedTuple):
    estimate: Estimate
    p_value: float
    run_variance: float
    """The part of the estimate's variance that more runs would shrink."""
    post_variance: float
    """The part that only more posts would."""


class Regression:
    """`design` has a row for each run and independent columns. `scores` has a column for each post."""

    def __init__(self, design: NDArray[np.float64], scores: NDArray[np.float64]) -> None:
        self._solver, self._posts = pinv(design), scores.shape[1]
        self._per_post = self._solver @ scores
        self.freedom = design.shape[0] - design.shape[1]
        """With none, nothing is known of the noise between runs."""
        residuals = scores - design @ self._per_post
        of_runs = residuals.mean(axis=1)
        self._of_run = float(of_runs @ of_runs) / max(1, self.freedom)
        self._of_cell = float(residuals.var(axis=1).sum()) / max(1, self.freedom)
        # MacKinnon and White's HC2, as some settings make runs scatter more than others.
        self._of_each_run = of_runs**2 / np.maximum(1 - (design * self._solver.T).sum(axis=1), 1e-6)

    def outlier(self) -> int | None:
        """A run that lies far beyond the others' scatter, as one that diverged does. It would widen all."""
        worst = int(self._of_each_run.argmax())
        own = float(self._of_each_run[worst])
        if self.freedom < 4 or own < LEAST_OUTLIER**2:
            return None
        others = max(self._of_run * self.freedom - own, NO_WIDTH) / (self.freedom - 1)
        chance = 2 * t_tail(self.freedom - 1, math.sqrt(own / others)) * len(self._of_each_run)
        return worst if chance < OUTLIER_CHANCE else None

    def contrast(self, weights: NDArray[np.float64]) -> Contrast:
        """That weighted sum of the coefficients. Runs and posts are crossed random effects."""
        squares, per_post = (weights @ self._solver) ** 2, weights @ self._per_post
        # The runs' residuals hold the noise of single scores already, so the posts' part leaves it out.
        of_cells = squares.sum() * self._of_cell / self._posts
        of_runs = float(max(squares.sum() * self._of_run, squares @ self._of_each_run, of_cells))
        of_posts = max(float(per_post.var() / max(1, self._posts - 1) - of_cells), 0)
        mean, variance = float(per_post.mean()), of_runs + of_posts
        if variance < NO_WIDTH**2:
            estimate = Estimate(mean, mean, mean, self._posts).widened()
            return Contrast(estimate, float(estimate.includes_zero), 0, 0)
        # Welch and Satterthwaite's degrees of freedom.
        freedom = variance**2 / (of_runs**2 / max(1, self.freedom) + of_posts**2 / max(1, self._posts - 1))
        reach = t_quantile(freedom, 0.975) * math.sqrt(variance)
        estimate = Estimate(mean, max(mean - reach, -1), min(mean + reach, 1), self._posts)
        return Contrast(estimate, 2 * t_tail(freedom, abs(mean) / math.sqrt(variance)), of_runs, of_posts)


def holm_threshold(p_values: Sequence[float], level: float = 0.05) -> float:
    """Calling all p-values under this clear makes even one false claim with a chance of at most `level`."""
    limits = (level / left for left in range(len(p_values), 0, -1))
    return next((limit for limit, p in zip(limits, sorted(p_values), strict=True) if p >= limit), level)
