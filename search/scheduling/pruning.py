"""Which trials to stop early. An Optuna pruner judges each at a quarter and at a half of its own run."""

import warnings
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from itertools import islice
from statistics import stdev

import optuna
from optuna.pruners import BasePruner, MedianPruner, PercentilePruner, SuccessiveHalvingPruner

from bertoxic.metrics.record import Report, standing_report
from bertoxic.metrics.statistics import t_quantile
from search.scheduling.study import Reused, as_number, as_optuna_trial, step_of, study_of, tell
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


class Pruning:
    def __init__(self, search: Search) -> None:
        self._search = search
        self._peers: Reused[tuple[optuna.Study, dict[int, float]]] = Reused()
        # For a user's own pruner: a lasting study for each kind of model, and the trials that run.
        self._studies: dict[str, optuna.Study] = {}
        self._running: dict[str, optuna.Trial] = {}

    def should_prune(self, run: Run) -> bool:
        """Judges the latest report of a trial that is running."""
        search, reports = self._search, run.span_reports
        if run.purpose != "trial" or not reports or reports[-1] != run.reports[-1]:
            return False
        states = search.runs.index().states
        # The trials that set the bar may have failed since, and then this one is the only hope.
        is_safe = run.requested or reports[-1].progress >= 1 or states["complete"] + states["running"] < 2
        with warnings.catch_warnings(action="ignore"):
            if search.pruner:
                trial = self._trial_of(run)
                trial.report(as_number(reports[-1].objective), step_of(reports[-1]))
                return not is_safe and trial.should_prune()
        before, now = reports[-2].progress if reports[1:] else 0, reports[-1].progress
        is_due = search.space.settings.prunes and any(before < rung <= now for rung in RUNGS.values())
        return is_due and not is_safe and self._is_behind(run)

    def on_end(self, run: Run) -> None:
        if trial := self._running.pop(run.id, None):
            with warnings.catch_warnings(action="ignore"):
                tell(trial, self._search.space, run)

    def _trial_of(self, run: Run) -> optuna.Trial:
        search, kind = self._search, run.recipe["model.kind"]
        if kind not in self._studies:
            known = (
                as_optuna_trial(search.space, each) for each in search.runs.index(kind).trials if each.ended
            )
            self._studies[kind] = study_of(known, pruner=search.pruner, study_name=search.name)
        if run.id not in self._running:
            self._running[run.id] = self._studies[kind].ask()
        return self._running[run.id]

    def _is_behind(self, run: Run) -> bool:
        search, own = self._search, _curve(run.span_reports)
        group, trials = _peer_group(search, run), len(search.runs.index().trials)
        study, margins = self._peers.get(group, trials, partial(self._study_of_peers, run))
        if search.space.base.data.folds:
            # A fold's model has finished training. Optuna goes by the best step, but only the latest counts.
            hoped = {step: min(value, own[max(own)]) for step, value in own.items()}
        else:
            hoped = {step: value + margins[step] for step, value in own.items()}
        return _is_pruned(study.ask(), hoped)

    def _study_of_peers(self, run: Run) -> tuple[optuna.Study, dict[int, float]]:
        """With the margin at each rung."""
        search, group = self._search, _peer_group(self._search, run)
        study, index = study_of([], pruner=PRUNERS[search.space.settings.pruner]()), search.runs.index()
        peers = (
            each
            for each in reversed(index.trials)
            if each.id != run.id and _peer_group(search, each) == group
        )
        curves = filter(None, (_curve(each.span_reports) for each in peers))
        for curve in reversed(list(islice(curves, LATEST_PEERS))):
            # All that have passed a rung count as complete: the truly complete would set an ever higher bar.
            trial = study.ask()
            _is_pruned(trial, curve, asks=isinstance(study.pruner, SuccessiveHalvingPruner))
            study.tell(trial, max(curve.values()))
        return study, {step: _margin(index.completed[-LATEST_PEERS:], step) for step in RUNGS}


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
    keys, settings = run.recipe, search.space.settings
    slower = [keys.get("eda.operations"), keys.get("hatexplain.filter", "none") != "none"]
    slower.append(keys.get("model.ensemble") == "multi_task")
    # A vote needs the best of each encoder, also of a weaker one.
    backbone = keys["model.kind"], keys.get("model.encoder") if settings.vote else None
    # A fold's model has finished training, however slowly it started.
    return backbone if search.space.base.data.folds else (*backbone, *map(bool, slower))


def _curve(reports: Sequence[Report]) -> dict[int, float]:
    """A trial keeps its best weights, so its best report up to a rung is what it had to show there."""
    curve: dict[int, float] = {}
    for count, report in enumerate(reports, start=1):
        for step, rung in RUNGS.items():
            if rung <= report.progress < 1 and step not in curve:
                curve[step] = as_number(standing_report(reports[:count]).objective)
    return curve


def _is_pruned(trial: optuna.Trial, curve: dict[int, float], asks: bool = True) -> bool:
    """At its last rung. Successive halving keeps its books as it is asked, so it is asked at each."""
    verdict = False
    for step, value in curve.items():
        trial.report(value, step)
        verdict = asks and trial.should_prune()
    return verdict


def is_useless_fragment(search: Search, run: Run) -> bool:
    """What the clock left of a trial says little. It stands only if it beats every trial that finished."""
    if run.purpose != "trial" or run.completed:
        return False
    whole = [other.objective for other in search.runs.index().completed]
    return not whole or any(own >= run.objective or own.score >= run.objective.score for own in whole)
