"""A search's runs, indexed as they are stored, so that a decision takes no longer in a long search."""

from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from search.store.runs import Run

LEADERS = 50


@dataclass
class TrialIndex:
    """The trials of a search, or those of one family."""

    trials: list[Run] = field(default_factory=list)
    """In the order in which they started."""
    places: dict[str, int] = field(default_factory=dict)
    states: Counter[str] = field(default_factory=Counter)
    completed: list[Run] = field(default_factory=list)
    leaders: list[Run] = field(default_factory=list)
    """The best of the completed ones, best first."""
    last_end: float = 0

    @property
    def best(self) -> Run | None:
        return self.leaders[0] if self.leaders else None

    @property
    def ended(self) -> int:
        return len(self.trials) - self.states["running"]

    def put(self, run: Run) -> None:
        """A completed run never changes."""
        place = self.places.setdefault(run.id, len(self.trials))
        if place < len(self.trials):
            self.states[self.trials[place].state] -= 1
        self.trials[place : place + 1] = [run]
        self.states[run.state] += 1
        self.last_end = max(self.last_end, run.ended or 0)
        if run.completed:
            self.completed.append(run)
            insort(self.leaders, run, key=lambda each: [-value for value in each.objective])
            del self.leaders[LEADERS:]


class Runs(dict[str, Run]):
    def __init__(self, runs: Mapping[str, Run] = {}) -> None:
        self.others: dict[str, Run] = {}
        """Those that are no trials."""
        self._indexes: dict[str, TrialIndex] = defaultdict(TrialIndex)
        for run_id, run in runs.items():
            self[run_id] = run

    def __setitem__(self, run_id: str, run: Run) -> None:
        super().__setitem__(run_id, run)
        if run.purpose == "trial":
            self._indexes[""].put(run)
            self._indexes[run.family].put(run)
        else:
            self.others[run_id] = run

    def index(self, family: str = "") -> TrialIndex:
        """The trials of one family, or of all."""
        return self._indexes[family]
