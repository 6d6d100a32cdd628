"""Which recipe to try next: those that the user asked for, and then what Optuna's sampler proposes."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import BaseSampler, GPSampler, RandomSampler, TPESampler
from optuna.trial import Trial, TrialState

from bertoxic.recipe.schema import Recipe, digest
from search.analysis.effects import MIN_FREEDOM
from search.analysis.terms import terms_of
from search.scheduling.design import balanced_recipes
from search.scheduling.study import Reused, as_optuna_trial, study_of, tell
from search.space.settings import SamplerName
from search.space.space import Space
from search.store.run_index import TrialIndex
from search.store.runs import Run, fingerprint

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
    **dict.fromkeys(("random", "balanced"), lambda seed, startup: RandomSampler(seed)),
}
# Near its optimum a sampler repeats itself. Random draws then find what is left of a small space.
SAMPLER_ATTEMPTS, OWN_SAMPLER_ATTEMPTS = 3, 30
LATEST_TRIALS = 100

Filter = Callable[[Recipe], bool]


class Proposal(NamedTuple):
    recipe: Recipe
    requested: bool
    """Asked for by `start_with`, `recipes` or `--from`, not drawn."""


class Sampling:
    """Of one family. With a built-in sampler, the same records of a short search give the same answer."""

    def __init__(self, space: Space, earlier: Sequence[Run] = (), own: BaseSampler | None = None) -> None:
        self._space, self._earlier, self._past = space, earlier, TrialIndex()
        self._tried: set[str] = set()
        self._tried_earlier, self._counted = _fingerprints(earlier), 0
        self._opening = _opening_trials(space)
        self._studies: Reused[optuna.Study] = Reused()
        self._own = own and _LastingStudy(space, earlier, own)
        for run in earlier:
            self._past.put(run)

    def propose(self, index: TrialIndex, fits: Filter = bool, is_promising: Filter = bool) -> Proposal | None:
        """A new recipe that fits. None when the space has no more, or while running trials must end first.

        A drawn one must be promising too.
        """
        space, trials = self._space, index.trials
        if space.grid:
            return Proposal(space.grid[len(trials)].recipe, True) if len(trials) < len(space.grid) else None
        if self._must_wait(index):
            return None
        self._tried |= _fingerprints(trials[self._counted :])
        self._counted, seed = len(trials), int(digest([space.settings.seed, len(trials)]), 16) % 2**32

        def is_wanted(recipe: Recipe) -> bool:
            return self._is_new(recipe) and is_promising(recipe) and fits(recipe)

        with warnings.catch_warnings(action="ignore"):
            study = self._own.following(trials) if self._own else self._study(index, seed)
            # Each request makes at most one trial, and they come first.
            requests = _requests(space, self._earlier) if all(run.requested for run in trials) else []
            for params in requests[len(trials) :]:
                study.enqueue_trial(params)
                if recipe := self._ask(study, lambda new: new.fingerprint() not in self._tried and fits(new)):
                    return Proposal(recipe, True)
            if not self._own and (recipe := next(filter(is_wanted, self._designed(trials)), None)):
                return Proposal(recipe, False)
            for _ in range(OWN_SAMPLER_ATTEMPTS if self._own else SAMPLER_ATTEMPTS):
                if self._own and self._own.is_stopped:
                    return None
                if recipe := self._ask(study, is_wanted):
                    return Proposal(recipe, False)
        # A grid's sampler repeats itself until its last trials have ended, and only then says so.
        recipe = (
            None
            if self._own and index.states["running"]
            else next(filter(is_wanted, space.samples(seed)), None)
        )
        return Proposal(recipe, False) if recipe else None

    def _designed(self, trials: Sequence[Run]) -> Iterable[Recipe]:
        """What the effects are estimated from and a sampler learns from, until that takes over."""
        space, tried = self._space, [run.recipe for run in [*self._earlier, *trials][-LATEST_TRIALS:]]
        sampler, left = space.settings.sampler, self._opening - len(trials) - len(self._earlier)
        if sampler == "random" or not space.axes or (left <= 0 and sampler != "balanced"):
            return ()
        drawn = sum(not run.requested for run in trials)
        return balanced_recipes(space, tried, drawn, self._opening if sampler == "balanced" else drawn + left)

    def _is_new(self, recipe: Recipe) -> bool:
        # Even where an earlier search has tried everything, this one needs a trial of its own.
        own = recipe.fingerprint()
        return not self._tried or (own not in self._tried and own not in self._tried_earlier)

    def _study(self, index: TrialIndex, seed: int) -> optuna.Study:
        """Of the best and the latest trials, as a sampler's time grows with the trials that it reads."""
        space, startup = self._space, self._opening

        def build() -> optuna.Study:
            # Once the first draws have all begun, it learns from those of them that have ended.
            sampler = SAMPLERS[space.settings.sampler](seed, 2 if len(index.trials) >= startup else startup)
            runs = [run for each in (self._past, index) for run in _best_and_latest(each)]
            known = (as_optuna_trial(space, run) for run in runs)
            return study_of(known, len(space.settings.objectives), sampler=sampler)

        return self._studies.get(None, len(index.trials), build)

    def _ask(self, study: optuna.Study, is_new: Filter) -> Recipe | None:
        trial = study.ask()
        recipe = self._space.draw(partial(_suggest, trial))
        if not is_new(recipe):
            study.tell(trial, state=TrialState.FAIL)  # So that the sampler ignores it.
            return None
        if self._own:
            self._own.running[self._counted] = trial
        return recipe

    def _must_wait(self, index: TrialIndex) -> bool:
        """If all trials started at once, none could learn. So after a third, half must have ended."""
        space, count = self._space, len(index.trials)
        first_wave = max(self._opening, space.settings.budget.trials // 3, len(space.start_with))
        is_learning = bool(self._own) or space.settings.sampler not in {"random", "balanced"}
        return is_learning and count >= first_wave and 2 * index.states["running"] > count


class _LastingStudy:
    """A user's sampler may keep its state in the study, so it gets one study, and hears of every trial."""

    def __init__(self, space: Space, earlier: Sequence[Run], sampler: BaseSampler) -> None:
        self._space, self._counted, self.is_stopped = space, 0, False
        known = (as_optuna_trial(space, run) for run in earlier)
        self._study = study_of(known, len(space.settings.objectives), sampler=sampler)
        # Outside `optimize`, Optuna's own raises an error.
        self._study.stop = partial(setattr, self, "is_stopped", True)  # type: ignore[method-assign]
        self.running: dict[int, Trial | None] = {}
        """By its run's place. None for a run that this study did not propose."""

    def following(self, trials: Sequence[Run]) -> optuna.Study:
        self.running = dict.fromkeys(range(self._counted, len(trials))) | self.running
        self._counted = len(trials)
        for place in [place for place in self.running if trials[place].ended]:
            if trial := self.running.pop(place):
                tell(trial, self._space, trials[place])
            else:
                self._study.add_trials(filter(None, [as_optuna_trial(self._space, trials[place])]))
        return self._study


def _best_and_latest(index: TrialIndex) -> list[Run]:
    first = max(0, len(index.trials) - LATEST_TRIALS)
    return [run for run in index.leaders if index.places[run.id] < first] + index.trials[first:]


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


def _fingerprints(runs: Sequence[Run]) -> set[str]:
    return {fingerprint(run.recipe) for run in runs}


def _suggest(trial: Trial, name: str, distribution: BaseDistribution) -> Any:
    if isinstance(distribution, CategoricalDistribution):
        return trial.suggest_categorical(name, distribution.choices)
    if isinstance(distribution, IntDistribution):
        return trial.suggest_int(name, distribution.low, distribution.high, log=distribution.log)
    assert isinstance(distribution, FloatDistribution)
    return trial.suggest_float(name, distribution.low, distribution.high, log=distribution.log)
