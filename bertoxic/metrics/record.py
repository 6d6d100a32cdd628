"""What training says about itself: as it goes, and in the saved detector."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from bertoxic.metrics.span_scores import Objective, Scores

# The part that reports for a cross-validated training.
FOLDS = "folds"


@dataclass(frozen=True)
class Report:
    """One evaluation on dev during the training of one of a model's networks."""

    part: str
    step: int
    progress: float
    """The share of this network's planned steps that are done."""
    loss: float
    """The mean training loss since the report before."""
    objective: Objective
    """The report with the highest keeps its weights."""
    dev: Scores | None
    """Span scores under the best decoder so far. A sentence classifier has none."""
    folds_f1: float | None = None
    """The plain F1 on the folds so far, where the objective is the balanced one."""
    f1_per_post: tuple[float, ...] = ()
    """In the report on the first fold, which pruned trials have too."""

    def of_member(self, name: str) -> Self:
        """As a report of the vote that this network is in. A member's scores are not the vote's."""
        return replace(self, part=f"{name}-{self.part}", dev=None)


def standing_report(reports: Sequence[Report]) -> Report:
    """The one that speaks for a training so far: its best, or of folds the latest, which covers them all."""
    return reports[-1] if reports[-1].part == FOLDS else max(reports, key=lambda report: report.objective)


@dataclass(frozen=True)
class TrainingRecord:
    dev: Scores
    dev_f1_per_post: tuple[float, ...]
    false_alarms_tuning: float
    """The share of the harmless tuning posts that get a span."""
    posts_per_second: float
    """On the dev posts, already tokenised, on the training device."""
    data_versions: dict[str, str]
    train_posts: int
    tokens: int
    seconds: float
    device: str
    code_version: str
    """Followed by any other version that trained a network which this model took over."""
    reports: tuple[Report, ...]
    cut_short: bool
    """A deadline ended the training, so the recipe alone does not reproduce these weights."""
    scored_in: str = "fp32"
    """The precision in which `dev` was measured."""
    english: bool = True
    """False if the training posts showed another language."""
    harmless_source: str | None = None
    """Where its harmless posts came from. Read it through `DataSettings.harmless_source`."""
    other_alarms_tuning: dict[str, float] = field(default_factory=dict)
    """For each further kind of harmless text that its recipe bounds: the share that gets a span."""
    slack: float = 0
    """As in its `Objective`, over all its bounds."""
    folds: Scores | None = None
    """With `data.folds`: on the training posts, each predicted by a model that did not train on it."""
    folds_f1_per_post: tuple[float, ...] = ()
    rounding: float = 0
    """How far today's code may move its dev F1, if that rounds otherwise than the code that trained it."""
    split_by_exact_text: bool = False
    split_by_template: bool = False
    """Both as in the `Splits` that it trained on."""
    balanced_f1: float | None = None
    """Where toxic posts are rare: on the folds or else on dev, with both kinds of post weighted equally."""
    reused_tokens: int = 0
    reused_seconds: float = 0
    """What the models cost whose networks it took over, such as a vote's members."""

    @property
    def selection_f1(self) -> float:
        """The F1 by which a search compares it with others."""
        return (self.folds or self.dev).f1 if self.balanced_f1 is None else self.balanced_f1
