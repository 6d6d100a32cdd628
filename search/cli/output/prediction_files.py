"""Predictions as a Parquet, CSV or JSON Lines file, beside the input's own columns, in flat memory."""

import csv
import json
import math
import pickle
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic_core import to_jsonable_python

from bertoxic.core.errors import BertoxicError
from bertoxic.core.spans import Post
from bertoxic.core.writing import written_whole
from bertoxic.data.files.chunks import CHUNK_POSTS
from bertoxic.data.files.formats.json_files import FloatText
from bertoxic.data.files.readers import Comment
from bertoxic.text.predicting import in_chunks
from search.cli.output.console import notice
from search.execution.batch import Predictions

Cells = dict[str, Any]
Types = dict[str, pa.DataType]
# Is given the comments in chunks, and their number. Its posts have the masked text.
Predict = Callable[[Iterable[list[Comment]], int], Predictions]

_SPAN = pa.struct({"start": pa.int64(), "end": pa.int64(), "text": pa.string(), "score": pa.float64()})
_ADDED = {"spans": pa.list_(_SPAN), "score": pa.float64(), "masked_text": pa.string()}
_FORMULA = re.compile(r"[\t\r]|\s*(?![-+]?[0-9.]+([eE][-+]?[0-9]+)?\Z)[-+=@]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def write_predictions(
    records: Iterable[tuple[Comment, Cells]], predict: Predict, output: Path, source: str | None
) -> None:
    """The file appears whole or not at all, and replaces nothing."""
    if output.suffix.lower() not in _WRITERS:
        raise BertoxicError(f"--output must end in one of {', '.join(_WRITERS)}, which {output} does not.")
    try:
        if output.exists():
            raise BertoxicError(f"{output} already exists. Choose another --output, or remove it.")
        with written_whole(output) as draft, TemporaryDirectory(dir=output.parent, prefix=".") as scratch:
            # A header or a schema needs all the rows before the first is written, and a pipe is read once.
            spool, total = Path(scratch, "rows"), 0
            with spool.open("wb") as file:
                for chunk in in_chunks(records, lambda record: len(record[0].text), CHUNK_POSTS):
                    pickle.dump(tuple(zip(*chunk, strict=True)), file)
                    total += len(chunk)
            types = {name: pa.null() for _, rows in _read(spool) for row in rows for name in row}
            if output.suffix.lower() == ".parquet":
                types = _arrow_types(spool, types, source)
            added = {_free_name(name, types): kind for name, kind in _ADDED.items()}
            with closing(predict((list(comments) for comments, _ in _read(spool)), total)) as predicted:
                rows = _joined(spool, chain.from_iterable(predicted), list(added))
                _WRITERS[output.suffix.lower()](draft, types | added, rows)
    except OSError as error:
        raise BertoxicError(f"Cannot write {output}: {error.strerror}. Choose another --output.") from None


def _read(spool: Path) -> Iterator[tuple[tuple[Comment, ...], tuple[Cells, ...]]]:
    with spool.open("rb") as file:
        while file.peek(1):
            yield pickle.load(file)


def _free_name(wanted: str, taken: Iterable[str]) -> str:
    """Spreadsheets and databases ignore the case of a column's name."""
    name = wanted
    while name in map(str.lower, taken):
        name = f"predicted_{name}"
    if name != wanted:
        notice(f"The input has a column '{wanted}', which is kept. The model's is '{name}'.")
    return name


def _joined(spool: Path, pairs: Iterator[tuple[Comment, Post]], names: list[str]) -> Iterator[list[Cells]]:
    for _, rows in _read(spool):
        # The rows come first, so that no prediction is taken once they have run out.
        for cells, (comment, masked) in zip(rows, pairs, strict=False):
            spans = replace(masked, text=comment.text).to_dict()["spans"]
            cells.update(zip(names, (spans, masked.score, masked.text), strict=True))
        yield list(rows)


def _write_json_lines(path: Path, types: Types, chunks: Iterable[list[Cells]]) -> None:
    with path.open("w", encoding="ascii") as file:
        file.writelines(f"{json.dumps(_for_json(row))}\n" for rows in chunks for row in rows)


def _write_csv(path: Path, types: Types, chunks: Iterable[list[Cells]]) -> None:
    def inert(cell: Any) -> str:
        """A spreadsheet would run a text that begins like a formula."""
        text = _as_text(cell) or ""
        return f"'{text}" if _FORMULA.match(text) else text

    with path.open("w", encoding="utf-8", newline="") as file:
        # A spreadsheet that splits at semicolons or tabs must not find a formula inside a cell either.
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        writer.writerow(map(inert, types))
        writer.writerows([inert(row.get(name)) for name in types] for rows in chunks for row in rows)


def _write_parquet(path: Path, types: Types, chunks: Iterable[list[Cells]]) -> None:
    schema = pa.schema([(_as_text(name), kind) for name, kind in types.items()])
    with pq.ParquetWriter(path, schema) as writer:
        for rows in chunks:
            writer.write(pa.table([_column(rows, name, kind) for name, kind in types.items()], schema=schema))


_WRITERS = {".parquet": _write_parquet, ".csv": _write_csv, ".jsonl": _write_json_lines}


def _arrow_types(spool: Path, names: Iterable[str], source: str | None) -> Types:
    """Those of a Parquet input, or else what the cells show. A column that fits no one type is text."""
    types = dict.fromkeys(names, pa.null())
    for _, rows in _read(spool):
        for name, kind in types.items():
            try:
                both = [pa.schema({"cells": each}) for each in (kind, _column(rows, name, None).type)]
                types[name] = pa.unify_schemas(both, promote_options="permissive").types[0]
            except (pa.ArrowException, OverflowError, UnicodeError):
                types[name] = pa.string()
    if source and Path(source).suffix.lower() in (".parquet", ".pq"):
        types |= {field.name: field.type for field in pq.read_schema(source)}
    for _, rows in _read(spool):
        for name, kind in types.items():
            try:
                pq.write_table(pa.table({"cells": _column(rows, name, kind)}), pa.MockOutputStream())
            except (pa.ArrowException, OverflowError, UnicodeError):
                types[name] = pa.string()
    return types


def _column(rows: Iterable[Cells], name: str, kind: pa.DataType | None) -> pa.Array:
    convert = _as_text if kind == pa.string() else _for_arrow
    return pa.array([convert(row.get(name)) for row in rows], kind)


def _as_text(cell: Any) -> str | None:
    """UTF-8 cannot hold half of an emoji. One character takes its place, so that the offsets hold."""
    value = cell if isinstance(cell, str) else _for_json(cell)
    if value is None:
        return None
    return _SURROGATE.sub(
        "\ufffd", value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    )


def _for_arrow(cell: Any) -> Any:
    return _map_values(cell, lambda value: _as_text(value) if isinstance(value, str) else value)


def _for_json(cell: Any) -> Any:
    def convert(value: Any) -> Any:
        if isinstance(value, float) and not math.isfinite(value):
            return None
        return (
            value if isinstance(value, str) else to_jsonable_python(value, bytes_mode="base64", fallback=str)
        )

    return _map_values(cell, convert)


def _map_values(cell: Any, convert: Callable[[Any], Any]) -> Any:
    if isinstance(cell, dict):
        return {name: _map_values(value, convert) for name, value in cell.items()}
    if isinstance(cell, list):
        return [_map_values(value, convert) for value in cell]
    return convert(float(cell) if isinstance(cell, FloatText) else cell)
