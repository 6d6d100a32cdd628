"""How a challenger differs from the champion on one sample of posts, in one measure."""

import math
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Self

from bertoxic.metrics.rates import Rate
from bertoxic.metrics.statistics import PairedTest, largest_loss, paired_test, sign_test
from search.registry.gate.candidates import PairedScores
from search.space.settings import Gate

F1, FALSE_ALARMS = "F1", "false alarms"
USUAL_MARGIN, USUAL_POSTS = 0.02, 2000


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
            # Fewer posts cannot show the usual margin, so that no challenger would ever pass.
            margin = round(USUAL_MARGIN * math.sqrt(max(1, USUAL_POSTS / len(sample.posts))), 3)
        return cls._of(FALSE_ALARMS, sample, sign_test(sample.challenger, sample.champion), margin, rules)

    @classmethod
    def _of(cls, measure: str, sample: PairedScores, test: PairedTest, margin: float, rules: Gate) -> Self:
        loss = largest_loss(sample.challenger, sample.champion, rules.confidence)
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
        return (mine, theirs) if self.measure == F1 else (1 - mine, 1 - theirs)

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
        if self.measure == F1:
            scores = f"F1 {mine:.3f} against {theirs:.3f} on {posts:,} {name}"
            loss, margin = f"{self.loss:.3f}", f"{self.margin:g}"
        else:
            low, high = Rate.of_share(theirs, posts).interval
            scores = (
                f"false alarms on {Rate.of_share(mine, posts, name)} "
                f"against {theirs:.1%} ({low:.1%} to {high:.1%})"
            )
            loss, margin = f"{self.loss * 100:.1f} points", f"{self.margin * 100:g} points"
        if self.is_within_margin:
            return f"{scores}, within the margin of {margin}"
        return f"{scores}, so up to {loss} worse, where the margin is {margin}"
