"""The SemEval-2021 Task 5 metric: character F1 per post, averaged over posts."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from itertools import chain, repeat
from statistics import fmean
from typing import NamedTuple

from bertoxic.core.errors import BertoxicError
from bertoxic.core.spans import Post

# Under this share of toxic posts, the plain F1 of marking nothing beats that of many useful models.
RARE = 0.15


@dataclass(frozen=True, slots=True)
class Scores:
    f1: float
    precision: float
    recall: float
    posts: int


class Objective(NamedTuple):
    """How good a model is; higher is better. Keeping the false-alarm bound counts first, then the score."""

    slack: float
    """0 within the bound. Otherwise negative: the bound minus the share of false alarms."""
    score: float
    """Dev F1, balanced where toxic posts are rare. A sentence classifier has minus its Brier score."""

    @property
    def within_bound(self) -> bool:
        return self.slack == 0


def score(predicted: Sequence[Post], gold: Sequence[Post]) -> Scores:
    """SemEval's `f1`, `precision` and `recall`: those of each post's marked characters, averaged.

    Args:
        predicted: The posts with their predicted spans.
        gold: The same posts, in the same order, with their true spans.

    Example:
        bertoxic.score(detector.predict([post.text for post in gold]), gold).f1
    """
    right = list(map(Post.offsets_against, gold, chain(predicted, repeat(Post("")))))
    return score_offsets([post.offsets() for post in predicted], right)


def score_offsets(predicted: Sequence[Set[int]], gold: Sequence[Set[int]]) -> Scores:
    if len(predicted) != len(gold) or not gold:
        raise BertoxicError(
            f"Cannot score {len(predicted)} predictions against {len(gold)} gold posts: "
            "give one prediction for each gold post, and at least one."
        )
    f1, precision, recall = zip(*map(_score_post, predicted, gold), strict=True)
    return Scores(fmean(f1), fmean(precision), fmean(recall), len(gold))


def f1_per_post(predicted: Sequence[Post], gold: Sequence[Post]) -> list[float]:
    return [
        _score_post(mine.offsets(), right.offsets_against(mine))[0]
        for mine, right in zip(predicted, gold, strict=True)
    ]


def toxic_share(posts: Sequence[Post]) -> float:
    return fmean(bool(post.spans) for post in posts)


def class_weights(posts: Sequence[Post], balanced: bool = True) -> list[float]:
    """With a mean of 1. Balanced, toxic and harmless posts weigh the same, so marking nothing scores 0.5."""
    if not balanced or (share := toxic_share(posts)) in (0, 1):
        return [1] * len(posts)
    return [0.5 / (share if post.spans else 1 - share) for post in posts]


def false_alarm_rate(predicted: Sequence[Post]) -> float:
    """The share of posts that got a span, for predictions on harmless posts."""
    return fmean(bool(post.spans) for post in predicted)


def _score_post(predicted: Set[int], gold: Set[int]) -> tuple[float, float, float]:
    if not predicted or not gold:
        agree = float(not predicted and not gold)
        return agree, agree, agree
    hits = len(predicted & gold)
    return 2 * hits / (len(predicted) + len(gold)), hits / len(predicted), hits / len(gold)
