"""Which columns hold a file's spans and its post labels. A `label` may be either, so its cells decide."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from bertoxic.data.files import tools
from bertoxic.data.files.cells import is_bare, is_blank
from bertoxic.data.files.layout import Layout
from bertoxic.data.files.post_labels import labels_in, share_of, shares_in
from bertoxic.data.files.tools import Cells

_BETWEEN_ITEMS = re.compile(r"[\s,]+")
_TAG_OR_NUMBER = re.compile(r"O|[BIESLU]([-_].+)?|-?[\d.]+|(?i:true|false)")
# A class such as "not at all toxic" has no more words than this.
_WORDS_OF_A_CLASS = 4


@dataclass(frozen=True)
class Columns:
    spans: list[str]
    """The best first. Joined files may use another name further down."""
    is_tools_own: bool
    label: str | None
    passed_over: str | None
    """In a file that is read for its post labels alone: a column that may hold spans."""


def choose_columns(raw: Sequence[Cells], rows: Sequence[Cells], layout: Layout, labels: bool) -> Columns:
    """`rows` are the `raw` ones after `tools.lift_task_data`. Without `labels`, only spans are looked for."""
    names = _names(rows)
    label = label_column(rows, layout) if labels else None
    candidates = [name for name in names if name != label]
    if has_labels := bool(label and any(shares_in(row.get(label)) for row in rows)):
        # Beside post labels, `tags` may well be topics.
        usual = layout.all_columns("spans", candidates)
        certain = layout.columns("spans", candidates) if layout.spans_column else ["spans"]
        candidates = [name for name in usual if name in certain or _has_spans(rows, name, layout)]
    own = tools.spans_column(raw, layout, has_labels)
    spans = [own] if own else _spans_columns(rows, candidates, layout)
    is_blank_label = layout.columns("label", spans) and not _cells(rows, spans[0])
    if labels and is_blank_label and not label and "annotation_id" not in names:
        label, spans = spans[0], []
    if label and not spans and layout.label_column and not layout.columns("label", [label]):
        # A misspelt name must not silently become another column.
        label = None
    others = [] if spans else [name for name in names if name not in layout.columns("text", names)]
    doubtful = (name for name in others if _look_like_spans(_cells(rows, name)))
    return Columns(spans, bool(own), label, next(doubtful, None))


def label_column(rows: Sequence[Cells], layout: Layout) -> str | None:
    """The stated one, or else the first usual one that holds a label, or else one that holds a class."""
    names = _names(rows)
    for way in dict.fromkeys([layout, replace(layout, label_column=None)]):
        fitting = [name for name in way.all_columns("label", names) if not _is_of_spans(rows, name, layout)]
        with_labels = [name for name in fitting if any(shares_in(row.get(name)) for row in rows)]
        filled = [name for name in fitting if way.label_column or any(map(labels_in, _cells(rows, name)))]
        if found := with_labels or filled:
            return found[0]
    return None


def is_bare_list(cell: Any) -> bool:
    return is_bare(cell) and len(split_bare(cell)) > 1


def split_bare(cell: str) -> list[str]:
    return [] if cell.strip() in ("null", "None") else [item for item in _BETWEEN_ITEMS.split(cell) if item]


def _spans_columns(rows: Sequence[Cells], names: list[str], layout: Layout) -> list[str]:
    """The usual columns that hold lists, the best first."""
    usual = layout.all_columns("spans", names)
    cells = {name: _cells(rows, name) for name in usual}
    lists = [name for name in usual if any(map(_is_list, cells[name]))]
    lists = lists or [name for name in usual if any(map(is_bare_list, cells[name]))]
    # The best column counts if it is empty throughout.
    first = [name for name in usual[:1] if not cells[name]] or lists[:1] or usual[:1]
    return first + [name for name in lists if name not in first and not all(map(_are_topics, cells[name]))]


def _is_of_spans(rows: Sequence[Cells], name: str, layout: Layout) -> bool:
    """Whether a column that could have either role holds lists."""
    if not any(way.columns("spans", [name]) for way in (layout, Layout())):
        return False
    return any(_is_list(cell) or _are_bare_spans(cell) for cell in _cells(rows, name))


def _has_spans(rows: Sequence[Cells], name: str, layout: Layout) -> bool:
    cells = _cells(rows, name)
    if cells and (layout.harmless_tag or all(cell in ([], "[]") for cell in cells)):
        return True
    return any(_are_spans(cell) if _is_list(cell) else _are_bare_spans(cell) for cell in cells)


def _look_like_spans(cells: list[Any]) -> bool:
    """A text may begin with a bracket too, but most do not."""
    lists = list(filter(_is_list, cells))
    return 2 * len(lists) > len(cells) and any(map(_are_spans, lists))


def _are_spans(cell: Any) -> bool:
    items = tools.items_of(cell)
    # A cell that cannot be parsed is to get its error.
    is_broken = isinstance(cell, str) and not items and any(map(str.isdigit, cell))
    return is_broken or any(not isinstance(item, str) or _TAG_OR_NUMBER.fullmatch(item) for item in items)


def _are_bare_spans(cell: Any) -> bool:
    """As "O B-TOXIC" and "4 5 6" are, and "0,75" and "not toxic" are not."""
    if not is_bare_list(cell) or share_of(cell) is not None or re.fullmatch(r"\s*-?\d+,\d+\s*", cell):
        return False
    items = split_bare(cell)
    return len(items) > _WORDS_OF_A_CLASS or all(map(_TAG_OR_NUMBER.fullmatch, items))


def _names(rows: Sequence[Cells]) -> list[str]:
    return list(dict.fromkeys(name for cells in rows for name in cells))


def _cells(rows: Sequence[Cells], name: str) -> list[Any]:
    return [row[name] for row in rows if not is_blank(row.get(name))]


def _is_list(cell: Any) -> bool:
    return isinstance(cell, list | dict | str) and not is_bare(cell)


def _are_topics(cell: Any) -> bool:
    return isinstance(cell, list) and all(isinstance(item, str) for item in cell)
