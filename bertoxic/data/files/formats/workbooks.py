"""Excel and OpenDocument workbooks, through calamine. Formulas are not run: their saved values are read."""

from collections.abc import Iterator
from typing import IO, Any

from bertoxic.data.files.formats.tables import LINES_TO_FIND_HEADER, is_header, named_rows
from bertoxic.data.files.layout import Layout, stated_as
from bertoxic.data.files.opening import FileFault, Row


def workbook_rows(file: IO[bytes], layout: Layout) -> Iterator[Row]:
    sheets = _read_sheets(file, layout)
    headers = {name: line for name, rows in sheets.items() if (line := _header(rows, layout)) is not None}
    if not headers:
        names = next((row for rows in sheets.values() for row in rows if any(row)), [])
        raise FileFault(f"{layout.explain_missing('text', names)} A table needs a header row.")
    # A sheet of notes may have a cell that says "Comment", but it has neither spans nor labels.
    labelled = [
        name
        for name, line in headers.items()
        if layout.columns("spans", sheets[name][line]) or layout.columns("label", sheets[name][line])
    ]
    name, *others = labelled or headers
    if others:
        raise FileFault(
            f"has posts on several sheets ({', '.join([name, *others])}). "
            f"Choose one, as with {stated_as('sheet', repr(name))}."
        )
    rows, line = sheets[name], headers[name]
    # Unlike CSV, a sheet cannot tell an empty comment from an empty row.
    records = (
        (f"row {at}", row if any(row) else [], None) for at, row in enumerate(rows, 1) if at > line + 1
    )
    yield from named_rows(records, rows[line], layout)


def _read_sheets(file: IO[bytes], layout: Layout) -> dict[str, list[list[str]]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(file)
        if layout.sheet and layout.sheet not in book.sheet_names:
            raise FileFault(f"has no sheet '{layout.sheet}'. Choose one of {', '.join(book.sheet_names)}.")
        shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        return {
            name: [list(map(_as_text, row)) for row in book.get_sheet_by_name(name).to_python(False)]
            for name in ([layout.sheet] if layout.sheet else shown)
        }
    except CalamineError as error:
        raise FileFault(f"is not a workbook that can be read ({error}). Save it again as .xlsx.") from None


def _header(rows: list[list[str]], layout: Layout) -> int | None:
    found = [line for line, row in enumerate(rows[:LINES_TO_FIND_HEADER]) if is_header(row, line, layout)]
    # A title such as "Comment" also reads as a header, but of one column only.
    return next((line for line in found if sum(map(bool, rows[line])) > 1), found[0] if found else None)


def _as_text(cell: Any) -> str:
    """As a spreadsheet shows it."""
    if isinstance(cell, bool):
        return str(cell).upper()
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
