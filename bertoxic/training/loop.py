"""The training loop: evaluate on dev several times an epoch, stop early, keep the best weights."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from math import ceil, isfinite
from typing import Any, Protocol, Self

from pydantic import TypeAdapter

from bertoxic.metrics.record import Report
from bertoxic.metrics.span_scores import Objective, Scores
from bertoxic.models.base import Learner
from bertoxic.training import parallel
from bertoxic.training.evaluation import Evaluation
from bertoxic.upgrades import stamped, upgraded

# A run's report count is a multiple of this, so that runs of any length can be compared at each quarter.
REPORT_GRID = 4


class Checkpoints(Protocol):
    """Where an interrupted run finds its state again."""

    def load(self, part: str) -> dict[str, Any] | None: ...
    def is_due(self) -> bool: ...
    def save(self, part: str, state: dict[str, Any]) -> None: ...


@dataclass(frozen=True)
class Callbacks:
    """How the caller follows and limits a run. An exception from `on_report` ends it."""

    on_report: Callable[[Report], None] = lambda report: None
    checkpoints: Checkpoints | None = None
    deadline: float | None = None
    """A `time.time()` at which to finish with the best weights so far."""
    on_evaluation: Callable[[Evaluation], None] = lambda evaluation: None
    """Is called with the finished model's evaluation."""
    prefix: str = ""
    """Keeps apart the checkpoints of a vote's members."""

    def of_member(self, name: str) -> Self:
        return replace(
            self,
            on_report=lambda report: self.on_report(report.of_member(name)),
            prefix=f"{self.prefix}{name}-",
        )

    def is_late(self) -> bool:
        return self.deadline is not None and parallel.agree(time.time() >= self.deadline)


@dataclass
class Fit:
    reports: list[Report] = field(default_factory=list)
    tokens: int = 0
    cut_short: bool = False

    @property
    def step(self) -> int:
        return self.reports[-1].step if self.reports else 0

    @property
    def reports_since_best(self) -> int:
        scores = [report.objective for report in self.reports]
        return len(scores) - 1 - scores.index(max(scores)) if scores else 0

    def is_over(self, patience: int) -> bool:
        return self.cut_short or 0 < patience <= self.reports_since_best


def fit(
    part: str,
    learner: Learner,
    score: Callable[[], tuple[Objective, Scores | None]] | None,
    patience: int,
    callbacks: Callbacks,
    keeps_last: bool = False,
) -> Fit:
    """Without `score` it does not evaluate on dev, so it can only keep the last weights."""
    keeps_last = keeps_last or score is None
    steps, checkpoints = learner.steps, callbacks.checkpoints
    run, best_weights = Fit(), None
    if checkpoints and (state := checkpoints.load(callbacks.prefix + part)):
        learner.load_state_dict(state)
        run = TypeAdapter(Fit).validate_python(upgraded("checkpoint", state.pop("run"), "A checkpoint"))
        best_weights = state.pop("best_weights")
        for report in run.reports:
            callbacks.on_report(report)

    count = learner.reports
    due = {ceil(steps * number / count): number / count for number in range(1, count + 1)}
    for report_step, progress in due.items():
        if report_step <= run.step:
            continue
        if run.is_over(0 if keeps_last else patience):
            break
        total_loss: Any = 0
        for step in range(run.step + 1, report_step + 1):
            loss, tokens = learner.step(step)
            total_loss, run.tokens = total_loss + loss, run.tokens + tokens
            if step < steps and callbacks.is_late():
                run.cut_short, progress = True, step / steps
                break
        loss = float(total_loss) / (step - run.step)
        if not isfinite(loss):
            raise FloatingPointError(f"the loss is {loss} by step {step}; lower train.learning_rate")
        objective, dev = parallel.agree(score()) if score else (Objective(0, 0), None)
        run.reports.append(Report(part, step, progress, loss, objective, dev))
        if not keeps_last and run.reports_since_best == 0:
            best_weights = None  # First, so that two copies never exist at once.
            best_weights = learner.copy_weights()
        is_due = checkpoints and parallel.rank() == 0 and not run.cut_short and checkpoints.is_due()
        if checkpoints and is_due and (state := learner.state_dict()):
            so_far = stamped("checkpoint", TypeAdapter(Fit).dump_python(run, mode="json"))
            checkpoints.save(callbacks.prefix + part, state | {"run": so_far, "best_weights": best_weights})
        callbacks.on_report(run.reports[-1])

    if not keeps_last:
        learner.load_weights(best_weights)
    return run


def report_count(epochs: float, reports_per_epoch: int) -> int:
    return REPORT_GRID * ceil(reports_per_epoch * epochs / REPORT_GRID) or 1
