"""A mean with its 95% interval, as the page shows it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from search.common.statistics import interval


@dataclass(frozen=True)
class Estimate:
    mean: float
    low: float
    high: float

    @classmethod
    def of_f1(cls, per_post: Sequence[float]) -> Self:
        low, high = interval(per_post)
        return cls(fmean(per_post), max(low, 0), min(high, 1))

    @classmethod
    def of_gap(cls, first: Sequence[float], second: Sequence[float]) -> Self:
        """The difference in F1 between two sets of weights, on the same posts."""
        differences = np.subtract(first, second).tolist()
        low, high = interval(differences)
        return cls(fmean(differences), max(low, -1), min(high, 1))

    @classmethod
    def of_effect(cls, differences: NDArray[np.float64]) -> Self:
        """The difference in F1 between two recipes, from a row per seed and a column per post.

        Seeds and posts are crossed random effects. The spread of the seeds' means holds all the noise but the
        part of each post's difference that every seed shares, which is added. Each part gets its own Student
        factor (Banerjee's interval), as pooled degrees of freedom cover too little with two or three seeds.
        """
        (seeds, posts), mean = differences.shape, float(differences.mean())
        if seeds < 2 or posts < 2:
            return cls(mean, -1, 1)
        by_seed, by_post = differences.mean(axis=1), differences.mean(axis=0)
        residual = (
            np.square(differences - by_seed[:, None] - by_post + mean).sum() / (seeds - 1) / (posts - 1)
        )
        shared = max(by_post.var(ddof=1) - residual / seeds, 0)
        post_factor = stdtrit(posts - 1, 0.975)
        # A few seeds can agree by chance more closely than the noise within the posts allows.
        seed_reach = max(
            stdtrit(seeds - 1, 0.975) * math.sqrt(by_seed.var(ddof=1) / seeds),
            post_factor * math.sqrt(residual / seeds / posts),
        )
        reach = math.hypot(seed_reach, post_factor * math.sqrt(shared / posts))
        return cls(mean, max(mean - reach, -1), min(mean + reach, 1))

    @property
    def includes_zero(self) -> bool:
        return self.low <= 0 <= self.high
