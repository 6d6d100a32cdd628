"""A user's file as comments to predict on. Text is never trimmed or normalised."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from bertoxic.data.files.cells import as_text, column
from bertoxic.data.files.formats import read_rows
from bertoxic.data.files.layout import Layout
from bertoxic.data.files.nesting import unnested
from bertoxic.data.files.opening import FaultyRows, FileFault, Row, is_stream, located
from bertoxic.data.files.tools import lift_task_data
from bertoxic.data.files.words import join_word_rows, words_column, words_of

_USUAL = Layout()


class Comment(NamedTuple):
    text: str
    id: str | int | None = None


def read_comments(path: str | Path, layout: Layout = _USUAL, quiet: bool = False) -> Iterator[Comment]:
    """Stream the texts of a file, or of standard input for "-", with their ids if it has any."""
    return (comment for comment, _ in read_records(path, layout, quiet))


def read_records(
    path: str | Path, layout: Layout = _USUAL, quiet: bool = False
) -> Iterator[tuple[Comment, dict[str, Any]]]:
    """Each comment with all the cells of its row."""
    with located(path):
        faults, rows = FaultyRows(), 0
        for row in post_rows(read_rows(path, layout), layout):
            rows += 1
            try:
                comment = comment_of(row, layout)
            except FileFault as fault:
                faults.add(row.place, fault)
                # A stream may never end, so its first fault cannot wait for the others.
                if is_stream(path) and not layout.skip_faulty_rows:
                    raise faults from None
                continue
            if layout.skip_faulty_rows or not faults.count:
                yield comment, row.cells
        for notice in faults.check(layout.skip_faulty_rows, rows):
            if not quiet:
                logging.getLogger(__name__).warning("%s: %s", path, notice)


def post_rows(rows: Iterable[Row], layout: Layout) -> Iterator[Row]:
    """A row for each post."""
    return join_word_rows(unnested(rows, layout), layout)


def comment_of(row: Row, layout: Layout) -> Comment:
    if row.fault:
        raise FileFault(row.fault)
    cells = lift_task_data(row.cells)
    return Comment(_text(cells, layout), _id(cells, layout))


def _text(cells: dict[str, Any], layout: Layout) -> str:
    name = column("text", cells, layout)
    is_words = name == words_column(cells, layout) if name else not layout.text_column
    if is_words and (words := words_of(cells, layout)) is not None:
        return as_text(" ".join(filter(None, words)))
    if not name:
        raise FileFault(layout.explain_missing("text", cells))
    return as_text(cells[name], name)


def _id(cells: dict[str, Any], layout: Layout) -> str | int | None:
    if not (name := column("id", cells, layout)) and layout.id_column:
        raise FileFault(layout.explain_missing("id", cells))
    value = None if name is None else cells[name]
    return value if isinstance(value, str | int | None) else str(value)
