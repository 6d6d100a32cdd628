"""A Run is one training within a search: a trial, a retraining of one, or a vote."""

import json
import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal

from pydantic import BaseModel

from bertoxic.metrics.record import Report, TrainingRecord, standing_report
from bertoxic.metrics.span_scores import Objective, Scores
from bertoxic.recipe.schema import Recipe
from bertoxic.recipe.variants import Variant, variant

Keys = Mapping[str, Any]
# A confirmation retrains a finalist, and may win. A comparison retrains the baseline or a vote on the same
# seeds, to measure the gain. An ablation retrains the winner with one change.
# A refit trains the winner of a sampled file on more posts.
Purpose = Literal["trial", "confirmation", "refit", "comparison", "ablation", "vote"]
RunState = Literal["running", "complete", "pruned", "failed"]

UNSCORED = Objective(-math.inf, -math.inf)


class Outcome(BaseModel):
    """What a worker says of a finished training."""

    record: TrainingRecord
    decoder: str
    size: int
    cache_was_full: bool = False


class Run(BaseModel):
    id: str
    purpose: Purpose
    recipe: dict[str, Any]
    family: str = ""
    """Its entry under the space's `kinds`, or else its `model.kind`."""
    of: str | None = None
    """The run whose recipe this one retrains, or the trial that a vote rivals."""
    voters: list[str] = []
    """The runs whose weights a vote is made of."""
    added: dict[str, float] = {}
    """For each kind of model in a vote of several: the F1 that the vote loses without it."""
    change: str | None = None
    """What a retraining changes besides the seed, or how a trial was shortened to fit the time."""
    repeat: int = 0
    """Which of the fresh seeds a retraining has, from 1."""
    requested: bool = False
    """A trial that `start_with` or `--from` asked for. It is never pruned."""
    min_speed: float | None = None
    """The search's bound, in posts a second."""
    state: RunState = "running"
    cut_short: bool = False
    """It counts as pruned, but it was the clock that ended it."""
    started: float
    ended: float | None = None
    seconds: float = 0
    """Time on a worker, over all attempts."""
    estimated_seconds: float = 0
    """By the cost model, if that covers all that the trial had to do."""
    reports: list[Report] = []
    outcome: Outcome | None = None
    error: str | None = None
    traceback: str | None = None

    def model_post_init(self, context: Any) -> None:
        self.family = self.family or self.recipe.get("model.kind", "transformer")

    @property
    def is_candidate(self) -> bool:
        """Its weights may win, alone or as members of a vote."""
        return self.purpose in {"trial", "confirmation", "refit"}

    @property
    def span_reports(self) -> list[Report]:
        return [report for report in self.reports if report.dev]

    @property
    def dev(self) -> Scores | None:
        """The scores of the kept weights, or of the best report so far."""
        if self.state == "failed":
            return None
        if self.outcome:
            return self.outcome.record.dev
        return standing_report(self.span_reports).dev if self.span_reports else None

    @property
    def dev_f1(self) -> float | None:
        return self.dev.f1 if self.dev else None

    @property
    def folds_f1(self) -> float | None:
        """With `data.folds`: on the folds that it finished."""
        if self.outcome:
            return folds.f1 if (folds := self.outcome.record.folds) else None
        if self.dev and self.recipe.get("data.folds"):
            return standing_report(self.span_reports).folds_f1 or self.objective.score
        return None

    @property
    def first_fold(self) -> tuple[float, ...]:
        """The F1 on each of its posts. Empty without folds."""
        return self.reports[0].f1_per_post if self.reports else ()

    @property
    def selection_f1(self) -> float | None:
        """What the search goes by: the F1 on the folds or else on dev, balanced if toxic posts are rare."""
        return self.objective.score if self.dev else None

    @property
    def variant(self) -> Variant:
        return variant(self.recipe["model.kind"])

    @property
    def was_cut_short(self) -> bool:
        return self.cut_short or bool(self.outcome and self.outcome.record.cut_short)

    @property
    def completed(self) -> bool:
        """Complete, and not ended by the clock."""
        return self.outcome is not None and not self.outcome.record.cut_short

    @property
    def objective(self) -> Objective:
        """What ranks runs: that of the kept weights, or of the best report so far."""
        if not self.outcome:
            return standing_report(self.span_reports).objective if self.span_reports else UNSCORED
        record = self.outcome.record
        too_slow = min(0, record.posts_per_second / (self.min_speed or 1e-9) - 1)
        return Objective(record.slack + too_slow, record.selection_f1)

    @property
    def broken_bound(self) -> str | None:
        if not self.outcome or self.objective.within_bound:
            return None
        is_slow = self.outcome.record.posts_per_second < (self.min_speed or 0)
        if self.recipe.get("decoder.min_recall") and not is_slow:
            return "too little recall for its false alarms"
        return "too slow" if is_slow else "too many false alarms"


def fingerprint(keys: Keys, *ignored: str) -> str:
    return _fingerprint(json.dumps(keys), ignored)


@lru_cache(maxsize=100_000)
def _fingerprint(keys: str, ignored: tuple[str, ...]) -> str:
    return Recipe.from_keys(json.loads(keys)).fingerprint(*ignored)
