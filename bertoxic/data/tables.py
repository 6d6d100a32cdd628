"""CSV and TSV as people save them. The csv module reads them, since it keeps every cell as text."""

import csv
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple, TextIO

from bertoxic.data.files import MAX_ROW_CHARACTERS, FileFault, Row, lines
from bertoxic.data.layout import USUAL_NAMES, Layout

DELIMITERS = ",;\t|"
LINES_TO_FIND_HEADER = 30
# One column shows no delimiter, and a spreadsheet that uses semicolons leaves its commas unquoted.
_NO_DELIMITER = "\uffff"
_QUOTING = 'Put a cell that holds a delimiter, quote or line break in "quotes", and double the quotes in it.'


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


def table_rows(file: TextIO, layout: Layout, usual_delimiter: str) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    rest = lines(file)
    head = list(islice(rest, LINES_TO_FIND_HEADER))
    if not "".join(head).strip():
        if any(map(str.strip, rest)):
            raise FileFault(
                f"has no header in its first {LINES_TO_FIND_HEADER} lines. Remove the blank ones."
            )
        return
    header = _find_header(head, layout, usual_delimiter)
    names, width = header.names, len(header.names)
    used = [name for role in USUAL_NAMES for name in layout.columns(role, names)]
    if twice := [name for name in used if names.count(name) > 1]:
        raise FileFault(f"has two columns '{twice[0]}'. Remove or rename one.")
    needed = 1 + max(map(names.index, used))

    for place, cells in islice(_records(chain(head[header.line :], rest), header, head), 1, None):
        # In a table of one column, "" is an empty comment and `text` could be one.
        is_empty_row = not "".join(cells).strip() and not (width == 1 and cells == [""])
        if is_empty_row or (width > 1 and cells == names):
            continue
        if len(cells) < needed or any(cells[width:]):
            raise FileFault(f"the header has {width} cells, but this row {len(cells)}. {_QUOTING}", place)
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
    header = next((row for row in headers if sum(map(bool, row.names)) > 1), headers[0])
    if len(header.names) > 1:
        return header
    below = [row for row in rows if row.line > header.line and head[row.line].strip()]
    for delimiter in DELIMITERS:
        widths = [len(row.names) for row in below if row.delimiter == delimiter]
        if len(widths) > 2 and set(widths) != {1} and len(set(widths)) == 1:
            names = next(row.names for row in below if row.delimiter == delimiter)
            raise FileFault(f"{layout.explain_missing('text', names)} If it has one column, name it .txt.")
    return header._replace(delimiter=_NO_DELIMITER)


def _is_padded(head: list[str], delimiter: str) -> bool:
    """Whether a space follows every delimiter, as in `1, hello`, and so is no part of the text."""
    names, *rows = (
        [cell.startswith(" ") for cell in row[1:]] for row in csv.reader(head, delimiter=delimiter)
    )
    return any(names) and all(names) and 2 * sum(map(any, rows)) > sum(map(bool, rows))
