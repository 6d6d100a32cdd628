"""A mean with its 95% interval, and the words for one that the posts are too few to give."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Self

import numpy as np
from numpy.typing import NDArray

from bertoxic.metrics.statistics import interval, t_quantile

# A post's F1 is mostly 0 or 1, and Student's interval means little for fewer of those.
MIN_POSTS = 10
NO_WIDTH = 1e-9


@dataclass(frozen=True)
class Estimate:
    mean: float
    low: float
    high: float
    posts: int

    @classmethod
    def of_f1(cls, per_post: Sequence[float], groups: Sequence[str] = ()) -> Self:
        """The posts of a group score alike, so with `groups` the interval is cluster-robust."""
        mean, values = fmean(per_post), per_post
        if len(set(groups)) < len(groups):
            errors = np.bincount(
                np.unique(np.array(groups, object), return_inverse=True)[1], np.subtract(per_post, mean)
            )
            values = (mean + errors * len(errors) / len(per_post)).tolist()
        low, high = interval(values)
        return cls(mean, max(low, 0), min(high, 1), len(per_post)).widened(lowest=0)

    @classmethod
    def of_gap(cls, first: Sequence[float], second: Sequence[float]) -> Self:
        """The difference in F1 between two sets of weights, on the same posts."""
        differences = np.subtract(first, second).tolist()
        low, high = interval(differences)
        return cls(fmean(differences), max(low, -1), min(high, 1), len(differences))

    @classmethod
    def of_effect(cls, differences: NDArray[np.float64]) -> Self:
        """The difference in F1 between two recipes, from a row per seed and a column per post.

        Seeds and posts are crossed random effects. The spread of the seeds' means holds all the noise but the
        part of each post's difference that every seed shares, which is added. Each part gets its own Student
        factor (Banerjee's interval), as pooled degrees of freedom cover too little with two or three seeds.
        """
        (seeds, posts), mean = differences.shape, float(differences.mean())
        if min(seeds, posts) < 2:
            return cls(mean, -1, 1, posts)
        of_mean, of_post = differences.mean(axis=1).var(ddof=1), _residual(differences)
        shared = max(differences.mean(axis=0).var(ddof=1) - of_post / seeds, 0)
        post_factor = t_quantile(posts - 1, 0.975)
        # A few seeds can agree by chance more closely than the noise within the posts allows.
        seed_reach = max(
            t_quantile(seeds - 1, 0.975) * math.sqrt(of_mean / seeds),
            post_factor * math.sqrt(of_post / seeds / posts),
        )
        reach = math.hypot(seed_reach, post_factor * math.sqrt(shared / posts))
        return cls(mean, max(mean - reach, -1), min(mean + reach, 1), posts)

    def widened(self, lowest: float = -1) -> Self:
        """Where all posts scored alike: as wide as the share of other posts that such a sample can miss."""
        if self.high - self.low > NO_WIDTH:
            return self
        missed = 1 - 0.025 ** (1 / self.posts)
        low, high = self.mean - missed * (self.mean - lowest), self.mean + missed * (1 - self.mean)
        return replace(self, low=low, high=high)

    @property
    def has_interval(self) -> bool:
        return self.posts >= MIN_POSTS

    @property
    def includes_zero(self) -> bool:
        return not self.has_interval or self.low <= 0 <= self.high

    def ends(self, style: str = ".3f") -> str:
        """The interval, or why there is none to show."""
        if not self.has_interval:
            return f"{self.posts} post{' is' if self.posts == 1 else 's are'} too few for an interval"
        low, high = format(self.low, style), format(self.high, style)
        if low == high:
            return f"{'' if self.high - self.low <= NO_WIDTH else 'nearly '}the same on every post"
        return f"{low} to {high}"


def _residual(scores: NDArray[np.float64]) -> float:
    """The variance that neither a row's mean nor a column's explains."""
    rest = scores - scores.mean(axis=1, keepdims=True) - scores.mean(axis=0) + scores.mean()
    return float(np.square(rest).sum() / (scores.shape[0] - 1) / (scores.shape[1] - 1))
