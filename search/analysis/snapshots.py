"""The trials' scores at equal progress. A pruned trial is never held to one that trained for longer."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from bertoxic.metrics.record import standing_report
from search.analysis.standings import Standing
from search.policy.pruning import RUNGS


@dataclass(frozen=True)
class Snapshot:
    label: str
    f1s: dict[str, float]
    """For each trial that got this far."""
    is_final: bool

    def of(self, trials: Sequence[Standing]) -> list[float]:
        return [self.f1s[trial.run.id] for trial in trials if trial.run.id in self.f1s]

    def median(self, trials: Sequence[Standing]) -> float | None:
        return median(f1s) if (f1s := self.of(trials)) else None


def snapshots(trials: Sequence[Standing]) -> list[Snapshot]:
    """At the end, and, if trials were pruned, at the last point that all of those reached."""
    runs = [trial.run for trial in trials if trial.run.dev]
    found = [Snapshot("at the end", {run.id: run.dev_f1 or 0 for run in runs if run.is_whole}, True)]
    reached = [run.span_reports[-1].progress for run in runs if run.state == "pruned"]
    rungs = RUNGS.values()
    passed = [max(rung for rung in rungs if rung <= share) for share in reached if share >= min(rungs)]
    if passed:
        rung, f1s = min(passed), {}
        for run in runs:
            reports = run.span_reports
            # As the pruner judges: by the best report up to the first one past the rung.
            last = next((at for at, report in enumerate(reports) if rung <= report.progress < 2 * rung), None)
            if last is not None and (best := standing_report(reports[: last + 1]).dev):
                f1s[run.id] = best.f1
        found.append(Snapshot(f"at {rung:.0%} of the steps", f1s, False))
    return [snapshot for snapshot in found if snapshot.f1s]
