"""JSON Lines and JSON, one record at a time."""

import io
import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import IO, Any

from bertoxic.data.files.cells import bounds_of
from bertoxic.data.files.layout import Layout
from bertoxic.data.files.nesting import MISSING, follow
from bertoxic.data.files.opening import MAX_ROW_CHARACTERS, FileFault, Row, excerpt, lines, pieces

_BLOCK = 1 << 16
_BETWEEN = re.compile(r"[\s,]*")


class FloatText(str):
    """A JSON number with a fraction, as it was written, so that a comment that reads 1.50 stays so."""


# NaN is how pandas writes a missing value.
_DECODER = json.JSONDecoder(parse_float=FloatText, parse_constant=lambda _: None, strict=False)


def json_lines_rows(file: IO[bytes], layout: Layout) -> Iterator[Row]:
    return rows_of_lines(lines(file, layout.encoding), layout)


def rows_of_lines(source: Iterator[str], layout: Layout) -> Iterator[Row]:
    for number, line in enumerate(source, 1):
        # Files joined with `cat` have a byte-order mark wherever one of them began.
        if not (record := line.lstrip("\ufeff").strip()):
            continue
        place = f"row {number}"
        try:
            row = _row(_DECODER.decode(record), place, layout)
        except (ValueError, RecursionError) as error:
            advice = "JSON Lines has one whole object a line; a file of indented JSON is named .json."
            row = Row(place, {}, _invalid(error, place, advice).cause)
        if number == 1 and row.fault and (record.startswith("[") or record == "{"):
            yield from _rows(chain([line], source), layout)
            return
        yield row


def json_rows(file: IO[bytes], layout: Layout) -> Iterator[Row]:
    """The records of a list, of a list inside one object, or of objects that follow each other."""
    return _rows(pieces(file, layout.encoding, _BLOCK), layout)


def _rows(source: Iterator[str], layout: Layout) -> Iterator[Row]:
    for number, record in enumerate(_records(source, layout), 1):
        yield _row(record, f"row {number}", layout)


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


def _invalid(error: Exception, place: str, advice: str) -> FileFault:
    cause = error.msg if isinstance(error, json.JSONDecodeError) else "too deep or too large"
    return FileFault(f"is not valid JSON ({cause}). {advice}", place)


def _records(source: Iterator[str], layout: Layout) -> Iterator[Any]:
    """`json.load` would hold all of a list in memory, and ijson refuses NaN and alters broken emoji."""
    text, at, in_list, number = "", 0, False, 1
    while True:
        at = gap.end() if (gap := _BETWEEN.match(text, at)) else at
        if text.startswith("]" if in_list else "[", at):
            at, in_list = at + 1, not in_list
            continue
        try:
            value, at = _DECODER.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            # Doubling keeps the time linear for a long record.
            text, at, more = text[at:], 0, io.StringIO()
            while more.tell() <= max(_BLOCK, len(text)) and more.write(next(source, "")):
                pass
            if not (text or more.tell() or in_list):
                return
            if not more.tell() or len(text) > MAX_ROW_CHARACTERS:
                advice = f"Is the file cut short, or a record over {MAX_ROW_CHARACTERS:,} characters?"
                raise _invalid(error, f"row {number - (not text)}", advice) from None
            text += more.getvalue()
        else:
            number += 1
            yield from [value] if in_list else _unwrap(value, layout)
