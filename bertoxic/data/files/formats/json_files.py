"""JSON Lines, one record at a time, and JSON, which is held in memory."""

import json
import re
import sys
from collections.abc import Iterator
from typing import IO, Any

from bertoxic.data.files.cells import bounds_of
from bertoxic.data.files.layout import Layout
from bertoxic.data.files.nesting import MISSING, follow
from bertoxic.data.files.opening import FileFault, Row, excerpt, lines

_VALUE = re.compile(r"[^\s,]")


class FloatText(str):
    """A JSON number with a fraction, as it was written, so that a comment that reads 1.50 stays so."""


# NaN is how pandas writes a missing value.
_DECODER = json.JSONDecoder(parse_float=FloatText, parse_constant=lambda _: None, strict=False)


def json_lines_rows(source: Iterator[str], layout: Layout) -> Iterator[Row]:
    for number, line in enumerate(source, 1):
        # Files joined with `cat` have a byte-order mark wherever one of them began.
        if not (record := line.lstrip("\ufeff").strip()):
            continue
        place = f"row {number}"
        try:
            row = _row(_DECODER.decode(record), place, layout)
        except (ValueError, RecursionError) as error:
            advice = "JSON Lines has one whole object a line; a file of indented JSON is named .json."
            row = Row(place, {}, f"{_invalid(error)} {advice}")
        if number == 1 and row.fault and (record.startswith("[") or record == "{"):
            yield from _rows(line + "".join(source), layout)
            return
        yield row


def json_rows(file: IO[bytes], layout: Layout) -> Iterator[Row]:
    """The records of a list, of a list inside one object, or of objects that follow each other."""
    return _rows("".join(lines(file, layout.encoding, longest=sys.maxsize - 1)), layout)


def _rows(text: str, layout: Layout) -> Iterator[Row]:
    records, end = [], 0
    while start := _VALUE.search(text, end):
        try:
            value, end = _DECODER.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            place = (
                f"line {error.lineno}, column {error.colno}"
                if isinstance(error, json.JSONDecodeError)
                else None
            )
            raise FileFault(f"{_invalid(error)} Correct it, or export the file again.", place) from None
        records += value if isinstance(value, list) else _unwrap(value, layout)
    return (_row(record, f"row {number}", layout) for number, record in enumerate(records, 1))


def _unwrap(value: Any, layout: Layout) -> list[Any]:
    """The records in a wrapper such as {"comments": [...]}, or else the value itself."""
    path = layout.text_column or ""
    if not isinstance(value, dict) or ("." in path and follow(value, path) is not MISSING):
        return [value]
    lists = {name: item for name, item in value.items() if isinstance(item, list) and item}
    tables = [items for items in lists.values() if _is_record(items[0], layout)]
    texts = [name for name in layout.columns("text", value) if not isinstance(value[name], list)]
    has_spans = bool(layout.columns("spans", value))
    if texts:
        # {"message": "ok", "items": [{"text": ...}]} wraps records; {"text": ..., "tokens": [...]} is one.
        is_thread = any(texts[0] in items[0] for items in tables)
        if has_spans or is_thread or texts[0].strip().lower() == layout.wanted("text")[0].lower():
            return [value]
    elif any(isinstance(lists[name][0], str) for name in layout.columns("words", lists)):
        return [value]
    elif not tables and not has_spans:
        tables = list(lists.values())
    return tables[0] if len(tables) == 1 else [value]


def _is_record(value: Any, layout: Layout) -> bool:
    if not isinstance(value, dict):
        return _is_spacy_pair(value)
    return layout.is_header(list(value)) and not bounds_of(value)


def _is_spacy_pair(value: Any) -> bool:
    return isinstance(value, list) and [type(item) for item in value] == [str, dict]


def _row(value: Any, place: str, layout: Layout) -> Row:
    if isinstance(value, str):
        return Row(place, {layout.wanted("text")[0]: value})
    if _is_spacy_pair(value):
        return Row(place, value[1] | {layout.wanted("text")[0]: value[0]})
    if not isinstance(value, dict):
        return Row(place, {}, f'holds {excerpt(value)}, not an object such as {{"text": "..."}}.')
    return Row(place, value)


def _invalid(error: Exception) -> str:
    cause = error.msg if isinstance(error, json.JSONDecodeError) else "too deep or too large"
    return f"is not valid JSON ({cause})."
