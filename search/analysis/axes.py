"""The trials, grouped along each axis of the space. That describes them, and proves no effect."""

from collections.abc import Sequence

from search.space.distributions import Axis, Choice, Range, Subset, show
from search.store.runs import Run
from search.store.search import Search


def trials_by_value(search: Search) -> dict[str, dict[str, list[Run]]]:
    """A trial counts on an axis if it has a score and that key matters to its recipe."""
    scored = [run for run in search.of_kind("trial") if run.dev]
    return {
        key: _groups(axis, [run for run in scored if key in run.recipe])
        for key, axis in search.space.axes.items()
    }


def _groups(axis: Axis, runs: Sequence[Run]) -> dict[str, list[Run]]:
    key = axis.key
    if isinstance(axis, Choice):
        return {show(value): [run for run in runs if run.recipe[key] == value] for value in axis.options}
    if isinstance(axis, Subset):
        groups = {
            f"with {show(one)}": [run for run in runs if one in run.recipe[key]] for one in axis.members
        }
        return {"none": [run for run in runs if not run.recipe[key]], **groups}
    assert isinstance(axis, Range)
    middle, runs = axis.middle(), [run for run in runs if run.recipe[key] is not None]
    return {
        f"up to {show(middle)}": [run for run in runs if run.recipe[key] <= middle],
        f"over {show(middle)}": [run for run in runs if run.recipe[key] > middle],
    }
