"""Plain text: one post a line. But .txt is also what a spreadsheet calls its tab-separated export."""

import io
import logging
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO

from bertoxic.data.files.formats import tables
from bertoxic.data.files.layout import Layout
from bertoxic.data.files.opening import Row, lines

_JSON_OR_HEADER = re.compile(r'\[?\s*\{\s*"|(\w+[,;\t])*text([,;\t]\w+)*$', re.IGNORECASE)


def text_rows(file: IO[bytes], layout: Layout) -> Iterator[Row]:
    if layout.needs_spans:
        yield from tables.table_rows(lines(file, layout.encoding), layout)
        return
    # A stray carriage return inside a line is part of that post.
    rest = lines(file, layout.encoding, newline="\n")
    may_be_table = layout.text_column and not layout.format
    head = list(islice(rest, tables.LINES_TO_FIND_HEADER if may_be_table else 0))
    # A space's text column is about its other files too, so only a header makes this one a table.
    for number, line in enumerate(_split_lines(head)):
        names = [name.strip('"') for name in re.split("\t" if number else "[,;\t|]", line.strip())]
        if layout.holders("text", names) and (len(names) > 1 or not number):
            yield from tables.table_rows(_split_lines(chain(head, rest)), layout)
            return
    for number, text in enumerate(_posts_by_line(chain(head, rest)), 1):
        if number == 1 and not layout.format and (_JSON_OR_HEADER.match(text) or (head and "\t" in text)):
            logging.getLogger(__name__).warning(
                "Reading one post a line. If the input is a table or JSON, add --input-format."
            )
        yield Row(f"line {number}", {layout.wanted("text")[0]: text})


def _split_lines(source: Iterable[str]) -> Iterator[str]:
    return (part for line in source for part in io.StringIO(line, newline=""))


def _posts_by_line(source: Iterable[str]) -> Iterator[str]:
    for index, line in enumerate(source):
        text = line.removesuffix("\n").removesuffix("\r")
        ends_lines_with_cr = index == 0 and not line.endswith("\n")
        yield from text.split("\r") if ends_lines_with_cr else [text]
