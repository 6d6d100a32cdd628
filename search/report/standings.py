"""The leaderboard of a search."""

from dataclasses import dataclass
from typing import Any

from search.common.estimates import Estimate
from search.store.runs import Run
from search.store.search import Search


@dataclass(frozen=True)
class Standing:
    run: Run
    drawn: dict[str, Any]
    """The part of the recipe that the search chose."""
    f1: Estimate | None
    gap: Estimate | None
    """To the reference trial, which has none."""
    is_winner: bool
    name: str
    """Under which the space lists its recipe, if it does."""

    @property
    def state(self) -> str:
        if self.run.broken_bound:
            return self.run.broken_bound
        return "cut short" if self.run.outcome and not self.run.is_whole else self.run.state


def reference_trial(search: Search) -> Run | None:
    """The winner's trial or, until there is one, the best complete trial."""
    if search.record.winner:
        return search.runs[search.record.winner.trial]
    return next((run for run in search.leaderboard() if run.outcome), None)


def standings(search: Search) -> list[Standing]:
    reference, winner = reference_trial(search), search.record.winner
    rows = []
    for run in search.leaderboard():
        f1 = gap = None
        if run.outcome:
            per_post = run.outcome.record.dev_f1_per_post
            f1 = Estimate.of_f1(per_post)
            if reference and reference.outcome and run.id != reference.id:
                gap = Estimate.of_gap(per_post, reference.outcome.record.dev_f1_per_post)
        drawn = {key: run.recipe[key] for key in search.space.axes if key in run.recipe}
        is_winner = winner is not None and run.id == winner.trial
        rows.append(Standing(run, drawn, f1, gap, is_winner, search.space.name_of(run.recipe)))
    return rows
