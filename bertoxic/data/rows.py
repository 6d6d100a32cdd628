"""The rows of a file in any format, read as a stream."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from bertoxic.data.files import STANDARD_INPUT, FileFault, Row, lines, open_text
from bertoxic.data.json_rows import json_lines_rows, json_rows
from bertoxic.data.layout import FileFormat, Layout
from bertoxic.data.tables import table_rows

_FORMATS: dict[str, FileFormat] = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".txt": "text",
    ".text": "text",
    ".log": "text",
    "": "text",
}
_JSON_OR_HEADER = re.compile(r'\[?\s*\{\s*"|(\w+[,;\t])*text([,;\t]\w+)*$', re.IGNORECASE)


def format_of(path: str | Path, layout: Layout) -> FileFormat:
    suffix = Path(path).suffix.lower()
    if not layout.format and suffix not in _FORMATS:
        raise FileFault(
            f"'{suffix}' files cannot be read. Save it as .csv, .tsv, .jsonl, .json, .parquet or .txt, "
            "or name its format with --input-format."
        )
    return layout.format or _FORMATS[suffix]


def read_rows(path: str | Path, layout: Layout, file_format: FileFormat) -> Iterator[Row]:
    if file_format == "parquet":
        yield from _parquet_rows(path)
        return
    # A stray carriage return inside a line of plain text is part of that post.
    with open_text(path, layout.encoding, newline="\n" if file_format == "text" else "") as file:
        match file_format:
            case "csv" | "tsv":
                yield from table_rows(file, layout, "," if file_format == "csv" else "\t")
            case "jsonl":
                yield from json_lines_rows(file, layout)
            case "json":
                yield from json_rows(file, layout)
            case "text":
                yield from _text_rows(
                    file, layout, may_be_mistaken=path == STANDARD_INPUT and not layout.format
                )


def _text_rows(file: TextIO, layout: Layout, may_be_mistaken: bool) -> Iterator[Row]:
    for number, text in enumerate(_posts_by_line(file), 1):
        if number == 1 and may_be_mistaken and _JSON_OR_HEADER.match(text):
            logging.getLogger(__name__).warning(
                "Reading standard input as one post a line. If it is CSV or JSON, add --input-format."
            )
        yield Row(f"line {number}", {layout.wanted("text")[0]: text})


def _posts_by_line(file: TextIO) -> Iterator[str]:
    for index, line in enumerate(lines(file)):
        text = line.removesuffix("\n").removesuffix("\r")
        ends_lines_with_cr = index == 0 and not line.endswith("\n")
        yield from text.split("\r") if ends_lines_with_cr else [text]


def _parquet_rows(path: str | Path) -> Iterator[Row]:
    import pyarrow
    import pyarrow.parquet

    if path == STANDARD_INPUT:
        raise FileFault("Parquet cannot be streamed. Give the file's path.")
    # Given a path, pyarrow would also open addresses such as s3://.
    with Path(path).open("rb") as file:
        try:
            table = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
            records = (record for batch in table.iter_batches(256) for record in batch.to_pylist())
            for number, record in enumerate(records, 1):
                yield Row(f"row {number}", record)
        except pyarrow.ArrowException as error:
            raise FileFault(f"is not a Parquet file that can be read ({error}). Export it again.") from None
