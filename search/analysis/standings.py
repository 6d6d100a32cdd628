"""The leaderboard of a search."""

from dataclasses import dataclass
from typing import Any

from bertoxic.metrics.rates import Rate
from search.common.estimates import Estimate
from search.policy.figures import tuning_rate
from search.store.runs import Run
from search.store.search import Search


@dataclass(frozen=True)
class Standing:
    run: Run
    drawn: dict[str, Any]
    """The part of the recipe that the search chose."""
    f1: Estimate | None
    gap: Estimate | None
    """To the reference run, which has none."""
    false_alarms: Rate | None
    is_winner: bool
    """Its weights are the registered ones."""
    name: str
    """Under which the space lists its recipe, if it does."""

    @property
    def label(self) -> str:
        return self.name or self.run.id

    @property
    def state(self) -> str:
        if self.run.broken_bound:
            return self.run.broken_bound
        return "cut short" if self.run.outcome and not self.run.is_whole else self.run.state


def reference_run(search: Search) -> Run | None:
    """The winner or, until there is one, the best complete trial."""
    if search.record.winner:
        return search.runs[search.record.winner.weights]
    return next((run for run in search.leaderboard() if run.outcome), None)


def ranked_runs(search: Search) -> list[Run]:
    """The winner, and then the trials. A winning retraining or vote has figures of its own, and so a row."""
    first = [search.runs[search.record.winner.weights]] if search.record.winner else []
    return list({run.id: run for run in first + search.leaderboard()}.values())


def standings(search: Search) -> list[Standing]:
    reference, winner = reference_run(search), search.record.winner
    rows = []
    for run in ranked_runs(search):
        f1 = gap = rate = None
        if run.outcome:
            per_post = run.outcome.record.dev_f1_per_post
            f1, rate = Estimate.of_f1(per_post), tuning_rate(search, run)
            if reference and reference.outcome and run.id != reference.id:
                gap = Estimate.of_gap(per_post, reference.outcome.record.dev_f1_per_post)
        keys = search.runs[run.of].recipe if run.of else run.recipe
        drawn = {key: keys[key] for key in search.space.axes if key in keys and not run.voters}
        name = "" if run.voters else search.space.name_of(keys)
        name += ", retrained" if name and run.of else ""
        rows.append(Standing(run, drawn, f1, gap, rate, bool(winner and run.id == winner.weights), name))
    return rows
