"""The built-in pruners. They judge a trial at a quarter and at a half of its own run."""

from collections.abc import Sequence
from statistics import stdev

import numpy as np
from optuna import Study
from optuna.pruners import BasePruner
from optuna.trial import FrozenTrial

from bertoxic.metrics.record import standing_report
from bertoxic.metrics.span_scores import Objective
from bertoxic.metrics.statistics import t_quantile
from search.space.settings import PrunerName
from search.store.runs import Run
from search.store.search import Search

# Percentages of a run.
RUNGS = (25, 50)
# The percentile of its peers that a trial must reach. Halving at each rung is the same as the median.
PRUNERS: dict[PrunerName, float] = {"median": 50, "percentile": 75, "successive_halving": 50}
MIN_TOLERANCE, MAX_TOLERANCE = 0.01, 0.1
CONFIDENCE = 0.95
LATEST_TRIALS, LATEST_PEERS = 100, 50
PEERS = "peers"


class PeerPruner(BasePruner):
    """Optuna's percentile rule, with a tolerance, and among like trials.

    Pruned and running trials count too, as the complete ones alone would set an ever higher bar.
    """

    def __init__(self, search: Search) -> None:
        self._search = search

    def prune(self, study: Study, trial: FrozenTrial) -> bool:
        search, step = self._search, max(trial.intermediate_values)
        peers = [
            other.intermediate_values[step]
            for other in study.get_trials(deepcopy=False)[-LATEST_TRIALS:]
            if other.number != trial.number
            and other.user_attrs.get(PEERS) == trial.user_attrs[PEERS]
            and step in other.intermediate_values
        ][-LATEST_PEERS:]
        if not peers:
            return False
        # A fold's model has finished training, and has nothing left to make up.
        completed = search.runs.index().completed[-LATEST_PEERS:]
        tolerance = 0 if search.space.base.data.folds else _tolerance(completed, step)
        bar = np.percentile(peers, PRUNERS[search.space.settings.pruner])
        return bool(trial.intermediate_values[step] + tolerance < bar)


def as_number(objective: Objective) -> float:
    """Optuna ranks by one number. F1 is never negative, so this puts a broken bound under every kept one."""
    return objective.score if objective.within_bound else objective.slack


def rung_values(run: Run) -> dict[int, float]:
    """A trial keeps its best weights, so its best report up to a rung is what it had to show there."""
    values: dict[int, float] = {}
    for count, report in enumerate(reports := run.span_reports, start=1):
        for rung in RUNGS:
            if rung <= 100 * report.progress < 100 and rung not in values:
                values[rung] = as_number(standing_report(reports[:count]).objective)
    return values


def peer_group(search: Search, run: Run) -> str:
    """Added posts and a second task slow a run's start, and use up its tokens. Only like is held to like."""
    keys = run.recipe
    # A vote needs the best of each encoder, also of a weaker one.
    group = [keys["model.kind"], keys.get("model.encoder") if search.space.settings.vote else None]
    if not search.space.base.data.folds:
        group += [
            bool(keys.get("eda.operations")),
            keys.get("hatexplain.filter", "none") != "none",
            keys.get("model.ensemble") == "multi_task",
        ]
    return str(group)


def _tolerance(completed: Sequence[Run], rung: int) -> float:
    """How much more than the others a trial may gain after this rung, by how the completed ones differed.

    Under tight bounds on false alarms, an early F1 says next to nothing of the final one.
    """
    gains = [
        run.objective.score - early
        for run in completed
        # A broken bound is on another scale.
        if run.objective.within_bound and (early := rung_values(run).get(rung, -1)) >= 0
    ]
    if (count := len(gains)) < 2:
        return MAX_TOLERANCE
    # The upper end of Student's interval for one more of them.
    reach = t_quantile(count - 1, CONFIDENCE) * stdev(gains) * (1 + 1 / count) ** 0.5
    return min(MAX_TOLERANCE, max(MIN_TOLERANCE, reach))


def is_useless_fragment(search: Search, run: Run) -> bool:
    """A trial that was cut short says little. It stands only if it beats every completed one."""
    if run.purpose != "trial" or run.completed:
        return False
    others = [other.objective for other in search.runs.index().completed]
    return not others or any(own >= run.objective or own.score >= run.objective.score for own in others)
