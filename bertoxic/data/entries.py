"""The rows of a labelled file, each with its text and a list from each annotator, not yet interpreted."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

from bertoxic.core.spans import Counting
from bertoxic.data import tools
from bertoxic.data.cells import as_list, cell_of, is_bare, is_blank
from bertoxic.data.files import FileFault, Row
from bertoxic.data.layout import Layout
from bertoxic.data.readers import comment_of
from bertoxic.data.shapes import are_flags_of_annotators
from bertoxic.data.words import join_word_rows, words_of

_BETWEEN_ITEMS = re.compile(r"[\s,]+")


@dataclass
class Entry:
    row: Row
    fault: str | None = None
    position: int = -1
    """Among the comments that `predict` reads from the same file."""
    text: str = ""
    words: list[str] | None = None
    lists: list[list[Any]] = field(default_factory=list)
    """Empty if nobody labelled the row."""
    has_blank_cell: bool = False
    post: Hashable = None
    """Equal for the rows in which several annotators label one post."""


@dataclass
class Entries:
    entries: list[Entry]
    ids: list[str]
    spans_column: str | None
    has_only_words: bool
    is_doccano: bool
    usual_counting: Counting | None


def read_entries(source: Iterable[Row], layout: Layout) -> Entries:
    rows = list(join_word_rows(source, layout))
    raw = [row.cells for row in rows]
    lifted = list(map(tools.lift_task_data, raw))
    names = dict.fromkeys(name for cells in lifted for name in cells)
    own_column = tools.spans_column(raw, layout)
    candidates = [own_column] if own_column else _spans_columns(lifted, names, layout)
    chosen = next(iter(candidates), None)
    is_tasks = any(tools.is_task(cells, chosen or "") for cells in raw)
    has_annotation_ids = "annotation_id" in names and ("lead_time" in names or bool(own_column))
    # Tags may come without brackets, as in "O O B-TOXIC". A lone "1" is more likely the class of a post.
    are_bare = any(_is_bare_list(cells.get(chosen or "")) for cells in lifted)

    entries: list[Entry] = []
    ids: list[str] = []
    turns: Counter[Hashable] = Counter()
    for row, cells in zip(rows, lifted, strict=True):
        entries.append(entry := Entry(row))
        is_unlabelled = tools.is_unlabelled(cells, has_annotation_ids)
        try:
            entry.text, identifier = comment_of(row, layout)
            entry.position = len(ids)
            ids.append(str(identifier).strip())
            if is_unlabelled:
                continue
            # Prodigy and Label Studio leave the key out where nothing is marked.
            found = {name: cells[name] for name in candidates if name in cells}
            cell = cells.get(own_column) if own_column else cell_of("spans", found, layout)
            items = _split(str(cell)) if are_bare and is_bare(cell) else as_list(cell)
            entry.has_blank_cell = bool(found) and is_blank(cell)
            if is_tasks and all(isinstance(item, dict) for item in items):
                entry.lists = tools.annotations_of_task(items)
            else:
                entry.lists = tools.annotations_in_list(items)
            entry.words = words_of(cells, layout) if items else None
        except FileFault as fault:
            entry.fault = None if is_unlabelled and not row.fault else fault.cause
            continue
        annotator = row.member or tools.annotator_of(cells, layout)
        if has_annotation_ids and "id" in cells:
            entry.post = (str(cells["id"]), entry.text)
        elif not is_blank(annotator):
            # A text that one annotator labelled twice is two posts, as in a file without annotators.
            turns[str(annotator), entry.text] += 1
            entry.post = (turns[str(annotator), entry.text], entry.text)
        else:
            entry.post = entry.position

    if are_flags_of_annotators([items for entry in entries for items in entry.lists]):
        for entry in entries:
            entry.lists = [flags for items in entry.lists for flags in items or [[]]]
    has_only_words = layout.columns("text", names) in ([], layout.columns("words", names))
    if chosen is None and any(entry.lists and not entry.fault for entry in entries):
        raise FileFault(layout.explain_missing("spans", names))
    is_doccano = any(row.member or tools.is_doccano(row.cells) for row in rows)
    usual_counting: Counting | None = "utf-16" if is_doccano else tools.usual_counting(raw)
    return Entries(entries, ids, chosen, has_only_words, is_doccano, usual_counting)


def _spans_columns(rows: list[dict[str, Any]], names: Iterable[str], layout: Layout) -> list[str]:
    """The usual columns that hold lists, the best first. A `label` is often the class of the whole post."""
    usual = layout.all_columns("spans", names)
    cells = {name: [row[name] for row in rows if not is_blank(row.get(name))] for name in usual}
    lists = [name for name in usual if any(map(_is_list, cells[name]))]
    lists = lists or [name for name in usual if any(map(_is_bare_list, cells[name]))]
    # The best column counts if it is empty throughout. Joined files may use another name further down.
    first = [name for name in usual[:1] if not cells[name]] or lists[:1] or usual[:1]
    return first + [name for name in lists if name not in first and not all(map(_are_topics, cells[name]))]


def _is_list(cell: Any) -> bool:
    return isinstance(cell, list | dict | str) and not is_bare(cell)


def _are_topics(cell: Any) -> bool:
    return isinstance(cell, list) and all(isinstance(item, str) for item in cell)


def _is_bare_list(cell: Any) -> bool:
    return is_bare(cell) and len(_split(cell)) > 1


def _split(cell: str) -> list[str]:
    return [] if cell.strip() in ("null", "None") else [item for item in _BETWEEN_ITEMS.split(cell) if item]
