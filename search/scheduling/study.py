"""A search's records as an Optuna study. They are all that a resume needs to build it again."""

from collections.abc import Callable, Hashable, Iterable
from datetime import datetime
from typing import Any, Generic, TypeVar

import optuna
from optuna.trial import FrozenTrial, Trial, TrialState

from bertoxic.metrics.record import Report
from bertoxic.metrics.span_scores import Objective
from search.selection.pareto import values_of
from search.space.space import Space
from search.store.runs import Run
from search.store.search import Search

T = TypeVar("T")

_STATES = {
    "running": TrialState.RUNNING,
    "complete": TrialState.COMPLETE,
    "pruned": TrialState.PRUNED,
    "failed": TrialState.FAIL,
}
TRIALS_FOR_A_REUSE, MOST_REUSES = 25, 20


class Reused(Generic[T]):
    """A study takes long to build. In a long search one trial changes little, so it is used again."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, tuple[T, int]] = {}

    def get(self, key: Hashable, trials: int, build: Callable[[], T]) -> T:
        kept = self._kept.pop(key, None)
        value, left = kept or (build(), min(MOST_REUSES, trials // TRIALS_FOR_A_REUSE))
        if left > 1:
            self._kept[key] = value, left - 1
        return value


def study_of(trials: Iterable[FrozenTrial | None], objectives: int = 1, **options: Any) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(directions=["maximize"] * objectives, **options)
    study.add_trials(filter(None, trials))
    return study


def as_number(objective: Objective) -> float:
    """Optuna ranks by one number. F1 is never negative, so this puts a broken bound under every kept one."""
    return objective.score if objective.within_bound else objective.slack


def step_of(report: Report) -> int:
    """The percentage of its run, so that runs of any length can be compared."""
    return round(100 * report.progress)


def as_optuna_trial(
    space: Space, run: Run, number: Callable[[Objective], float] = as_number
) -> FrozenTrial | None:
    """None for a run that lies outside the space."""
    params, distributions = space.params(run.recipe), space.distributions
    if params is None:
        return None
    # A vote that the clock ended has no score of its own.
    value = number(run.objective) if run.dev and run.state != "running" else None
    state, values = _STATES[run.state], None if value is None else [value]
    curve = {step_of(report): number(report.objective) for report in run.span_reports}
    if others := space.settings.objectives[1:]:
        # Only a finished model has a speed.
        values, curve = [number(run.objective), *values_of(run, others)] if run.outcome else None, {}
        state = TrialState.FAIL if run.state == "pruned" else state
    elif run.state == "pruned" and value is not None:
        # TPE ranks pruned trials by how far they got, and then by their last value.
        curve[step_of(run.span_reports[-1])] = value
    return optuna.create_trial(
        state=state,
        values=values,
        params=params,
        distributions={name: distributions[name] for name in params},
        intermediate_values=curve,
    )


def tell(trial: Trial, space: Space, run: Run) -> None:
    """End a trial of a lasting study as its run has ended."""
    found = as_optuna_trial(space, run)
    assert found
    for step, value in found.intermediate_values.items():
        trial.report(value, step)
    trial.study.tell(trial, found.values if found.state == TrialState.COMPLETE else None, found.state)


def whole_study(search: Search) -> optuna.Study:
    """For people to read: the values are the F1s themselves, and the bounds are a constraint."""
    space, trials = search.space, []
    for run in search.runs_for("trial"):
        if trial := as_optuna_trial(space, run, lambda objective: objective.score):
            trial.datetime_start = datetime.fromtimestamp(run.started)
            trial.datetime_complete = datetime.fromtimestamp(run.ended) if run.ended else None
            trial.set_user_attr("id", run.id)
            if run.outcome:
                trial.set_constraint("bounds", -run.objective.slack)
            trials.append(trial)
    return study_of(trials, len(space.settings.objectives), study_name=search.name)
