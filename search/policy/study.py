"""A search's records as an Optuna study. Each question builds it anew, so a resume needs nothing else."""

from collections.abc import Iterable
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState

from bertoxic.metrics.span_scores import Objective
from search.policy.front import values_of
from search.space.space import Space
from search.store.runs import Run

_STATES = {
    "running": TrialState.RUNNING,
    "complete": TrialState.COMPLETE,
    "pruned": TrialState.PRUNED,
    "failed": TrialState.FAIL,
}


def study_of(trials: Iterable[FrozenTrial | None], objectives: int = 1, **options: Any) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(directions=["maximize"] * objectives, **options)
    study.add_trials(filter(None, trials))
    return study


def as_number(objective: Objective) -> float:
    """Optuna ranks by one number. F1 is never negative, so this puts a broken bound under every kept one."""
    return objective.score if objective.within_bound else objective.slack


def as_optuna_trial(space: Space, run: Run) -> FrozenTrial | None:
    """None for a run that lies outside the space."""
    params, distributions = space.params(run.recipe), space.distributions()
    if params is None:
        return None
    # A vote that the clock ended has no score of its own.
    value = as_number(run.objective) if run.dev and run.state != "running" else None
    state, values, curve = _STATES[run.state], None if value is None else [value], {}
    if others := space.settings.objectives[1:]:
        # Only a finished model has a speed.
        values = [as_number(run.objective), *values_of(run, others)] if run.outcome else None
        state = TrialState.FAIL if run.state == "pruned" else state
    elif run.state == "pruned" and value is not None:
        # TPE ranks pruned trials by how far they got, and then by their last value.
        curve[round(100 * run.span_reports[-1].progress)] = value
    return optuna.create_trial(
        state=state,
        values=values,
        params=params,
        distributions={name: distributions[name] for name in params},
        intermediate_values=curve,
    )
