"""Which recipe to try next: those that the user asked for, and then what Optuna's sampler proposes."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from optuna.samplers import BaseSampler, GPSampler, RandomSampler, TPESampler

from bertoxic.recipe.schema import Recipe, digest
from search.analysis.effects import MIN_FREEDOM
from search.analysis.terms import terms_of
from search.scheduling.design import balanced_recipes
from search.scheduling.pruning import LATEST_TRIALS
from search.scheduling.study import FamilyStudy
from search.space.space import Space
from search.store.runs import Run, fingerprint
from search.store.search import Search

# Near its optimum a sampler repeats itself. Random draws then find what is left of a small space.
SAMPLER_ATTEMPTS, OWN_SAMPLER_ATTEMPTS = 3, 30

Filter = Callable[[Recipe], bool]


class Proposal(NamedTuple):
    recipe: Recipe
    requested: bool
    """Asked for by `start_with`, `recipes` or `--from`, not drawn."""


class Sampling:
    """Of one family. With a built-in sampler, the same records of a short search give the same answer."""

    def __init__(self, search: Search, family: str) -> None:
        self.study = FamilyStudy(search, family)
        self._space, self._index = search.space.each_family[family], search.runs.index(family)
        self._has_own_sampler = bool(search.sampler)
        self._opening = _opening_trials(self._space)
        self._tried: set[str] = set()
        self._tried_earlier = {fingerprint(run.recipe) for run in self.study.earlier}
        self._counted = 0

    def propose(self, fits: Filter, is_promising: Filter) -> Proposal | None:
        """A new recipe that fits. None when the space has no more, or while running trials must end first."""
        space, trials = self._space, self._index.trials
        if space.grid:
            listed = [each.recipe for each in space.grid[len(trials) :]]
            return Proposal(listed[0], True) if listed and fits(listed[0]) else None
        if self._must_wait() or not any(map(fits, space.examples)):
            return None
        self._tried |= {fingerprint(run.recipe) for run in trials[self._counted :]}
        self._counted, seed = len(trials), int(digest([space.settings.seed, len(trials)]), 16) % 2**32
        with warnings.catch_warnings(action="ignore"):  # Optuna calls some options experimental.
            sampler = self._sampler(seed)

        def is_new(recipe: Recipe) -> bool:
            return recipe.fingerprint() not in self._tried and fits(recipe)

        def is_wanted(recipe: Recipe) -> bool:
            # Even where an earlier search has tried everything, this one needs a trial of its own.
            is_known = trials and recipe.fingerprint() in self._tried_earlier
            return not is_known and is_new(recipe) and is_promising(recipe)

        # Each request makes at most one trial, and they come first.
        requests = _requests(space, self.study.earlier) if all(run.requested for run in trials) else []
        for params in requests[len(trials) :]:
            if recipe := self.study.ask(is_new, sampler, params):
                return Proposal(recipe, True)
        recipe = next(filter(is_wanted, self._designed()), None) or self._sampled(is_wanted, sampler, seed)
        return Proposal(recipe, False) if recipe else None

    def _sampler(self, seed: int) -> BaseSampler | None:
        """A built-in one is seeded for each trial, so that a resume changes nothing."""
        if self._has_own_sampler:
            return None
        # Once the opening trials have all begun, it learns from those of them that have ended.
        startup = 2 if len(self._index.trials) >= self._opening else self._opening
        match self._space.settings.sampler:
            case "tpe":
                return TPESampler(seed=seed, n_startup_trials=startup, multivariate=True, group=True)
            case "gp":
                others = TPESampler(seed=seed)
                return GPSampler(
                    seed=seed,
                    n_startup_trials=startup,
                    independent_sampler=others,
                    warn_independent_sampling=False,
                )
        return RandomSampler(seed)

    def _designed(self) -> Iterable[Recipe]:
        """What the effects are estimated from and a sampler learns from, until that takes over."""
        space, trials, earlier = self._space, self._index.trials, self.study.earlier
        sampler, left = space.settings.sampler, self._opening - len(trials) - len(earlier)
        if (
            self._has_own_sampler
            or sampler == "random"
            or not space.axes
            or (left <= 0 and sampler != "balanced")
        ):
            return ()
        tried = [run.recipe for run in [*earlier, *trials][-LATEST_TRIALS:]]
        drawn = sum(not run.requested for run in trials)
        return balanced_recipes(space, tried, drawn, self._opening if sampler == "balanced" else drawn + left)

    def _sampled(self, is_wanted: Filter, sampler: BaseSampler | None, seed: int) -> Recipe | None:
        for _ in range(OWN_SAMPLER_ATTEMPTS if self._has_own_sampler else SAMPLER_ATTEMPTS):
            if self.study.is_exhausted:
                return None
            if recipe := self.study.ask(is_wanted, sampler):
                return recipe
        # A grid's sampler repeats itself until its last trials have ended, and only then says so.
        if self._has_own_sampler and self._index.states["running"]:
            return None
        return next(filter(is_wanted, self._space.samples(seed)), None)

    def _must_wait(self) -> bool:
        """If all trials started at once, none could learn. So after a third, half must have ended."""
        space, count = self._space, len(self._index.trials)
        first_wave = max(self._opening, space.settings.budget.trials // 3, len(space.start_with))
        is_learning = self._has_own_sampler or space.settings.sampler not in {"random", "balanced"}
        return is_learning and count >= first_wave and 2 * self._index.states["running"] > count


def _opening_trials(space: Space) -> int:
    """Enough to estimate every setting's effect, within half of the trials."""
    trials, terms = space.settings.budget.trials, sum(map(len, terms_of(space, [space])))
    return max(min(10, max(4, trials // 3)), min(terms + 1 + MIN_FREEDOM, trials // 2))


def _requests(space: Space, earlier: Sequence[Run]) -> list[dict[str, Any]]:
    """The best earlier trial that this space can draw, then `start_with`. Without either, the baseline."""
    ranked = sorted((run for run in earlier if run.outcome), key=lambda run: run.objective, reverse=True)
    best = [params for run in ranked if (params := space.params(run.recipe)) is not None][:1]
    entries = space.start_with or ([] if best else [space.baseline])
    return best + [params for entry in entries if (params := space.params(entry) or {}) not in best]
