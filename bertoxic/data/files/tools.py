"""What the exports of Label Studio, doccano and Prodigy say about a row, besides its text and spans."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from bertoxic.core.spans import Counting
from bertoxic.data.files.cells import as_list, cell_of, is_blank, items_of
from bertoxic.data.files.layout import Layout
from bertoxic.data.files.nesting import Votes, follow
from bertoxic.data.files.opening import FileFault

Cells = dict[str, Any]
# Label Studio's name for them, and the one before version 1.0.
_ANNOTATIONS = ("annotations", "completions")


def lift_task_data(cells: Cells) -> Cells:
    """Label Studio keeps the user's own columns under `data`. They never replace its annotations."""
    data = cells.get("data")
    if isinstance(data, str) and data.startswith("{") and any(name in cells for name in _ANNOTATIONS):
        data = next(iter(items_of(data)), None)
    if not isinstance(data, dict):
        return cells
    own = {name: value for name, value in cells.items() if name != "data"}
    return own | data | {name: own[name] for name in _ANNOTATIONS if name in own}


def lift_choices(cells: Cells) -> Cells:
    """What Label Studio's annotators chose for the whole post, as a column for each question."""
    chosen: dict[str, list[Any]] = {}
    for name in _ANNOTATIONS:
        for annotation in _counted(items_of(cells[name])) if is_task(cells, name) else ():
            for result in items_of(annotation.get("result")):
                value = result.get("value") if isinstance(result, dict) else None
                if isinstance(value, dict) and "choices" in value and "start" not in value:
                    choices = value["choices"] if isinstance(value["choices"], list) else [value["choices"]]
                    chosen.setdefault(str(result.get("from_name")), []).extend(choices)
    columns = {name: Votes(each) for name, each in chosen.items() if name not in _ANNOTATIONS}
    return cells | columns if columns else cells


def spans_column(rows: Sequence[Cells], layout: Layout, has_labels: bool) -> str | None:
    """The column of the tool's own annotations, where imported columns stand beside it."""
    if layout.spans_column:
        return None
    for name in _ANNOTATIONS:
        if any(is_task(cells, name) for cells in rows):
            return name
    if any("annotation_id" in cells for cells in rows):
        # JSON-MIN and CSV call the column whatever the labelling interface called its labels.
        regions = [(name, cells) for cells in rows for name, cell in cells.items() if _are_regions(cell)]
        found = sorted({name for name, _ in regions})
        if len(found) > 1:
            # Several annotators' columns, and what was made of them, stand side by side in published sets.
            for usual in layout.columns("spans", [name for name in rows[0] if name not in found]):
                if any(_agree(regions, name, usual) for name in found):
                    return None
            raise FileFault(
                f"has spans in both '{found[0]}' and '{found[1]}'. Choose one with --spans-column."
            )
        if not (found or has_labels) and "lead_time" in rows[0] and not any("label" in row for row in rows):
            raise FileFault(
                "is an export of Label Studio in which no annotator has marked a span. "
                "If another column holds the spans, name it with --spans-column."
            )
        return found[0] if found else None
    if any(is_doccano(cells) for cells in rows):
        return next(
            (name for name in ("label", "entities") if any(items_of(c.get(name)) for c in rows)), None
        )
    return None


def is_task(cells: Cells, name: str) -> bool:
    """Whether the column holds a Label Studio task's annotations, or would if it had any."""
    if name not in cells:
        return False
    if items := items_of(cells[name]):
        return all(isinstance(item, dict) and ("result" in item or "was_cancelled" in item) for item in items)
    return name in _ANNOTATIONS and isinstance(cells.get("data"), dict)


def annotations_of_task(items: list[Any]) -> list[list[Any]]:
    """The regions of each annotator."""
    return [
        # Other results are choices, ratings and relations.
        [
            result
            for result in as_list(each.get("result"))
            if not isinstance(result, dict) or result.get("type", "labels") == "labels"
        ]
        for each in _counted(items)
    ]


def _counted(annotations: list[Any]) -> list[Any]:
    """Where there is a ground truth, only it counts."""
    finished = [each for each in annotations if not (each.get("was_cancelled") or each.get("skipped"))]
    return [each for each in finished if each.get("ground_truth")] or finished


def annotations_in_list(items: list[Any]) -> list[list[Any]]:
    """Early versions of doccano put all annotators' spans in one list, each with its `user`."""
    if not items or not all(
        isinstance(each, dict) and {"user", "start_offset"} <= set(each) for each in items
    ):
        return [items]
    by_user: dict[str, list[Any]] = {}
    for item in items:
        by_user.setdefault(str(item["user"]), []).append(item)
    return list(by_user.values())


def annotator_of(cells: Cells, layout: Layout) -> Any:
    """Prodigy named only the session before it named the annotator."""
    annotator = cell_of("annotator", cells, layout)
    return cells.get("_session_id") if is_blank(annotator) else annotator


def usual_counting(rows: Iterable[Cells]) -> Counting | None:
    """Prodigy counts as Python does. So do spaCy's pairs, which have nothing but a text and its entities."""
    is_python = any("_input_hash" in cells or cells.keys() == {"text", "entities"} for cells in rows)
    return "code-points" if is_python else None


def is_doccano(cells: Cells) -> bool:
    return "id" in cells and "Comments" in cells and ("label" in cells or "entities" in cells)


def _are_regions(cell: Any) -> bool:
    is_possible = not isinstance(cell, str) or "labels" in cell
    return is_possible and any(isinstance(i, dict) and {"start", "labels"} <= set(i) for i in items_of(cell))


def _agree(regions: list[tuple[str, Cells]], name: str, other: str) -> bool:
    """Whether nearly each row's first region in one column starts at an offset that the other lists."""
    rows = [cells for column, cells in regions if column == name]
    starts = (str(follow(items_of(cells[name]), "0.start")) for cells in rows)
    listed = (re.findall(r"\d+", str(cells.get(other))) for cells in rows)
    return sum(map(list.__contains__, listed, starts)) >= 0.98 * len(rows)
