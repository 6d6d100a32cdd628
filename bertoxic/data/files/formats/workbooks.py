"""Excel and OpenDocument workbooks, through calamine. Formulas are not run: their saved values are read."""

import io
import re
import zipfile
from collections.abc import Iterator
from itertools import accumulate, pairwise, product
from string import ascii_uppercase
from typing import IO, Any

from bertoxic.data.files.formats.archives import members
from bertoxic.data.files.formats.tables import LINES_TO_FIND_HEADER, Header, header_among, named_rows
from bertoxic.data.files.layout import Layout, stated_as
from bertoxic.data.files.opening import FileFault, Row

MAX_CELLS = 20_000_000
_NAMES = [bytes(name) for size in range(4) for name in product(ascii_uppercase.encode(), repeat=size)]
_ADDRESS = re.compile(rb"""(<(?:\w+:)?(?:c|row)\s[^<>]{0,200}?\br=["'])([A-Z]{0,3})(\d{1,7})""")
_EMPTY_ROWS = re.compile(rb'(rows-repeated=")\d{4,}("[^<>]*>(<table:table-cell[^<>]*/>)+</table:table-row>)')


def workbook_rows(file: IO[bytes], layout: Layout) -> Iterator[Row]:
    sheets = _read_sheets(file, layout)
    heads = {name: map(Header, range(LINES_TO_FIND_HEADER), rows) for name, rows in sheets.items()}
    headers = {name: found for name, head in heads.items() if (found := header_among(head, layout))}
    if not headers:
        names = next((row for rows in sheets.values() for row in rows if any(row)), [])
        raise FileFault(f"{layout.explain_missing('text', names)} A table needs a header row.")
    # A sheet of notes may have a cell that says "Comment", but it has neither spans nor labels.
    labelled = [
        n for n, h in headers.items() if layout.holders("spans", h.names) + layout.holders("label", h.names)
    ]
    name, *others = labelled or headers
    if others:
        option = stated_as("sheet", name)
        raise FileFault(
            f"has posts on several sheets ({', '.join([name, *others])}). Choose one, as with {option}."
        )
    rows, line = sheets[name], headers[name].line
    # What stands to the right of the table is no part of it.
    width = max(at for at, cell in enumerate(rows[line], 1) if cell)
    # Unlike CSV, a sheet cannot tell an empty comment from an empty row.
    records = (
        (f"row {at}", row if any(row[:width]) else [], None)
        for at, row in enumerate(rows, 1)
        if at > line + 1
    )
    yield from named_rows(records, rows[line], layout)


def _compacted(file: IO[bytes]) -> IO[bytes]:
    """calamine fills the whole rectangle around a sheet's cells, so one far cell would take gigabytes."""
    if zipfile.is_zipfile(file):
        with members(file) as (archive, _):
            parts = {name: archive.read(name) for name in archive.namelist()}
        if changed := {name: new for name, xml in parts.items() if (new := _without_gaps(xml)) != xml}:
            with zipfile.ZipFile(file := io.BytesIO(), "w") as copy:
                for name, xml in (parts | changed).items():
                    copy.writestr(name, xml)
    file.seek(0)
    return file


def _without_gaps(xml: bytes) -> bytes:
    """A sheet without its far empty columns, and with at most 1,000 empty rows on end."""
    rows, columns = set[int](), set[bytes]()
    for found in _ADDRESS.finditer(xml):
        rows.add(int(found[3]))
        columns.add(found[2])
    steps = (min(row - before, 1000) for before, row in pairwise([0, *sorted(rows)]))
    numbers = dict(zip(sorted(rows), accumulate(steps), strict=True))
    # A cell need not state its address, so the first columns stay where they are.
    far = sorted((name for name in columns if name not in _NAMES[:53]), key=lambda name: (len(name), name))
    letters = dict(zip(_NAMES[:53] + far, _NAMES, strict=False))
    if max(numbers.values(), default=0) * (len(letters) if far else len(columns)) > MAX_CELLS:
        raise FileFault(f"has a sheet that is over the limit of {MAX_CELLS:,} cells. Save it as CSV.")
    if any(old != new for moved in (numbers, letters) for old, new in moved.items()):
        return _ADDRESS.sub(lambda at: b"%b%b%d" % (at[1], letters[at[2]], numbers[int(at[3])]), xml)
    return _EMPTY_ROWS.sub(rb"\g<1>1000\2", xml)


def _read_sheets(file: IO[bytes], layout: Layout) -> dict[str, list[list[str]]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(_compacted(file))
        if layout.sheet and layout.sheet not in book.sheet_names:
            raise FileFault(f"has no sheet '{layout.sheet}'. Choose one of {', '.join(book.sheet_names)}.")
        shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        return {
            name: [list(map(_as_text, row)) for row in book.get_sheet_by_name(name).to_python(False)]
            for name in ([layout.sheet] if layout.sheet else shown)
        }
    except CalamineError as error:
        raise FileFault(f"is not a workbook that can be read ({error}). Save it again as .xlsx.") from None


def _as_text(cell: Any) -> str:
    """As a spreadsheet shows it."""
    if isinstance(cell, bool):
        return str(cell).upper()
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
