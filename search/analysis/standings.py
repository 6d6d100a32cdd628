"""The leaderboard of a search, and the models that lead it in some respect."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from bertoxic.metrics.estimates import Estimate
from bertoxic.metrics.rates import Rate
from search.analysis.gain import baseline_trial
from search.selection.finalists import listed_by_mean
from search.selection.pareto import values_of
from search.space.settings import ObjectiveName
from search.store.runs import Run, fingerprint
from search.store.search import Search

LEADS: dict[ObjectiveName, str] = {
    "f1": "highest dev F1",
    "false_alarms": "fewest false alarms",
    "speed": "fastest",
}


@dataclass
class Standing:
    """Its intervals are worked out on demand, as a page shows few of thousands of trials."""

    search: Search
    run: Run
    reference: Run
    """The winner or, until there is one, the best trial."""
    seeds: Sequence[Run] = ()
    """All the trials of its listed recipe, if its row stands for them."""

    @property
    def is_winner(self) -> bool:
        """Its weights are the registered ones."""
        return bool(self.search.record.winner) and self.run is self.reference

    @property
    def family(self) -> str:
        return self.run.family

    @property
    def drawn(self) -> dict[str, Any]:
        """The part of the recipe that the search chose."""
        keys = {} if self.run.voters else self.search.runs[self.run.of or self.run.id].recipe
        return {key: keys[key] for key in self.search.space.axes if key in keys}

    @cached_property
    def name(self) -> str:
        """Under which the space lists its recipe, if it does."""
        run = self.run
        name = "" if run.voters else self.search.space.name_of(self.search.runs[run.of or run.id].recipe)
        return f"{name}, retrained" if name and run.of else name

    @property
    def label(self) -> str:
        return self.name or self.run.id

    @property
    def state(self) -> str:
        is_cut_short = self.run.outcome and not self.run.completed
        return self.run.broken_bound or ("cut short" if is_cut_short else self.run.state)

    @cached_property
    def f1(self) -> Estimate | None:
        if not self.run.outcome:
            return None
        estimate = Estimate.of_f1(self.run.outcome.record.dev_f1_per_post)
        return replace(estimate, mean=self.search.dev_f1(self.run) or 0) if self.is_winner else estimate

    @cached_property
    def gap(self) -> Estimate | None:
        own, other = self.run.outcome, self.reference.outcome
        if not own or not other or self.run is self.reference:
            return None
        return Estimate.of_gap(own.record.dev_f1_per_post, other.record.dev_f1_per_post)

    @property
    def false_alarms(self) -> Rate | None:
        return self.search.tuning_rate(self.run) if self.run.outcome else None


def trials_left_out(search: Search) -> int:
    """Those for which the time budget left no time."""
    budget, trials = search.space.settings.budget, search.runs_for("trial")
    has_ended = budget.time and not search.record.is_searching and search.record.finalists
    tried = {fingerprint(run.recipe) for run in [*search.record.earlier, *trials]}
    return max(0, budget.trials - len(trials)) if has_ended and search.space.has_more_than(tried) else 0


def repeated_recipes(search: Search) -> dict[str, list[Run]]:
    """For a list that trains its recipes on several seeds: each one's trials, by the id of the best."""
    listed = listed_by_mean(search) if search.space.grid else []
    return {runs[0].id: runs for runs in listed} if any(runs[1:] for runs in listed) else {}


def ranked_runs(search: Search) -> list[Run]:
    """The winner, and then the trials. A winning retraining or vote has figures of its own, and so a row."""
    first = [search.runs[search.record.winner.weights]] if search.record.winner else []
    trials = search.leaderboard()
    if repeated := repeated_recipes(search):
        trials = [search.runs[best] for best in repeated] + [run for run in trials if not run.outcome]
    return list({run.id: run for run in first + trials}.values())


def standings(search: Search) -> list[Standing]:
    runs, repeated = ranked_runs(search), repeated_recipes(search)
    return [Standing(search, run, runs[0], repeated.get(run.id, ())) for run in runs]


def leaders(search: Search, models: Sequence[Standing]) -> list[tuple[Standing, list[str]]]:
    """Each once, with its roles. One that is clearly below both the baseline and the winner cannot lead."""
    completed = [model for model in models if model.run.completed or model.is_winner]
    baseline = baseline_trial(search)
    roles: dict[str, list[str]] = defaultdict(list)
    for model in completed:
        if model.is_winner:
            roles[model.run.id].append("winner")
        if model.run is baseline:
            roles[model.run.id].append("baseline")
    # Otherwise the model that marks nothing would have the fewest false alarms, and be the fastest.
    floor = min((model.f1.low for model in completed if roles[model.run.id] and model.f1), default=0)
    usable = [model for model in completed if (model.run.dev_f1 or 0) >= floor]
    for objective, role in LEADS.items() if usable else []:
        best = max(usable, key=lambda model: (values_of(model.run, [objective]), model.is_winner))
        roles[best.run.id].append(role)
    return [(model, roles[model.run.id]) for model in completed if roles[model.run.id]]
