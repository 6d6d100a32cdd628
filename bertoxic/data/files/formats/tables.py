"""CSV and TSV as people save them. The csv module reads them, since it keeps every cell as text."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, count, islice, pairwise
from typing import Any, NamedTuple

from bertoxic.data.files.formats import conll
from bertoxic.data.files.layout import Layout, Role
from bertoxic.data.files.opening import MAX_ROW_CHARACTERS, FileFault, Row

DELIMITERS = ",;\t|"
LINES_TO_FIND_HEADER = 30
# One column shows no delimiter, and a spreadsheet that uses semicolons leaves its commas unquoted.
_NO_DELIMITER = "\uffff"
_QUOTING = 'Put a cell that holds a delimiter, quote or line break in "quotes", and double the quotes in it.'
_NO_QUOTING = "If the file's quotes are plain text, add --no-quoting (in a space, data.quoting: false)."
_READ: tuple[Role, ...] = ("text", "spans", "id")

# A row's place, its cells, and why it cannot be read.
Record = tuple[str, list[str], str | None]


class Header(NamedTuple):
    line: int
    names: list[str]
    delimiter: str = ""


def table_rows(rest: Iterator[str], layout: Layout, usual_delimiter: str = "\t") -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    head = list(islice(rest, LINES_TO_FIND_HEADER))
    if not "".join(head).strip():
        if any(map(str.strip, rest)):
            raise FileFault(f"has no header in its first {LINES_TO_FIND_HEADER} lines. Remove blank ones.")
        return
    if conll.looks_like(head):
        yield from conll.conll_rows(chain(head, rest), layout)
        return
    header = _find_header(head, layout, usual_delimiter)
    padded = _is_padded(head[header.line :], header.delimiter)
    records = _records(chain(head[header.line :], rest), header, padded, layout.quoting)
    yield from named_rows(islice(records, 1, None), header.names, layout)


def named_rows(records: Iterable[Record], names: list[str], layout: Layout) -> Iterator[Row]:
    """The rows under a header, in a file or on a sheet."""
    width = len(names)
    used = [name for role in _READ for name in layout.holders(role, names)] or layout.columns("words", names)
    if twice := [name for name in used if names.count(name) > 1]:
        raise FileFault(f"has two columns '{twice[0]}'. Remove or rename one.")
    needed, follows_gap = 1 + max(map(names.index, used)), False
    # Of several columns with one name, the last keeps it. The others' cells must not be lost.
    last = {name: at for at, name in enumerate(names)}
    keys = [name if last[name] == at else f"{name} (column {at + 1})" for at, name in enumerate(names)]
    for place, cells, fault in records:
        # In a table of one column, "" is an empty comment and `text` could be one.
        is_empty_row = not "".join(cells).strip() and not (width == 1 and cells == [""])
        if not fault and (is_empty_row or (width > 1 and cells == names)):
            follows_gap = True
            continue
        if not fault and (len(cells) < needed or any(cells[width:])):
            fault = f"the header has {width} cells, but this row {len(cells)}. {_QUOTING}"
        yield Row(place, {} if fault else dict(zip(keys, cells, strict=False)), fault, "", follows_gap)
        follows_gap = False


def _records(source: Iterator[str], header: Header, padded: bool, quoting: bool) -> Iterator[Record]:
    """The cells of each row, with its number as a spreadsheet shows it and, if that differs, its line."""
    taken: list[str] = []

    def noted() -> Iterator[str]:
        for line in source:
            taken.append(line)
            yield line

    style: Any = csv.QUOTE_MINIMAL if quoting else csv.QUOTE_NONE
    reader = csv.reader(
        noted(), delimiter=header.delimiter, strict=True, skipinitialspace=padded, quoting=style
    )
    for row in count(header.line + 1):
        line = header.line + reader.line_num + 1
        place = f"row {row}" if row == line else f"row {row} (line {line})"
        taken.clear()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            fault = f"has a quote that is not closed where its cell ends. {_QUOTING} {_NO_QUOTING}"
            # Nobody can say how many rows it has swallowed, so it cannot be skipped as one.
            if len(taken) > 1:
                raise FileFault(fault, place) from None
            yield place, [], fault
            continue
        if len(taken) > 1 and _are_rows(taken, header):
            raise FileFault(
                f"has a quote that makes one cell of {len(taken)} lines, though each looks like a row. "
                f"{_NO_QUOTING} If it is one post, save the file as JSON Lines.",
                place,
            )
        yield place, cells, None


def _are_rows(taken: list[str], header: Header) -> bool:
    """Whether the lines of one record each have a row's tabs, spans, tag or running number."""
    found = [line.rstrip("\r\n") for line in taken if line.strip()]
    split = [line.split(header.delimiter) for line in found]
    if len(found) < 2 or any(len(cells) < max(2, len(header.names)) for cells in split):
        return False
    if header.delimiter == "\t" and all(
        len(cells) == len(header.names) and cells[0].strip() for cells in split
    ):
        return True
    between = re.escape(header.delimiter)
    spans = re.compile(rf'(^|{between})("?\[[\d\s,()\[\]]{{0,2000}}\]"?|O|[BI]-\w+)($|{between})')
    numbers = [int(cells[0]) for cells in split if cells[0].isdecimal() and len(cells[0]) < 19]
    is_numbered = len(numbers) == len(found) and all(b == a + 1 for a, b in pairwise(numbers))
    return is_numbered or all(map(spans.search, found))


def header_among(rows: Iterable[Header], layout: Layout) -> Header | None:
    """The first that names the texts. Further down, `word` is more likely a post, unless tags are named."""
    has_words = (row for row in rows if layout.is_header(row.names))
    found = [
        r
        for r in has_words
        if layout.holders("text", r.names) or not r.line or layout.columns("spans", r.names)
    ]
    # A title such as "Comment" also reads as a header, but of one column only.
    return max(found, key=lambda row: sum(map(bool, row.names)) > 1, default=None)


def _find_header(head: list[str], layout: Layout, usual_delimiter: str) -> Header:
    """The first row that names the text column, under whichever delimiter makes it do so."""
    rows = [
        Header(line, next(csv.reader(head[line:], delimiter=delimiter, skipinitialspace=True)), delimiter)
        for line in range(len(head))
        for delimiter in dict.fromkeys(usual_delimiter + DELIMITERS)
    ]
    if not (header := header_among(rows, layout)):
        first = next(number for number, line in enumerate(head) if line.strip())
        names = max((row.names for row in rows if row.line == first), key=len)
        raise FileFault(f"{layout.explain_missing('text', names)} A table needs a header row.")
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
