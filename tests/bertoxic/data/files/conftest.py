"""The same records in each format that can hold them."""

import csv
import json
import zipfile
from xml.sax.saxutils import escape

import pyarrow
import pyarrow.parquet
import pytest

_RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def _write_workbook(path, sheets):
    """The least that a spreadsheet program opens. Excel writes a carriage return as _x000D_."""

    def cell(value):
        if isinstance(value, int | float):
            return f"<c><v>{value}</v></c>"
        text = escape(value).replace("\r", "_x000D_")
        return f'<c t="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>'

    def relations(kind, targets):
        items = (f'<Relationship Id="{to}" Type="{_RELATIONS}/{kind}" Target="{to}"/>' for to in targets)
        return f"<Relationships>{''.join(items)}</Relationships>"

    files = {name: f"worksheets/sheet{number}.xml" for number, name in enumerate(sheets, 1)}
    listed = "".join(f'<sheet name="{name}" r:id="{file}"/>' for name, file in files.items())
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("_rels/.rels", relations("officeDocument", ["xl/workbook.xml"]))
        book.writestr(
            "xl/workbook.xml", f'<workbook xmlns:r="{_RELATIONS}"><sheets>{listed}</sheets></workbook>'
        )
        book.writestr("xl/_rels/workbook.xml.rels", relations("worksheet", files.values()))
        for name, rows in sheets.items():
            body = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
            book.writestr(f"xl/{files[name]}", f"<worksheet><sheetData>{body}</sheetData></worksheet>")
    return path


def _write(path, records):
    names = list(dict.fromkeys(name for record in records for name in record))
    # As pandas writes a list in one format, and as JSON in the others.
    show = repr if path.suffix == ".tsv" else json.dumps
    table = [names] + [
        [
            "" if cell is None else cell if isinstance(cell, str) else show(cell)
            for cell in map(row.get, names)
        ]
        for row in records
    ]
    lines = "".join(json.dumps(record) + "\n" for record in records)
    if path.suffix == ".parquet":
        try:
            columns = pyarrow.table({name: [row.get(name) for row in records] for name in names})
        except pyarrow.ArrowException:
            columns = pyarrow.table(list(map(list, zip(*table[1:], strict=True))), names=names)
        pyarrow.parquet.write_table(columns, path)
    elif path.suffix == ".xlsx":
        _write_workbook(path, {"Posts": table})
    elif path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("all.jsonl", lines)
    elif path.suffix == ".json":
        path.write_text(json.dumps({"version": 1, "rows": records} if "wrapped" in path.name else records))
    elif path.suffix == ".jsonl":
        path.write_text(lines)
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter="," if path.suffix == ".csv" else "\t").writerows(table)
    return path


@pytest.fixture(
    scope="session",
    params=["a.csv", "a.tsv", "a.jsonl", "a.json", "wrapped.json", "a.parquet", "a.xlsx", "a.zip"],
)
def saved(request, tmp_path_factory):
    """Saves records, and gives the file. A test that uses this runs once for each format."""
    path = tmp_path_factory.mktemp("saved") / request.param
    return lambda records: _write(path, records)


@pytest.fixture
def workbook(tmp_path):
    return lambda sheets: _write_workbook(tmp_path / "book.xlsx", sheets)
