"""The rows of a file in any format, read as a stream. A new format is a file here and a line in the table."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from bertoxic.data.files.formats.archives import archive_rows
from bertoxic.data.files.formats.conll import conll_rows
from bertoxic.data.files.formats.json_files import json_lines_rows, json_rows
from bertoxic.data.files.formats.parquet import parquet_rows
from bertoxic.data.files.formats.plain_text import text_rows
from bertoxic.data.files.formats.tables import table_rows
from bertoxic.data.files.formats.workbooks import workbook_rows
from bertoxic.data.files.layout import FileFormat, Layout
from bertoxic.data.files.opening import FileFault, Row, open_bytes


class _Format(NamedTuple):
    suffixes: tuple[str, ...]
    read: Callable[[IO[bytes], Layout], Iterator[Row]]
    streams: bool = True


_FORMATS: dict[FileFormat, _Format] = {
    "csv": _Format((".csv",), partial(table_rows, usual_delimiter=",")),
    "tsv": _Format((".tsv", ".tab"), partial(table_rows, usual_delimiter="\t")),
    "jsonl": _Format((".jsonl", ".ndjson"), json_lines_rows),
    "json": _Format((".json",), json_rows),
    "parquet": _Format((".parquet", ".pq"), parquet_rows, streams=False),
    "excel": _Format((".xlsx", ".xlsm", ".xls", ".ods"), workbook_rows, streams=False),
    "conll": _Format((".conll", ".bio", ".iob", ".iob2"), conll_rows),
    "text": _Format((".txt", ".text", ".log", ""), text_rows),
}


def read_rows(path: str | Path, layout: Layout, needs_spans: bool = False) -> Iterator[Row]:
    def read(name: str | Path, file: IO[bytes], layout: Layout) -> Iterator[Row]:
        chosen = layout.format or _format_of(name)
        if chosen == "zip":
            raise FileFault("holds another archive. Unpack it, and name the file inside.")
        # Plain text has no spans, but .txt is what a spreadsheet calls its tab-separated export.
        found = _FORMATS["tsv" if needs_spans and chosen == "text" else chosen]
        if not found.streams and not file.seekable():
            raise FileFault(f"{chosen.title()} cannot be streamed. Give the file's path.")
        return found.read(file, layout)

    with open_bytes(path) as file:
        if layout.format == "zip":
            yield from archive_rows(file, partial(read, layout=replace(layout, format=None)))
        elif Path(path).suffix.lower() == ".zip":
            yield from archive_rows(file, partial(read, layout=layout))
        else:
            yield from read(path, file, layout)


def _format_of(name: str | Path) -> FileFormat:
    suffix = Path(name).suffix.lower()
    for found, described in _FORMATS.items():
        if suffix in described.suffixes:
            return found
    usual = ", ".join(described.suffixes[0] for described in _FORMATS.values())
    raise FileFault(
        f"'{suffix}' files cannot be read. Save it as one of {usual}, or name its format with --input-format."
    )
