"""The rows of a file in any format, read as a stream. A new format is a file here and a line in the table."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

from bertoxic.data.files.formats.archives import archive_rows
from bertoxic.data.files.formats.conll import conll_rows
from bertoxic.data.files.formats.json_files import json_lines_rows, json_rows
from bertoxic.data.files.formats.parquet import parquet_rows
from bertoxic.data.files.formats.plain_text import text_rows
from bertoxic.data.files.formats.tables import table_rows
from bertoxic.data.files.formats.workbooks import workbook_rows
from bertoxic.data.files.layout import Layout
from bertoxic.data.files.opening import FileFault, Row, lines, open_bytes
from bertoxic.recipe.data_settings import FileFormat

_FORMATS: dict[FileFormat, tuple[Callable[[Any, Layout], Iterator[Row]], tuple[str, ...]]] = {
    "csv": (partial(table_rows, usual_delimiter=","), (".csv",)),
    "tsv": (table_rows, (".tsv", ".tab")),
    "jsonl": (json_lines_rows, (".jsonl", ".ndjson", ".manifest")),
    "json": (json_rows, (".json",)),
    "parquet": (parquet_rows, (".parquet", ".pq")),
    "excel": (workbook_rows, (".xlsx", ".xlsm", ".xls", ".ods")),
    "conll": (conll_rows, (".conll", ".bio", ".iob", ".iob2")),
    "text": (text_rows, (".txt", ".text", ".log", "")),
}
# These readers take decoded lines, and the others the open file.
_BY_LINE = ("csv", "tsv", "jsonl", "conll")


def read_rows(path: str | Path, layout: Layout) -> Iterator[Row]:
    def read(name: str | Path, file: IO[bytes], layout: Layout) -> Iterator[Row]:
        chosen = layout.format or _format_of(name)
        if chosen == "zip":
            raise FileFault("holds another archive. Unpack it, and name the file inside.")
        if chosen in ("parquet", "excel") and not file.seekable():
            raise FileFault(f"{chosen.title()} cannot be streamed. Give the file's path.")
        return _FORMATS[chosen][0](lines(file, layout.encoding) if chosen in _BY_LINE else file, layout)

    with open_bytes(path) as file:
        if layout.format == "zip" or Path(path).suffix.lower() == ".zip":
            inner = replace(layout, format=None) if layout.format == "zip" else layout
            yield from archive_rows(file, partial(read, layout=inner))
        else:
            yield from read(path, file, layout)


def _format_of(name: str | Path) -> FileFormat:
    suffix = Path(name).suffix.lower()
    for found, (_, suffixes) in _FORMATS.items():
        if suffix in suffixes:
            return found
    usual = ", ".join(suffixes[0] for _, suffixes in _FORMATS.values())
    raise FileFault(
        f"'{suffix}' files cannot be read. Save it as one of {usual}, or name its format with --input-format "
        "(in a space, {path: FILE, format: FORMAT})."
    )
