"""How a challenger differs from the champion on one sample of posts, in one measure."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Self

from bertoxic.metrics.rates import Rate
from bertoxic.metrics.statistics import PairedTest, largest_loss, paired_test, sign_test
from search.registry.gate.candidates import PairedScores
from search.space.settings import Gate

F1, FALSE_ALARMS, RECALL = "F1", "false alarms", "recall"
WIDEST_RECALL_MARGIN = 0.1


@dataclass(frozen=True)
class Comparison:
    measure: str
    sample: PairedScores
    test: PairedTest
    is_better: bool
    loss: float
    """The most by which the challenger may truly be worse."""
    margin: float

    @classmethod
    def of_f1(cls, sample: PairedScores, rules: Gate) -> Self:
        return cls._of(F1, sample, paired_test(sample.challenger, sample.champion), rules.f1_margin, rules)

    @classmethod
    def of_false_alarms(cls, sample: PairedScores, rules: Gate) -> Self:
        margin = rules.false_alarm_margin
        if margin is None:
            margin = _widened(0.02, 2000, sample)
        return cls._of(FALSE_ALARMS, sample, sign_test(sample.challenger, sample.champion), margin, rules)

    @classmethod
    def of_recall(cls, labelled: Sequence[PairedScores], rules: Gate) -> list[Self]:
        """On all the toxic posts together, as they can be few, and on each sample where it clearly loses."""
        samples = [PairedScores.caught("toxic posts", *labelled)]
        for each in (PairedScores.caught(f"toxic posts among the {own.name}", own) for own in labelled):
            is_part = 0 < len(each.posts) < len(samples[0].posts)
            if is_part and sign_test(each.champion, each.challenger).shows_better(rules.confidence):
                samples.append(each)
        margin = rules.recall_margin
        if margin is None:
            margin = min(WIDEST_RECALL_MARGIN, _widened(0.05, 200, samples[0]))
        return [
            cls._of(RECALL, each, sign_test(each.challenger, each.champion), margin, rules)
            for each in samples
        ]

    @classmethod
    def _of(cls, measure: str, sample: PairedScores, test: PairedTest, margin: float, rules: Gate) -> Self:
        loss = min(1, largest_loss(sample.challenger, sample.champion, rules.confidence))
        # Either measure can promote, so each gets half of the chance of a mistake.
        is_better = test.shows_better((1 + rules.confidence) / 2)
        return cls(measure, sample, test, is_better, min(loss, 0) if is_better else loss, margin)

    @property
    def is_within_margin(self) -> bool:
        return self.loss <= self.margin

    @property
    def scores(self) -> tuple[float, float]:
        """The challenger's and the champion's."""
        mine, theirs = fmean(self.sample.challenger), fmean(self.sample.champion)
        return (1 - mine, 1 - theirs) if self.measure == FALSE_ALARMS else (mine, theirs)

    def figures(self) -> dict[str, Any]:
        mine, theirs = self.scores
        return {
            "measure": self.measure,
            "judged_on": self.sample.name,
            "posts": self.test.pairs,
            "challenger": mine,
            "champion": theirs,
            "p_value": self.test.p_value,
            "largest_loss": self.loss,
            "margin": self.margin,
        }

    def __str__(self) -> str:
        (mine, theirs), posts, name = self.scores, self.test.pairs, self.sample.name
        loss, margin = f"{self.loss * 100:.1f} points", f"{self.margin * 100:g} points"
        if self.measure == F1:
            scores = f"F1 {mine:.3f} against {theirs:.3f} on {posts:,} {name}"
            loss, margin = f"{self.loss:.3f}", f"{self.margin:g}"
        elif self.measure == RECALL:
            scores = f"recall {mine:.1%} against {theirs:.1%} on {posts:,} {name}"
            if theirs - mine < self.margin < self.loss:
                scores += ", which are too few to tell"
        else:
            low, high = Rate.of_share(theirs, posts).interval
            scores = (
                f"false alarms on {Rate.of_share(mine, posts, name)} "
                f"against {theirs:.1%} ({low:.1%} to {high:.1%})"
            )
        if self.is_within_margin:
            return f"{scores}, within the margin of {margin}"
        return f"{scores}, so up to {loss} worse, where the margin is {margin}"


def _widened(margin: float, usual_posts: int, sample: PairedScores) -> float:
    """Fewer posts cannot show the usual margin, so that no challenger would ever pass."""
    return round(margin * math.sqrt(max(1, usual_posts / len(sample.posts))), 3)
