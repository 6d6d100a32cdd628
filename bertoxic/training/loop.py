"""Train one network: look at dev several times an epoch, stop early, keep the best weights."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from math import ceil, isfinite
from typing import Any, Protocol, Self

import torch
from pydantic import TypeAdapter

from bertoxic.metrics import Scores
from bertoxic.models.network import Network
from bertoxic.recipe import TrainSettings
from bertoxic.record import Report
from bertoxic.training import parallel
from bertoxic.training.batching import Plan
from bertoxic.training.optimizer import Optimizer

# A run's report count is a multiple of this, so that runs of any length can be compared at each quarter.
REPORT_GRID = 4

Judge = Callable[[], tuple[tuple[float, float], Scores | None]]


class Checkpoints(Protocol):
    """Where an interrupted run finds its state again."""

    def load(self, part: str) -> dict[str, Any] | None: ...
    def is_due(self) -> bool: ...
    def save(self, part: str, state: dict[str, Any]) -> None: ...


@dataclass(frozen=True)
class Supervision:
    """How the caller follows and limits a run. An exception from `on_report` ends it."""

    on_report: Callable[[Report], None] = lambda report: None
    checkpoints: Checkpoints | None = None
    deadline: float | None = None
    """A `time.time()` at which to finish with the best weights so far."""
    prefix: str = ""
    """Keeps apart the checkpoints of a vote's members."""

    def of_member(self, name: str) -> Self:
        return replace(
            self, on_report=lambda report: self.on_report(report.of_member(name)), prefix=f"{name}-"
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
        merits = [report.merit for report in self.reports]
        return len(merits) - 1 - merits.index(max(merits)) if merits else 0

    def is_over(self, patience: int) -> bool:
        return self.cut_short or 0 < patience <= self.reports_since_best


def fit(
    part: str, network: Network, plan: Plan, settings: TrainSettings, judge: Judge, supervision: Supervision
) -> Fit:
    steps = len(plan.batches)
    optimizer = Optimizer(network, settings, steps)
    run, best_weights = Fit(), {}
    checkpoints = supervision.checkpoints
    if checkpoints and (state := checkpoints.load(supervision.prefix + part)):
        network.load_state_dict(state.pop("weights"))
        optimizer.load_state_dict(state.pop("optimizer"))
        run, best_weights = TypeAdapter(Fit).validate_python(state["run"]), state["best_weights"]
        for report in run.reports:
            supervision.on_report(report)

    for report_step, progress in report_steps(plan, settings.reports_per_epoch).items():
        if report_step <= run.step:
            continue
        if run.is_over(settings.patience):
            break
        total_loss = torch.zeros((), device=network.device.place)
        for step in range(run.step + 1, report_step + 1):
            total_loss += optimizer.step(plan.batches[step - 1], step)
            run.tokens += plan.batches[step - 1].tokens
            if step < steps and supervision.is_late():
                run.cut_short, progress = True, step / steps
                break
        loss = total_loss.item() / (step - run.step)
        if not isfinite(loss):
            raise FloatingPointError(f"the loss is {loss} by step {step}; lower train.learning_rate")
        run.reports.append(Report(part, step, progress, loss, *parallel.agree(judge())))
        if run.reports_since_best == 0:
            best_weights.clear()  # First, so that two copies never exist at once.
            best_weights.update(
                {name: value.to("cpu", copy=True) for name, value in network.state_dict().items()}
            )
        if checkpoints and parallel.rank() == 0 and not run.cut_short and checkpoints.is_due():
            state = {"weights": network.state_dict(), "optimizer": optimizer.state_dict()}
            checkpoints.save(
                supervision.prefix + part, state | {"run": asdict(run), "best_weights": best_weights}
            )
        supervision.on_report(run.reports[-1])

    network.load_state_dict(best_weights)
    return run


def report_steps(plan: Plan, reports_per_epoch: int) -> dict[int, float]:
    """The steps after which to look at dev, each with the share of the run that it stands for."""
    steps = len(plan.batches)
    count = report_count(steps / plan.steps_per_epoch, reports_per_epoch)
    return {ceil(steps * number / count): number / count for number in range(1, count + 1)}


def report_count(epochs: float, reports_per_epoch: int) -> int:
    return REPORT_GRID * ceil(reports_per_epoch * epochs / REPORT_GRID)
