"""What the trials show along each axis of the space. It describes them, and proves no effect."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from search.analysis.eda import OPERATION_NAMES
from search.analysis.standings import Standing
from search.space.distributions import Axis, Choice, Range, Subset, show

MEANINGS = {
    "eda.alpha": "share of words that EDA changes",
    **{f"eda.operations.{operation}": name for operation, name in OPERATION_NAMES.items()},
    "hatexplain.filter": "HateXplain posts added to training",
    "model.ensemble": "which networks work together",
}


@dataclass(frozen=True)
class Group:
    label: str
    trials: list[Standing]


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


def axis_views(axes: Sequence[Axis], trials: Sequence[Standing]) -> list[AxisView]:
    """A trial counts on an axis if it has a score and that key matters to its recipe."""
    scored = [trial for trial in trials if trial.run.dev]
    return [view for axis in axes for view in _views(axis, [t for t in scored if axis.key in t.drawn])]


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
