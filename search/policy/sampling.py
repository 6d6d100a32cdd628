"""Which recipe to try next: those that the user asked for, and then what Optuna's TPE proposes."""

import json
import warnings
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.exceptions import ExperimentalWarning
from optuna.samplers import RandomSampler, TPESampler
from optuna.trial import Trial, TrialState

from bertoxic.core.recipe import Recipe, digest
from search.policy.study import as_optuna_trial, study_of
from search.space.space import Space
from search.store.runs import Run

# Near its optimum TPE repeats itself. Random draws then find what is left of a small space.
TPE_ATTEMPTS = 3
RANDOM_ATTEMPTS = 3000


class Proposal(NamedTuple):
    recipe: Recipe
    requested: bool
    """Asked for by `start_with`, `recipes` or `--from`, not drawn."""


def propose(space: Space, trials: Sequence[Run], earlier: Sequence[Run] = ()) -> Proposal | None:
    """A recipe that is new, or None when the space has no more. The same records give the same answer."""
    if space.grid:
        return Proposal(space.grid[len(trials)].recipe, True) if len(trials) < len(space.grid) else None
    seed = int(digest([space.settings.seed, len(trials)]), 16) % 2**32
    startup = min(10, max(4, space.settings.budget.trials // 3))
    with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
        sampler = TPESampler(seed=seed, n_startup_trials=startup, multivariate=True, group=True)
    study = study_of((as_optuna_trial(space, run) for run in [*earlier, *trials]), sampler=sampler)

    tried = _fingerprints(trials)
    # Each request makes at most one trial, and they come first.
    for params in _requests(space, earlier)[len(trials) :] if all(run.requested for run in trials) else []:
        study.enqueue_trial(params)
        if recipe := _ask(study, space, tried):
            return Proposal(recipe, True)

    # Even where an earlier search has tried everything, this one needs a trial of its own.
    avoided = tried | _fingerprints(earlier) if tried else set()
    for _ in range(TPE_ATTEMPTS):
        if recipe := _ask(study, space, avoided):
            return Proposal(recipe, False)
    blank = optuna.create_trial(state=TrialState.RUNNING)
    draw = partial(RandomSampler(seed).sample_independent, study, blank)
    for _ in range(RANDOM_ATTEMPTS if space.axes else 1):
        if (recipe := space.draw(draw)).fingerprint() not in avoided:
            return Proposal(recipe, False)
    return None


def _requests(space: Space, earlier: Sequence[Run]) -> list[dict[str, Any]]:
    """The best earlier trial that this space can draw, then `start_with`."""
    ranked = sorted((run for run in earlier if run.outcome), key=lambda run: run.objective, reverse=True)
    best = [params for run in ranked if (params := space.params(run.recipe)) is not None][:1]
    return best + [params for entry in space.start_with if (params := space.params(entry) or {}) not in best]


def _ask(study: optuna.Study, space: Space, avoided: set[str]) -> Recipe | None:
    trial = study.ask()
    recipe = space.draw(partial(_suggest, trial))
    study.tell(trial, state=TrialState.FAIL)  # So that the sampler ignores it, should it be asked again.
    return None if recipe.fingerprint() in avoided else recipe


def _fingerprints(runs: Sequence[Run]) -> set[str]:
    return {_fingerprint(json.dumps(run.recipe)) for run in runs}


@lru_cache(maxsize=100_000)
def _fingerprint(keys: str) -> str:
    return Recipe.from_keys(json.loads(keys)).fingerprint()


def _suggest(trial: Trial, name: str, distribution: BaseDistribution) -> Any:
    if isinstance(distribution, CategoricalDistribution):
        return trial.suggest_categorical(name, distribution.choices)
    if isinstance(distribution, IntDistribution):
        return trial.suggest_int(name, distribution.low, distribution.high, log=distribution.log)
    assert isinstance(distribution, FloatDistribution)
    return trial.suggest_float(name, distribution.low, distribution.high, log=distribution.log)
