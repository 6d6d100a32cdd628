"""Which trials to stop early: those under the others' median, at a quarter and at a half of their own run."""

from collections.abc import Sequence

import optuna
from optuna.pruners import MedianPruner

from bertoxic.core.record import Report
from search.policy.study import as_number, study_of
from search.store.runs import Run
from search.store.search import Search

RUNGS = (0.25, 0.5)


def should_prune(search: Search, run: Run) -> bool:
    """Judges the run's latest report."""
    reports = run.span_reports
    if not search.space.settings.pruning or run.kind != "trial" or run.requested or not reports:
        return False
    before, now = reports[-2].progress if reports[1:] else 0, reports[-1].progress
    reached = [step for step, rung in enumerate(RUNGS) if before < rung <= now < 1]
    if not reached or reports[-1] != run.reports[-1]:
        return False
    others = [other for other in search.of_kind("trial") if other.id != run.id]
    # The trials that set the bar may have failed since, and then this one is the only hope.
    if not any(other.state in {"complete", "running"} for other in others):
        return False

    step = reached[-1]
    values = (_best_by(RUNGS[step], other.span_reports) for other in others)
    # All that have passed the rung count, not just the complete: those would set an ever higher bar.
    study = study_of(
        (
            optuna.create_trial(value=value, intermediate_values={step: value})
            for value in values
            if value is not None
        ),
        pruner=MedianPruner(n_startup_trials=1),
    )
    trial = study.ask()
    trial.report(as_number(max(report.merit for report in reports)), step)
    return trial.should_prune()


def _best_by(rung: float, reports: Sequence[Report]) -> float | None:
    """A trial keeps its best weights, so its best report up to the rung is what it had to show there."""
    for count, report in enumerate(reports, start=1):
        if rung <= report.progress < 1:
            return as_number(max(earlier.merit for earlier in reports[:count]))
    return None


def is_beaten_fragment(search: Search, run: Run) -> bool:
    """What the clock left of a trial says little of its recipe. It stands only if nothing is better."""
    trials = search.of_kind("trial") if run.kind == "trial" and not run.is_whole else []
    return any(other.outcome and other.objective >= run.objective for other in trials)
