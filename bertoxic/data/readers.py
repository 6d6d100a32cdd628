"""A user's file as labelled posts, or as comments to predict on. Text is never trimmed or normalised."""

import json
import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from bertoxic.core.spans import Post
from bertoxic.data.files import MAX_POST_CHARACTERS, FileFault, Row, excerpt, located, too_long
from bertoxic.data.layout import Layout, Role
from bertoxic.data.rows import format_of, read_rows
from bertoxic.data.span_cells import parse_spans

_USUAL = Layout()


class Comment(NamedTuple):
    text: str
    id: str | int | None = None


def read_comments(path: str | Path, layout: Layout = _USUAL) -> Iterator[Comment]:
    """Stream the texts of a file, or of standard input for "-", with their ids if it has any."""
    with located(path, layout.encoding):
        for place, cells in read_rows(path, layout, format_of(path, layout)):
            try:
                cells = _lift_task_data(cells)
                comment = Comment(_text(cells, layout), _id(cells, layout))
            except FileFault as fault:
                raise FileFault(fault.cause, place) from None
            yield comment


def read_posts(path: str | Path, layout: Layout = _USUAL) -> list[Post]:
    """The labelled posts of a file."""
    with located(path, layout.encoding):
        file_format = format_of(path, layout)
        # Plain text has no spans, but .txt is what a spreadsheet calls its tab-separated export.
        return posts_of(read_rows(path, layout, "tsv" if file_format == "text" else file_format), layout)


def posts_of(rows: Iterable[Row], layout: Layout) -> list[Post]:
    posts: list[Post] = []
    names: dict[str, None] = {}
    unlabelled = 0
    for place, cells in rows:
        if _is_unlabelled(cells):
            unlabelled += 1
            continue
        try:
            cells = _lift_task_data(cells)
            text, spans_column = _text(cells, layout), _column("spans", cells, layout)
            # Prodigy and Label Studio leave the key out where nothing is marked.
            posts.append(Post(text, parse_spans(cells[spans_column], text) if spans_column else ()))
        except FileFault as fault:
            raise FileFault(fault.cause, place) from None
        names |= dict.fromkeys(cells)
    if not posts:
        raise FileFault("holds no labelled posts. Give a file with a text and its spans in each row.")
    if not layout.columns("spans", names):
        raise FileFault(layout.explain_missing("spans", names))
    if unlabelled:
        logging.getLogger(__name__).warning(
            "Left out %d of %d rows: they were rejected, skipped or not yet labelled.",
            unlabelled,
            unlabelled + len(posts),
        )
    return posts


def _lift_task_data(cells: dict[str, Any]) -> dict[str, Any]:
    """Label Studio keeps the user's own columns under `data`."""
    if not isinstance(cells.get("data"), dict):
        return cells
    return {name: value for name, value in cells.items() if name != "data"} | cells["data"]


def _is_unlabelled(cells: dict[str, Any]) -> bool:
    """Whether Prodigy or Label Studio says that nobody labelled the row, which does not make it harmless."""
    if cells.get("answer") in ("reject", "ignore"):
        return True
    annotations = cells.get("annotations")
    return (
        isinstance(cells.get("data"), dict)
        and isinstance(annotations, list)
        and all(
            isinstance(annotation, dict) and annotation.get("was_cancelled") for annotation in annotations
        )
    )


def _column(role: Role, cells: dict[str, Any], layout: Layout, required: bool = False) -> str | None:
    columns = layout.columns(role, cells)
    if len(columns) > 1:
        raise FileFault(f"has both '{columns[0]}' and '{columns[1]}'. Choose one with --{role}-column.")
    if required and not columns:
        raise FileFault(layout.explain_missing(role, cells))
    return columns[0] if columns else None


def _text(cells: dict[str, Any], layout: Layout) -> str:
    text = cells[str(_column("text", cells, layout, required=True))]
    if text is None:
        return ""
    if isinstance(text, int | float):
        return json.dumps(text)
    if not isinstance(text, str):
        raise FileFault(
            f"its text is {excerpt(text)}, not a string. Give one record for each post "
            "(in pandas, orient='records'), or name another column with --text-column."
        )
    if len(text) > MAX_POST_CHARACTERS:
        raise too_long()
    return text


def _id(cells: dict[str, Any], layout: Layout) -> str | int | None:
    column = _column("id", cells, layout, required=bool(layout.id_column))
    value = None if column is None else cells[column]
    return value if isinstance(value, str | int | None) else str(value)
