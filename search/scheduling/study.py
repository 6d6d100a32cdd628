"""A family's Optuna study. It lives in memory and follows the records, so a resume only replays those."""

import warnings
from bisect import insort
from collections.abc import Callable, Container
from copy import deepcopy
from datetime import datetime
from functools import partial
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import BaseSampler
from optuna.storages import InMemoryStorage
from optuna.trial import FrozenTrial, Trial, TrialState

from bertoxic.metrics.span_scores import Objective
from bertoxic.recipe.schema import Recipe
from search.scheduling.pruning import LATEST_TRIALS, PEERS, PeerPruner, as_number, peer_group, rung_values
from search.selection.pareto import values_of
from search.space.space import Space
from search.store.run_index import LEADERS
from search.store.runs import Run
from search.store.search import Search


class FamilyStudy:
    """Every sampler and pruner, built in or the user's own, is asked and told through it."""

    def __init__(self, search: Search, family: str) -> None:
        self._search, self._family, self._space = search, family, search.space.each_family[family]
        self.earlier = [
            run for run in search.record.earlier if search.space.family_of(run.recipe) is self._space
        ]
        self.is_exhausted = False
        """A sampler with a grid has said that it has no more."""
        # A user's object serves one study, so later families get copies. It may keep its state in the
        # trials, so it sees them all.
        own = search.sampler, search.pruner
        sampler, pruner = own if family == next(iter(search.space.each_family)) else deepcopy(own)
        self._storage = _WindowedStorage(is_whole=any(own))
        self._study = _new_study(
            search, storage=self._storage, sampler=sampler, pruner=pruner or PeerPruner(search)
        )
        self._followed = 0
        self._running: dict[str, Trial] = {}
        self._proposed: Trial | None = None
        for run in self.earlier:
            self._replay(run)

    def ask(
        self,
        accepts: Callable[[Recipe], bool],
        sampler: BaseSampler | None,
        fixed: dict[str, Any] | None = None,
    ) -> Recipe | None:
        """The recipe of the family's next trial, if it is accepted."""
        self._study.sampler = sampler or self._study.sampler
        trial, recipe = self._start(fixed)
        if accepts(recipe):
            self._proposed = trial
            return recipe
        self._tell(trial, None, TrialState.FAIL)  # So that the sampler ignores it.
        return None

    def follow(self, judged: str = "") -> None:
        """Hear what the trials have done since the last call, other than the one that is to be judged."""
        for run in self._search.runs.index(self._family).trials[self._followed :]:
            if self._proposed or run.state == "running":
                self._running[run.id] = self._proposed or self._start(self._space.params(run.recipe) or {})[0]
            else:
                self._replay(run)
            self._followed, self._proposed = self._followed + 1, None
        for run in [self._search.runs[run_id] for run_id in self._running]:
            if run.id != judged:
                self._report(run)
            if run.state != "running":
                state, values = _result(self._space, run, as_number)
                self._tell(self._running.pop(run.id), values if state == TrialState.COMPLETE else None, state)

    def should_prune(self, run: Run) -> bool:
        self.follow(run.id)
        return self._report(run) and self._running[run.id].should_prune()

    def _start(self, fixed: dict[str, Any] | None) -> tuple[Trial, Recipe]:
        with warnings.catch_warnings(action="ignore"):
            if fixed is not None:
                self._study.enqueue_trial(fixed)
            trial = self._study.ask()
            return trial, self._space.draw(partial(_suggest, trial))

    def _report(self, run: Run) -> bool:
        """Whether it had a new value."""
        trial, curve = self._running[run.id], self._curve(run)
        trial.set_user_attr(PEERS, peer_group(self._search, run))
        new = sorted(curve.keys() - self._storage.get_trial(trial.number).intermediate_values.keys())
        for step in new:
            trial.report(curve[step], step)
        return bool(new)

    def _curve(self, run: Run) -> dict[int, float]:
        if self._space.settings.objectives[1:]:
            return {}  # Optuna takes no steps with several objectives.
        return _steps(run, as_number) if self._search.pruner else rung_values(run)

    def _tell(self, trial: Trial, values: list[float] | None, state: TrialState) -> None:
        try:
            self._study.tell(trial, values, state)
        except RuntimeError as error:
            if "Study.stop" not in str(error):
                raise
            self.is_exhausted = True
        self._storage.rank(trial.number)

    def _replay(self, run: Run) -> None:
        if trial := _frozen(self._space, run, as_number, self._curve(run)):
            trial.set_user_attr(PEERS, peer_group(self._search, run))
            self._study.add_trial(trial)
            self._storage.rank(self._storage.count - 1)


class _WindowedStorage(InMemoryStorage):
    """Shows the best and the latest trials of its one study, as a sampler's time grows with what it reads."""

    def __init__(self, is_whole: bool) -> None:
        super().__init__()
        self._is_whole, self._best, self.count = is_whole, list[tuple[float, int]](), 0

    def create_new_trial(self, study_id: int, template_trial: FrozenTrial | None = None) -> int:
        self.count += 1
        return super().create_new_trial(study_id, template_trial)

    def rank(self, number: int) -> None:
        if (trial := self.get_trial(number)).state == TrialState.COMPLETE:
            insort(self._best, (-trial.values[0], number))
            del self._best[LEADERS:]

    def get_all_trials(
        self, study_id: int, deepcopy: bool = True, states: Container[TrialState] | None = None
    ) -> list[FrozenTrial]:
        if self._is_whole or deepcopy:
            return super().get_all_trials(study_id, deepcopy, states)
        numbers = {number for _, number in self._best}.union(range(self.count)[-LATEST_TRIALS:])
        trials = map(self.get_trial, sorted(numbers))
        return [trial for trial in trials if states is None or trial.state in states]


def whole_study(search: Search) -> optuna.Study:
    """All families, for people to read: the values are the F1s themselves, and the bounds a constraint."""

    def score(objective: Objective) -> float:
        return objective.score

    study = _new_study(search)
    for run in search.runs_for("trial"):
        if trial := _frozen(search.space, run, score, _steps(run, score)):
            trial.datetime_start = datetime.fromtimestamp(run.started)
            trial.datetime_complete = datetime.fromtimestamp(run.ended) if run.ended else None
            trial.set_user_attr("id", run.id)
            if run.outcome:
                trial.set_constraint("bounds", -run.objective.slack)
            study.add_trial(trial)
    return study


def _new_study(search: Search, **options: Any) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    directions = [optuna.study.StudyDirection.MAXIMIZE] * len(search.space.settings.objectives)
    return optuna.create_study(study_name=search.name, directions=directions, **options)


def _steps(run: Run, number: Callable[[Objective], float]) -> dict[int, float]:
    """Each report at its percentage of the run, so that runs of any length can be compared."""
    return {round(100 * report.progress): number(report.objective) for report in run.span_reports}


def _result(
    space: Space, run: Run, number: Callable[[Objective], float]
) -> tuple[TrialState, list[float] | None]:
    others = space.settings.objectives[1:]
    if run.outcome:
        return TrialState.COMPLETE, [number(run.objective), *values_of(run, others)]
    # Only a finished model has a speed.
    if run.state == "pruned" and not others:
        return TrialState.PRUNED, [number(run.objective)] if run.dev else None
    return TrialState.RUNNING if run.state == "running" else TrialState.FAIL, None


def _frozen(
    space: Space, run: Run, number: Callable[[Objective], float], curve: dict[int, float]
) -> FrozenTrial | None:
    """None for a run that lies outside the space."""
    if (params := space.params(run.recipe)) is None:
        return None
    state, values = _result(space, run, number)
    distributions = {name: space.distributions[name] for name in params}
    return optuna.create_trial(
        state=state, values=values, params=params, distributions=distributions, intermediate_values=curve
    )


def _suggest(trial: Trial, name: str, distribution: BaseDistribution) -> Any:
    if isinstance(distribution, CategoricalDistribution):
        return trial.suggest_categorical(name, distribution.choices)
    if isinstance(distribution, IntDistribution):
        return trial.suggest_int(name, distribution.low, distribution.high, log=distribution.log)
    assert isinstance(distribution, FloatDistribution)
    return trial.suggest_float(name, distribution.low, distribution.high, log=distribution.log)
