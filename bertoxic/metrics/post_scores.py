"""How well a detector tells toxic posts from harmless ones. It calls a post toxic by giving it a span."""

import math
from typing import NamedTuple

from bertoxic.core.errors import BertoxicError
from bertoxic.metrics.rates import Rate


class Precision(NamedTuple):
    """The share of marked posts that are toxic, with its 95% interval."""

    share: float
    interval: tuple[float, float]


def check_prevalence(prevalence: float) -> None:
    if not 0 < prevalence < 1:
        raise BertoxicError(
            f"The prevalence is the share of toxic posts, over 0 and under 1, not {prevalence:g}. "
            "For 5%, write 0.05."
        )


def precision_on(recall: Rate, alarms: Rate) -> Precision | None:
    """On these very posts, which are one sample. None if none is marked."""
    if not (marked := recall.marked + alarms.marked):
        return None
    toxic = Rate(recall.marked, marked)
    return Precision(toxic.share, toxic.interval)


def precision_at(prevalence: float, recall: Rate, alarms: Rate) -> Precision | None:
    """In a stream with that share of toxic posts, by Bayes' rule. None if no post is marked."""
    if not recall.marked and not alarms.marked:
        return None
    low, ratio, high = _ratio(alarms, recall)
    odds = (1 - prevalence) / prevalence
    return Precision(1 / (1 + odds * ratio), (1 / (1 + odds * high), 1 / (1 + odds * low)))


def _ratio(first: Rate, second: Rate) -> tuple[float, float, float]:
    """The ratio of two shares between its bounds, which join those of the shares on a log scale (MOVER)."""
    (first_low, first_high), (second_low, second_high) = first.interval, second.interval
    if not first.marked:
        return 0, 0, first_high / second_low
    if not second.marked:
        return first_low / second_high, math.inf, math.inf
    down = math.hypot(math.log(first.share / first_low), math.log(second_high / second.share))
    up = math.hypot(math.log(first_high / first.share), math.log(second.share / second_low))
    ratio = first.share / second.share
    return ratio / math.exp(down), ratio, ratio * math.exp(up)
