"""How a challenger differs from the champion on one sample of posts, in one measure."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Self

from bertoxic.data.files.opening import excerpt
from bertoxic.metrics.kinds import Kinds, indices_by_kind
from bertoxic.metrics.statistics import PairedTest, largest_loss, paired_test, sign_test
from search.registry.gate.candidates import PairedScores
from search.space.settings import Gate

F1, FALSE_ALARMS, RECALL = "F1", "false alarms", "recall"
WIDEST_RECALL_MARGIN = 0.1
# A step of the history must fit into one of MLflow's parameters.
KINDS_RECORDED = 3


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
    def of(cls, measure: str, sample: PairedScores, margin: float, rules: Gate) -> Self:
        test = (paired_test if measure == F1 else sign_test)(sample.challenger, sample.champion)
        loss = min(1, largest_loss(sample.challenger, sample.champion, rules.confidence))
        # Either measure can promote, so each gets half of the chance of a mistake.
        is_better = test.shows_better((1 + rules.confidence) / 2)
        return cls(measure, sample, test, is_better, min(loss, 0) if is_better else loss, margin)

    @classmethod
    def of_false_alarms(cls, sample: PairedScores, rules: Gate) -> Self:
        margin = rules.false_alarm_margin
        return cls.of(FALSE_ALARMS, sample, _widened(0.02, 2000, sample) if margin is None else margin, rules)

    @classmethod
    def of_recall(
        cls, labelled: Sequence[PairedScores], rules: Gate, kinds: Kinds | None = None
    ) -> list[Self]:
        """On all the toxic posts together, as they can be few, and on each part where it clearly loses."""
        toxic, margin = PairedScores.caught("toxic posts", *labelled), rules.recall_margin
        if margin is None:
            margin = min(WIDEST_RECALL_MARGIN, _widened(0.05, 200, toxic))
        parts = [PairedScores.caught(f"toxic {each.name}", each) for each in labelled]
        lost = [own for own in parts if len(own.posts) < len(toxic.posts) and own.loses(rules.confidence)]
        found = [cls.of(RECALL, each, margin, rules) for each in (toxic, *lost)]
        return found + cls._of_lost_kinds(toxic, kinds or {}, rules)

    @classmethod
    def _of_lost_kinds(cls, toxic: PairedScores, kinds: Kinds, rules: Gate) -> list[Self]:
        """A kind is too small to show a margin, so it counts only if the loss is both clear and large."""
        by_kind, margin = (
            indices_by_kind(toxic.posts, kinds),
            max(WIDEST_RECALL_MARGIN, rules.recall_margin or 0),
        )
        # The kinds share the chance of a mistake, or a file with many would stop any challenger.
        confidence = 1 - (1 - rules.confidence) / max(1, len(by_kind))
        parts = [toxic.part(f"posts of the kind {excerpt(kind)}", own) for kind, own in by_kind.items()]
        lost = [cls.of(RECALL, part, margin, rules) for part in parts if part.loses(confidence)]
        return [each for each in lost if -each.test.difference > margin][:KINDS_RECORDED]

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
        mine, theirs = (format(score, ".3f" if self.measure == F1 else ".1%") for score in self.scores)
        return f"{self.measure} {mine} against {theirs} on {self.test.pairs:,} {self.sample.name}"


def _widened(margin: float, usual_posts: int, sample: PairedScores) -> float:
    """Fewer posts cannot show the usual margin, so that no challenger would ever pass."""
    return round(margin * math.sqrt(max(1, usual_posts / len(sample.posts))), 3)
