"""What the exports of Label Studio, doccano and Prodigy say about a row, besides its text and spans."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from bertoxic.core.spans import Counting
from bertoxic.data.files.cells import Votes, as_list, items_of

Cells = dict[str, Any]
# Label Studio's name for them, and the one before version 1.0.
_ANNOTATIONS = ("annotations", "completions")
# What `data suggest` adds to a post for doccano, which exports it again: its batch, and the model's spans.
SUGGESTION = "bertoxic_suggestion"


def lift_task_data(cells: Cells) -> Cells:
    """Label Studio keeps the user's own columns under `data`. They never replace its annotations."""
    data, own = cells.get("data"), {name: cells[name] for name in _ANNOTATIONS if name in cells}
    if own and isinstance(data, str) and data.startswith("{"):
        data = next(iter(items_of(data)), None)
    if not isinstance(data, dict):
        return cells
    return {name: value for name, value in cells.items() if name != "data"} | data | own


def plain_cells(row: Cells) -> Cells:
    """A Label Studio task with a list of regions from each annotator, and a column for each question."""
    cells, chosen = dict(lifted := lift_task_data(row)), dict[str, Any]()
    for name in cells.keys() & _ANNOTATIONS:
        items = items_of(cells[name])
        is_task = all(isinstance(item, dict) and item.keys() & {"result", "was_cancelled"} for item in items)
        if is_task and (items or lifted is not row):
            items = [each for each in items if not (each.get("was_cancelled") or each.get("skipped"))]
            # Where there is a ground truth, only it counts.
            results = [as_list(e.get("result")) for e in [e for e in items if e.get("ground_truth")] or items]
            # Other results are choices, ratings and relations.
            cells[name] = Votes([r for r in own if _field(r, "type") in (None, "labels")] for own in results)
            for result in chain(*results):
                if (choices := _field(value := _field(result, "value"), "choices")) and "start" not in value:
                    votes = chosen.setdefault(str(result.get("from_name")), Votes())
                    votes += choices if isinstance(choices, list) else [choices]
    return cells | {name: votes for name, votes in chosen.items() if name not in _ANNOTATIONS}


def spans_columns(rows: Sequence[Cells]) -> list[str]:
    """The columns of the tool's own annotations, where imported columns stand beside it."""
    found = {name for cells in rows for name in _ANNOTATIONS if isinstance(cells.get(name), Votes)}
    if not found and any("annotation_id" in cells for cells in rows):
        # JSON-MIN and CSV call the column whatever the labelling interface called its labels.
        found = {name for cells in rows for name, cell in cells.items() if _are_regions(cell)}
    elif not found and any(map(is_doccano, rows)):
        found = {name for cells in rows for name in ("label", "entities") if items_of(cells.get(name))}
    return sorted(found)


def by_user(items: list[Any]) -> list[list[Any]]:
    """Early versions of doccano put all annotators' spans in one list, each with its `user`."""
    users = [str(_field(item, "user")) if _field(item, "start_offset") is not None else "" for item in items]
    return [[i for i, own in zip(items, users, strict=True) if own == user] for user in {*users}] or [[]]


def usual_counting(rows: Sequence[Cells]) -> Counting | None:
    """Prodigy counts as Python does. So do spaCy's pairs, which have nothing but a text and its entities."""
    is_python = any("_input_hash" in cells or cells.keys() == {"text", "entities"} for cells in rows)
    return "code-points" if is_python else None


def is_doccano(cells: Cells) -> bool:
    return SUGGESTION in cells or (
        {"id", "Comments"} <= cells.keys() and bool({"label", "entities"} & {*cells})
    )


def _are_regions(cell: Any) -> bool:
    is_possible = not isinstance(cell, str) or "labels" in cell
    return is_possible and any(isinstance(i, dict) and {"start", "labels"} <= set(i) for i in items_of(cell))


def _field(item: Any, name: str) -> Any:
    return item.get(name) if isinstance(item, dict) else None
