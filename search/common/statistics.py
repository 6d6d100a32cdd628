"""How far a mean of per-post or per-seed scores can be trusted."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr, stdtr, stdtrit


def interval(values: Sequence[float], confidence: float = 0.95) -> tuple[float, float]:
    """Student's two-sided interval for the mean. With fewer than two values, both ends are infinite."""
    if len(values) < 2:
        return -math.inf, math.inf
    mean, error = _mean_and_error(np.asarray(values, dtype=float))
    reach = float(stdtrit(len(values) - 1, (1 + confidence) / 2)) * error
    return mean - reach, mean + reach


@dataclass(frozen=True)
class PairedTest:
    difference: float
    """The mean of the first scores minus the second."""
    p_value: float
    """The chance of so large a lead if the first were in truth no better."""
    pairs: int

    def shows_better(self, confidence: float = 0.95) -> bool:
        return self.p_value < 1 - confidence


def paired_test(first: Sequence[float], second: Sequence[float]) -> PairedTest:
    """The one-sided paired t-test that `first` is higher, for scores on the same posts in the same order."""
    if len(first) != len(second) or not len(first):
        raise ValueError(f"Cannot pair {len(first)} scores with {len(second)}.")
    differences = np.subtract(first, second, dtype=float)
    if len(differences) == 1:
        return PairedTest(float(differences[0]), 1.0, 1)
    mean, error = _mean_and_error(differences)
    if error < 1e-12:
        # The t statistic is undefined when every pair differs alike; the sign test is not.
        return PairedTest(mean, 0.5 ** len(differences) if mean > 0 else 1.0, len(differences))
    return PairedTest(mean, float(stdtr(len(differences) - 1, -mean / error)), len(differences))


def sign_test(first: Sequence[float], second: Sequence[float]) -> PairedTest:
    """The one-sided exact test that `first` is higher. For scores of 0 and 1, it is McNemar's."""
    differences = np.subtract(first, second, dtype=float)
    wins, losses = int((differences > 0).sum()), int((differences < 0).sum())
    p_value = float(bdtr(losses, wins + losses, 0.5)) if wins else 1.0
    return PairedTest(float(differences.mean()), p_value, len(differences))


def largest_loss(first: Sequence[float], second: Sequence[float], confidence: float = 0.95) -> float:
    """The one-sided bound on how far `first` may truly be under `second`, for paired scores from 0 to 1.

    Two models agree on most posts, so a small sample can lack the posts on which they differ. As in Wilson's
    interval, the variance is therefore that at the bound: it grows by as much as the mean, which is what
    posts that are lost whole would do.
    """
    losses = np.subtract(second, first, dtype=float)
    mean, error = _mean_and_error(losses)
    factor = float(stdtrit(len(losses) - 1, confidence))
    unseen = factor**2 / len(losses) / 2
    return mean + unseen + math.hypot(unseen, factor * error)


def _mean_and_error(values: np.ndarray) -> tuple[float, float]:
    return float(values.mean()), float(values.std(ddof=1)) / math.sqrt(len(values))
