"""Optuna proposes recipes. Its study is rebuilt from the stored trials, so a resumed search remembers."""

import warnings
from collections.abc import Sequence
from functools import partial
from itertools import count
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.exceptions import ExperimentalWarning
from optuna.samplers import RandomSampler, TPESampler
from optuna.trial import FrozenTrial, Trial, TrialState

from bertoxic.recipe import Recipe
from search.spaces.space import Space
from search.state.runs import Run

# Near its optimum TPE repeats itself. Random draws then find what is left of a small space.
TPE_ATTEMPTS = 3
RANDOM_ATTEMPTS = 3000

_STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}


class Proposer:
    def __init__(self, space: Space, trials: Sequence[Run], earlier: Sequence[Run] = ()) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._space = space
        seed = space.settings.seed + len(trials)
        startup = min(10, max(4, space.settings.budget.trials // 3))
        with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
            sampler = TPESampler(seed=seed, n_startup_trials=startup, multivariate=True, group=True)
        self.study = optuna.create_study(direction="maximize", sampler=sampler)
        self._random = RandomSampler(seed)
        self._asked: dict[str, Trial] = {}
        self._tried = {_fingerprint(run) for run in trials}
        self._tried_earlier = {_fingerprint(run) for run in earlier}
        for run in [*earlier, *trials]:
            self.tell(run)
        # Each entry made at most one trial, and they came first.
        requested = sum(run.requested for run in trials)
        self._requests = self._first_params(earlier)[requested:] if requested == len(trials) else []

    def ask(self) -> tuple[Recipe, bool] | None:
        """A new recipe and whether it was asked for by name, or None when the space has no more."""
        while self._requests:
            self.study.enqueue_trial(self._requests.pop(0))
            if recipe := self._next(self._tried):
                return recipe, True
        if self._space.grid:
            return None
        # Even where an earlier search has tried everything, this one needs a trial of its own.
        avoided = self._tried | self._tried_earlier if self._tried else set()
        for attempt in count():
            if attempt >= TPE_ATTEMPTS:
                params = self._random_params(avoided)
                if params is None:
                    break
                self.study.enqueue_trial(params)
            if recipe := self._next(avoided):
                return recipe, False
        return None

    def tell(self, run: Run) -> None:
        trial = self._asked.pop(_fingerprint(run), None)
        if trial is None:
            if finished := as_optuna_trial(self._space, run):
                self.study.add_trial(finished)
            return
        for step, value in _curve(run).items():
            trial.report(value, step)
        self.study.tell(trial, run.objective if run.state == "complete" else None, _STATES[run.state])

    def _first_params(self, earlier: Sequence[Run]) -> list[dict[str, Any]]:
        ranked = sorted((run for run in earlier if run.outcome), key=lambda run: -run.objective)
        best = [params for run in ranked if (params := self._space.params(run.recipe)) is not None][:1]
        return ([] if self._space.grid else best) + [
            self._space.params(entry) or {} for entry in self._space.start_with
        ]

    def _next(self, avoided: set[str]) -> Recipe | None:
        trial = self.study.ask()
        recipe = self._space.draw(partial(_suggest, trial))
        if recipe.fingerprint() in avoided:
            self.study.tell(trial, state=TrialState.FAIL)  # The sampler ignores failed trials.
            return None
        self._tried.add(recipe.fingerprint())
        self._asked[recipe.fingerprint()] = trial
        return recipe

    def _random_params(self, avoided: set[str]) -> dict[str, Any] | None:
        blank = optuna.create_trial(state=TrialState.RUNNING)
        for _ in range(RANDOM_ATTEMPTS if self._space.axes else 1):
            recipe = self._space.draw(partial(self._random.sample_independent, self.study, blank))
            if recipe.fingerprint() not in avoided:
                return self._space.params(recipe.to_keys())
        return None


def as_optuna_trial(space: Space, run: Run) -> FrozenTrial | None:
    """None for a run that is still going, or that lies outside the space."""
    params = space.params(run.recipe)
    if params is None or run.state == "running":
        return None
    distributions = space.distributions()
    return optuna.create_trial(
        state=_STATES[run.state],
        value=None if run.state == "failed" else run.objective,
        params=params,
        distributions={name: distributions[name] for name in params},
        intermediate_values=_curve(run),
    )


def _fingerprint(run: Run) -> str:
    return Recipe.from_keys(run.recipe).fingerprint()


def _curve(run: Run) -> dict[int, float]:
    """TPE ranks pruned trials by how far they got, and then by their last value."""
    return {round(100 * run.span_reports[-1].progress): run.objective} if run.state == "pruned" else {}


def _suggest(trial: Trial, name: str, distribution: BaseDistribution) -> Any:
    if isinstance(distribution, CategoricalDistribution):
        return trial.suggest_categorical(name, distribution.choices)
    if isinstance(distribution, IntDistribution):
        return trial.suggest_int(name, distribution.low, distribution.high, log=distribution.log)
    assert isinstance(distribution, FloatDistribution)
    return trial.suggest_float(name, distribution.low, distribution.high, log=distribution.log)
