"""JSON Lines and JSON, one record at a time."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from bertoxic.data.files import MAX_ROW_CHARACTERS, FileFault, Row, excerpt, lines
from bertoxic.data.layout import Layout

_BLOCK = 1 << 16
_NOT_SPACE = re.compile(r"\S")
# A comment that reads 1.50 stays as written. NaN is how pandas writes a missing value.
_DECODER = json.JSONDecoder(parse_float=str, parse_constant=lambda _: None, strict=False)


def json_lines_rows(file: TextIO, layout: Layout) -> Iterator[Row]:
    for number, line in enumerate(lines(file), 1):
        # Files joined with `cat` have a byte-order mark wherever one of them began.
        if record := line.lstrip("\ufeff").strip():
            if number == 1 and record.startswith("["):
                yield from json_rows(file, layout, already_read=line)
                return
            try:
                value = _DECODER.decode(record)
            except (ValueError, RecursionError) as error:
                advice = "JSON Lines has one whole object a line; a file of indented JSON is named .json."
                raise _invalid(error, f"row {number}", advice) from None
            yield _row(value, f"row {number}", layout)


def json_rows(file: TextIO, layout: Layout, already_read: str = "") -> Iterator[Row]:
    """The records of a list, of a list inside one object, or of objects that follow each other."""
    for number, record in enumerate(_Stream(file, already_read).records(layout), 1):
        yield _row(record, f"row {number}", layout)


def _unwrap(value: Any, layout: Layout) -> list[Any]:
    """The records in a wrapper such as {"comments": [...]}, or else the value itself."""
    if not isinstance(value, dict) or layout.columns("spans", value):
        return [value]
    texts = [name for name in layout.columns("text", value) if not isinstance(value[name], list)]
    lists = [item for item in value.values() if isinstance(item, list) and item]
    if texts:
        # {"message": "ok", "items": [{"text": ...}]} wraps records; {"text": ..., "tokens": [...]} is one.
        is_named_outright = texts[0].strip().lower() == layout.wanted("text")[0].lower()
        tables = [items for items in lists if isinstance(items[0], dict) and layout.columns("text", items[0])]
        lists = [] if is_named_outright else tables
    return lists[0] if len(lists) == 1 else [value]


def _row(value: Any, place: str, layout: Layout) -> Row:
    if isinstance(value, str):
        return Row(place, {layout.wanted("text")[0]: value})
    if not isinstance(value, dict):
        raise FileFault(f'holds {excerpt(value)}, not an object such as {{"text": "..."}}.', place)
    return Row(place, value)


def _invalid(error: Exception, place: str, advice: str) -> FileFault:
    cause = error.msg if isinstance(error, json.JSONDecodeError) else "too deep or too large"
    return FileFault(f"is not valid JSON ({cause}). {advice}", place)


class _Stream:
    """Decodes a top-level list item by item, where `json.load` would hold all of it in memory."""

    def __init__(self, file: TextIO, already_read: str) -> None:
        self._file, self._buffer, self._position, self._count = file, already_read, 0, 0

    def records(self, layout: Layout) -> Iterator[Any]:
        while self._peek():
            if not self._take("["):
                yield from _unwrap(self._value(), layout)
                continue
            while not self._take("]"):
                yield self._value()
                if not self._take(",") and self._peek() != "]":
                    raise FileFault(
                        "is followed by neither ',' nor ']'. Is the file cut short?", f"row {self._count}"
                    )

    def _value(self) -> Any:
        self._count += 1
        self._peek()
        while True:
            try:
                value, self._position = _DECODER.raw_decode(self._buffer, self._position)
            except (ValueError, RecursionError) as error:
                place = f"row {self._count}"
                if len(self._buffer) - self._position > MAX_ROW_CHARACTERS:
                    advice = f"Or it is over the limit of {MAX_ROW_CHARACTERS:,} characters for one record."
                    raise _invalid(error, place, advice) from None
                if not self._read_more():
                    raise _invalid(error, place, "Correct it, or export the file again.") from None
            else:
                return value

    def _take(self, character: str) -> bool:
        found = self._peek() == character
        self._position += found
        return found

    def _peek(self) -> str:
        """The next character after any white space, or nothing at the end of the file."""
        while not (match := _NOT_SPACE.search(self._buffer, self._position)):
            self._position = len(self._buffer)
            if not self._read_more():
                return ""
        self._position = match.start()
        return match[0]

    def _read_more(self) -> bool:
        unread = self._buffer[self._position :]
        # Doubling keeps the time linear for a long record.
        more = self._file.read(max(_BLOCK, len(unread)))
        self._buffer, self._position = unread + more, 0
        return bool(more)
