"""The tests and intervals that everything else uses. Only this module takes them from SciPy."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr, betaincinv, stdtr, stdtrit  # scipy.stats takes half a second more to load.


def t_tail(freedom: float, value: float) -> float:
    return float(stdtr(freedom, -value))


def t_quantile(freedom: float, probability: float) -> float:
    return float(stdtrit(freedom, probability))


def chance_of_at_most(count: int, trials: int, rate: float = 0.5) -> float:
    """The binomial distribution. At one half, it is the p-value of a sign test with `count` losses."""
    return float(bdtr(count, trials, rate))


def share_interval(count: int, trials: int) -> tuple[float, float]:
    """Clopper and Pearson's, at 95%. It has a width also at a count of none or all."""
    low = betaincinv(count, trials - count + 1, 0.025) if count else 0
    high = betaincinv(count + 1, trials - count, 0.975) if count < trials else 1
    return float(low), float(high)


def interval(values: Sequence[float], confidence: float = 0.95) -> tuple[float, float]:
    """Student's two-sided interval for the mean. With fewer than two values, both ends are infinite."""
    if len(values) < 2:
        return -math.inf, math.inf
    mean, error = _mean_and_error(np.asarray(values, dtype=float))
    reach = t_quantile(len(values) - 1, (1 + confidence) / 2) * error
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
    p_value = chance_of_at_most(losses, wins + losses) if wins else 1.0
    return PairedTest(float(differences.mean()), p_value, len(differences))


def largest_loss(first: Sequence[float], second: Sequence[float], confidence: float = 0.95) -> float:
    """The one-sided bound on how far `first` may truly be under `second`, for paired scores from 0 to 1.

    Two models agree on most posts, so a small sample can lack the posts on which they differ. As in Wilson's
    interval, the variance is therefore that at the bound: it grows by as much as the mean, which is what
    posts that are lost whole would do.
    """
    losses = np.subtract(second, first, dtype=float)
    mean, error = _mean_and_error(losses)
    factor = t_quantile(len(losses) - 1, confidence)
    unseen = factor**2 / len(losses) / 2
    return mean + unseen + math.hypot(unseen, factor * error)


def _mean_and_error(values: np.ndarray) -> tuple[float, float]:
    return float(values.mean()), float(values.std(ddof=1)) / math.sqrt(len(values))
