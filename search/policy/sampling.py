"""Which recipe to try next: those that the user asked for, and then what Optuna's sampler proposes."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.exceptions import ExperimentalWarning
from optuna.samplers import BaseSampler, GPSampler, RandomSampler, TPESampler
from optuna.trial import Trial, TrialState

from bertoxic.recipe.schema import Recipe, digest
from search.policy.spread import spread_recipe
from search.policy.study import as_optuna_trial, study_of
from search.policy.techniques import fingerprint
from search.space.settings import SamplerName
from search.space.space import Space
from search.store.runs import Run

# Each takes a seed, and how many trials must have ended before it stops drawing at random.
SAMPLERS: dict[SamplerName, Callable[[int, int], BaseSampler]] = {
    "tpe": lambda seed, startup: TPESampler(
        seed=seed, n_startup_trials=startup, multivariate=True, group=True
    ),
    "gp": lambda seed, startup: GPSampler(
        seed=seed,
        n_startup_trials=startup,
        independent_sampler=TPESampler(seed=seed),
        warn_independent_sampling=False,
    ),
    "random": lambda seed, startup: RandomSampler(seed),
}
# Near its optimum a sampler repeats itself. Random draws then find what is left of a small space.
SAMPLER_ATTEMPTS = 3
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
    with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
        # Once the first draws have all begun, it learns from those of them that have ended.
        sampler = SAMPLERS[space.settings.sampler](
            seed, 2 if len(trials) >= _random_trials(space) else _random_trials(space)
        )
    known = (as_optuna_trial(space, run) for run in [*earlier, *trials])
    study = study_of(known, len(space.settings.objectives), sampler=sampler)

    tried = _fingerprints(trials)
    # Each request makes at most one trial, and they come first.
    for params in _requests(space, earlier)[len(trials) :] if all(run.requested for run in trials) else []:
        study.enqueue_trial(params)
        if recipe := _ask(study, space, tried):
            return Proposal(recipe, True)

    # Even where an earlier search has tried everything, this one needs a trial of its own.
    avoided = tried | _fingerprints(earlier) if tried else set()
    recipe = _first_draw(space, trials, earlier)
    if recipe and recipe.fingerprint() not in avoided:
        return Proposal(recipe, False)
    for _ in range(SAMPLER_ATTEMPTS):
        if recipe := _ask(study, space, avoided):
            return Proposal(recipe, False)
    recipe = _draw_new(space, seed, avoided)
    return Proposal(recipe, False) if recipe else None


def has_untried(space: Space, trials: Sequence[Run], earlier: Sequence[Run]) -> bool:
    if space.families:
        return any(has_untried(family, trials, earlier) for family in space.families.values())
    if space.grid:
        return len(trials) < len(space.grid)
    return _draw_new(space, 0, _fingerprints([*earlier, *trials])) is not None


def _first_draw(space: Space, trials: Sequence[Run], earlier: Sequence[Run]) -> Recipe | None:
    """What a sampler learns from, until there are enough trials for it to take over."""
    left = _random_trials(space) - len(trials) - len(earlier)
    if space.settings.sampler == "random" or not space.axes or left <= 0:
        return None
    drawn = sum(not run.requested for run in trials)
    return spread_recipe(space, drawn, drawn + left)


def _draw_new(space: Space, seed: int, avoided: set[str]) -> Recipe | None:
    blank = optuna.create_trial(state=TrialState.RUNNING)
    draw = partial(RandomSampler(seed).sample_independent, study_of([]), blank)
    recipes = (space.draw(draw) for _ in range(RANDOM_ATTEMPTS if space.axes else 1))
    return next((recipe for recipe in recipes if recipe.fingerprint() not in avoided), None)


def must_wait(space: Space, trials: Sequence[Run]) -> bool:
    """Were all trials started at once, none could learn. So after the first third, half must have ended."""
    is_learning = space.settings.sampler != "random" and not space.grid
    first_wave = max(_random_trials(space), space.settings.budget.trials // 3, len(space.start_with))
    running = sum(run.state == "running" for run in trials)
    return is_learning and len(trials) >= first_wave and 2 * running > len(trials)


def _random_trials(space: Space) -> int:
    return min(10, max(4, space.settings.budget.trials // 3))


def _requests(space: Space, earlier: Sequence[Run]) -> list[dict[str, Any]]:
    """The best earlier trial that this space can draw, then `start_with`. Without either, the baseline."""
    ranked = sorted((run for run in earlier if run.outcome), key=lambda run: run.objective, reverse=True)
    best = [params for run in ranked if (params := space.params(run.recipe)) is not None][:1]
    entries = space.start_with or ([] if best else [space.baseline])
    return best + [params for entry in entries if (params := space.params(entry) or {}) not in best]


def _ask(study: optuna.Study, space: Space, avoided: set[str]) -> Recipe | None:
    with warnings.catch_warnings(action="ignore"):
        trial = study.ask()
        recipe = space.draw(partial(_suggest, trial))
    study.tell(trial, state=TrialState.FAIL)  # So that the sampler ignores it, should it be asked again.
    return None if recipe.fingerprint() in avoided else recipe


def _fingerprints(runs: Sequence[Run]) -> set[str]:
    return {fingerprint(run.recipe) for run in runs}


def _suggest(trial: Trial, name: str, distribution: BaseDistribution) -> Any:
    if isinstance(distribution, CategoricalDistribution):
        return trial.suggest_categorical(name, distribution.choices)
    if isinstance(distribution, IntDistribution):
        return trial.suggest_int(name, distribution.low, distribution.high, log=distribution.log)
    assert isinstance(distribution, FloatDistribution)
    return trial.suggest_float(name, distribution.low, distribution.high, log=distribution.log)
