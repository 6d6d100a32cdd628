"""What the trials show along each axis of the space. It describes them, and proves no effect."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations
from statistics import median

from search.report.standings import Standing
from search.space.distributions import Axis, Choice, Range, Subset, show

MEANINGS = {
    "eda.alpha": "share of words that EDA changes",
    "eda.operations.sr": "synonym replacement",
    "eda.operations.ri": "random insertion",
    "eda.operations.rs": "random swap",
    "eda.operations.rd": "random deletion",
    "hatexplain.filter": "HateXplain posts added to training",
    "model.ensemble": "which networks work together",
}


@dataclass(frozen=True)
class Group:
    label: str
    trials: list[Standing]

    @property
    def complete_f1s(self) -> list[float]:
        return [trial.f1.mean for trial in self.trials if trial.f1]

    @property
    def median_f1(self) -> float | None:
        return median(self.complete_f1s) if self.complete_f1s else None


@dataclass(frozen=True)
class AxisView:
    name: str
    """As Optuna knows it: each member of a subset is an axis of its own."""
    axis: Axis
    groups: list[Group]
    """A range is parted into its halves."""

    @property
    def meaning(self) -> str:
        return MEANINGS.get(self.name, "")


@dataclass(frozen=True)
class Contrast:
    axis: str
    higher: Group
    lower: Group

    @property
    def size(self) -> float:
        return median(self.higher.complete_f1s) - median(self.lower.complete_f1s)


def axis_views(axes: Sequence[Axis], trials: Sequence[Standing]) -> list[AxisView]:
    """A trial counts on an axis if it has a score and that key matters to its recipe."""
    scored = [trial for trial in trials if trial.run.dev]
    return [view for axis in axes for view in _views(axis, [t for t in scored if axis.key in t.drawn])]


def widest_contrast(views: Sequence[AxisView]) -> Contrast | None:
    """The two values of one axis whose medians lie furthest apart. A single trial makes no median."""
    contrasts = [
        Contrast(view.name, higher, lower)
        for view in views
        for higher, lower in permutations([group for group in view.groups if len(group.complete_f1s) > 1], 2)
    ]
    return max((found for found in contrasts if found.size > 0), key=lambda found: found.size, default=None)


def _views(axis: Axis, trials: list[Standing]) -> Iterator[AxisView]:
    key = axis.key
    if isinstance(axis, Choice):
        groups = [Group(show(value), [t for t in trials if t.drawn[key] == value]) for value in axis.options]
        yield AxisView(key, axis, groups)
    elif isinstance(axis, Subset):
        for name, member in zip(axis.distributions(), axis.members, strict=True):
            without = Group("without", [t for t in trials if member not in t.drawn[key]])
            with_it = Group("with", [t for t in trials if member in t.drawn[key]])
            yield AxisView(name, axis, [without, with_it])
    else:
        assert isinstance(axis, Range)
        middle = axis.middle()
        lower = Group(f"up to {show(middle)}", [t for t in trials if t.drawn[key] <= middle])
        upper = Group(f"over {show(middle)}", [t for t in trials if t.drawn[key] > middle])
        yield AxisView(key, axis, [lower, upper])
