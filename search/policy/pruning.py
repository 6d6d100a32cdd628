"""Which trials to stop early. An Optuna pruner judges each at a quarter and at a half of its own run."""

from collections.abc import Callable, Hashable, Sequence
from statistics import stdev

import optuna
from optuna.pruners import BasePruner, MedianPruner, PercentilePruner, SuccessiveHalvingPruner

from bertoxic.metrics.record import Report, standing_report
from bertoxic.metrics.statistics import t_quantile
from search.policy.study import as_number, study_of
from search.space.settings import PrunerName
from search.store.runs import Run
from search.store.search import Search

# Optuna's step for each share of a run.
RUNGS = {1: 0.25, 2: 0.5}
PRUNERS: dict[PrunerName, Callable[[], BasePruner]] = {
    "median": lambda: MedianPruner(n_startup_trials=1),
    "percentile": lambda: PercentilePruner(25, n_startup_trials=1),
    "successive_halving": lambda: SuccessiveHalvingPruner(min_resource=1, reduction_factor=2),
}
# A trial is judged as if its F1 were higher by what it may yet make up, within these limits.
LEAST_MARGIN, MOST_MARGIN = 0.01, 0.1
CONFIDENCE = 0.95
LATEST_PEERS = 50


def should_prune(search: Search, run: Run) -> bool:
    """Judges the run's latest report."""
    reports, settings = run.span_reports, search.space.settings
    if not settings.prunes or run.kind != "trial" or run.requested or not reports:
        return False
    before, now = reports[-2].progress if reports[1:] else 0, reports[-1].progress
    if not any(before < rung <= now < 1 for rung in RUNGS.values()) or reports[-1] != run.reports[-1]:
        return False
    others = [other for other in search.of_kind("trial") if other.id != run.id]
    # The trials that set the bar may have failed since, and then this one is the only hope.
    if not any(other.state in {"complete", "running"} for other in others):
        return False

    study = study_of([], pruner=PRUNERS[settings.pruner]())
    curves = (
        _curve(other.span_reports)
        for other in others
        if _peer_group(search, other) == _peer_group(search, run)
    )
    for curve in [curve for curve in curves if curve][-LATEST_PEERS:]:
        # All that have passed a rung count as complete: the truly complete would set an ever higher bar.
        trial = study.ask()
        _is_pruned(trial, curve)
        study.tell(trial, max(curve.values()))
    own = _curve(reports)
    if search.space.base.data.folds:
        # A fold's model has finished training. Optuna goes by the best step, but only the latest counts.
        hoped = {step: min(value, own[max(own)]) for step, value in own.items()}
    else:
        whole = [other for other in others if other.is_whole][-LATEST_PEERS:]
        hoped = {step: value + _margin(whole, step) for step, value in own.items()}
    return _is_pruned(study.ask(), hoped)


def _margin(whole: Sequence[Run], step: int) -> float:
    """How much more than the others a trial may gain after this rung, by how the finished ones differed.

    Under tight bounds on false alarms, an early F1 says next to nothing of the final one.
    """
    gains = [
        run.objective.score - early
        for run in whole
        # A broken bound is on another scale.
        if run.objective.within_bound and (early := _curve(run.span_reports).get(step, -1)) >= 0
    ]
    if (count := len(gains)) < 2:
        return MOST_MARGIN
    # The upper end of Student's interval for one more of them.
    reach = t_quantile(count - 1, CONFIDENCE) * stdev(gains) * (1 + 1 / count) ** 0.5
    return min(MOST_MARGIN, max(LEAST_MARGIN, reach))


def _peer_group(search: Search, run: Run) -> Hashable:
    """Added posts and a second task slow a run's start, and use up its tokens. Only like is held to like."""
    keys = run.recipe
    return (
        keys["model.kind"],
        bool(keys.get("eda.operations")),
        keys.get("hatexplain.filter", "none") != "none",
        keys.get("model.ensemble") == "multi_task",
        # A vote needs the best of each encoder, also of a weaker one.
        keys.get("model.encoder") if search.space.settings.vote else None,
    )


def _curve(reports: Sequence[Report]) -> dict[int, float]:
    """A trial keeps its best weights, so its best report up to a rung is what it had to show there."""
    curve: dict[int, float] = {}
    for count, report in enumerate(reports, start=1):
        for step, rung in RUNGS.items():
            if rung <= report.progress < 1 and step not in curve:
                curve[step] = as_number(standing_report(reports[:count]).objective)
    return curve


def _is_pruned(trial: optuna.Trial, curve: dict[int, float]) -> bool:
    """At its last rung. Successive halving keeps its books as it is asked, so it is asked at each."""
    verdict = False
    for step, value in curve.items():
        trial.report(value, step)
        verdict = trial.should_prune()
    return verdict


def is_useless_fragment(search: Search, run: Run) -> bool:
    """What the clock left of a trial says little. It stands only if it beats every trial that finished."""
    if run.kind != "trial" or run.is_whole:
        return False
    whole = [other.objective for other in search.of_kind("trial") if other.is_whole]
    return not whole or any(own >= run.objective or own.score >= run.objective.score for own in whole)
