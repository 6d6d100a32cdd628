"""CSV and TSV as people save them. The csv module reads them, since it keeps every cell as text."""

import csv
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple, TextIO

from bertoxic.data.files import MAX_ROW_CHARACTERS, FileFault, Row, lines
from bertoxic.data.layout import USUAL_NAMES, Layout

DELIMITERS = ",;\t|"
LINES_TO_FIND_HEADER = 30
_QUOTING = 'Put a cell that holds a delimiter, quote or line break in "quotes", and double the quotes in it.'


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


def table_rows(file: TextIO, layout: Layout, usual_delimiter: str) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    rest = lines(file)
    head = list(islice(rest, LINES_TO_FIND_HEADER))
    if not any(line.strip() for line in head):
        head += islice(filter(str.strip, rest), 1)
        if not any(line.strip() for line in head):
            return
    header = _find_header(head, layout, usual_delimiter)
    names, width = header.names, len(header.names)
    used = [name for role in USUAL_NAMES for name in layout.columns(role, names)]
    if twice := [name for name in used if names.count(name) > 1]:
        raise FileFault(f"has two columns '{twice[0]}'. Remove or rename one.")
    needed = 1 + max(map(names.index, used))

    for place, cells in islice(_records(chain(head[header.line :], rest), header, head), 1, None):
        # In a table of one column, "" is an empty comment and `text` could be one.
        if not cells or (width > 1 and (cells == names or not "".join(cells).strip())):
            continue
        if len(cells) < needed or any(cells[width:]) or (width == 1 and len(cells) > 1):
            raise FileFault(f"has {len(cells)} cells, but the header has {width}. {_QUOTING}", place)
        yield Row(place, dict(zip(names, cells, strict=False)))


def _records(source: Iterator[str], header: _Header, head: list[str]) -> Iterator[tuple[str, list[str]]]:
    """The cells of each row, with its number as a spreadsheet shows it and, if that differs, its line."""
    padded = _is_padded(head[header.line :], header.delimiter)
    reader = csv.reader(source, delimiter=header.delimiter, strict=True, skipinitialspace=padded)
    row = header.line
    while True:
        row, line = row + 1, header.line + reader.line_num + 1
        place = f"row {row}" if row == line else f"row {row} (line {line})"
        try:
            yield place, next(reader)
        except StopIteration:
            return
        except csv.Error:
            raise FileFault(
                f"has a quote that is not closed where its cell ends. {_QUOTING}", place
            ) from None


def _find_header(head: list[str], layout: Layout, usual_delimiter: str) -> _Header:
    """The first row that names the text column, under whichever delimiter makes it do so."""
    rows = [
        _Header(line, delimiter, next(csv.reader(head[line:], delimiter=delimiter, skipinitialspace=True)))
        for line in range(len(head))
        for delimiter in dict.fromkeys(usual_delimiter + DELIMITERS)
    ]
    headers = [row for row in rows if layout.columns("text", row.names)]
    if not headers:
        first = next(number for number, line in enumerate(head) if line.strip())
        names = max((row.names for row in rows if row.line == first), key=len)
        raise FileFault(f"{layout.explain_missing('text', names)} A table needs a header row.")
    # A title such as "Comment" also reads as a header, but of one column only.
    return next((row for row in headers if sum(map(bool, row.names)) > 1), headers[0])


def _is_padded(head: list[str], delimiter: str) -> bool:
    """Whether a space follows every delimiter, as in `1, hello`, and so is no part of the text."""
    rows = [row for row in csv.reader(head, delimiter=delimiter) if len(row) > 1]
    return len(rows) > 1 and all(row[1].startswith(" ") for row in rows)
