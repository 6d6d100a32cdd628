"""The share of some posts that get a span, and how far a sample can show it."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Self

from bertoxic.core.spans import Post

# The chance that a bound which was fitted on a sample holds on all posts of that kind.
BOUND_CONFIDENCE = 0.9


@dataclass(frozen=True)
class Rate:
    marked: int
    posts: int
    name: str = "posts"
    """Which posts they are, in words that follow their count."""

    @classmethod
    def of(cls, predicted: Sequence[Post], name: str = "posts") -> Self:
        return cls(sum(bool(post.spans) for post in predicted), len(predicted), name)

    @classmethod
    def of_share(cls, share: float, posts: int, name: str = "posts") -> Self:
        return cls(round(share * posts), posts, name)

    @property
    def share(self) -> float:
        return self.marked / self.posts

    @property
    def interval(self) -> tuple[float, float]:
        # Imported late, as predicting must not wait for SciPy.
        from bertoxic.metrics.statistics import share_interval

        return share_interval(self.marked, self.posts)

    def __str__(self) -> str:
        return f"{self.share:.1%} of {self.posts:,} {self.name} (95% interval {in_percent(self.interval)})"


def in_percent(interval: tuple[float, float]) -> str:
    """With as many digits as it takes to tell its ends apart."""
    low, high = interval
    digits = next((digits for digits in range(1, 9) if f"{low:.{digits}%}" != f"{high:.{digits}%}"), 9)
    return f"{low:.{digits}%} to {high:.{digits}%}"


@cache
def allowed_marks(bound: float, posts: int) -> int:
    """How many of a sample may get a span if the bound is to hold on new posts. Few posts allow none."""
    if bound >= 1:
        return posts
    from bertoxic.metrics.statistics import chance_of_at_most

    chance = partial(chance_of_at_most, trials=posts, rate=bound)
    return max(0, bisect_right(range(posts + 1), 1 - BOUND_CONFIDENCE, key=chance) - 1)


def posts_to_show(bound: float) -> int:
    """The fewest on which a bound can be shown to hold, by marking none. 0 if no number would matter."""
    return math.ceil(math.log(1 - BOUND_CONFIDENCE) / math.log(1 - bound)) if 0 < bound < 1 else 0
