"""Plain text: one post a line."""

import logging
import re
from collections.abc import Iterator
from typing import IO

from bertoxic.data.files.layout import Layout
from bertoxic.data.files.opening import Row, lines

_JSON_OR_HEADER = re.compile(r'\[?\s*\{\s*"|(\w+[,;\t])*text([,;\t]\w+)*$', re.IGNORECASE)


def text_rows(file: IO[bytes], layout: Layout) -> Iterator[Row]:
    is_standard_input = getattr(file, "name", None) == 0
    for number, text in enumerate(_posts_by_line(file, layout), 1):
        if number == 1 and is_standard_input and not layout.format and _JSON_OR_HEADER.match(text):
            logging.getLogger(__name__).warning(
                "Reading standard input as one post a line. If it is CSV or JSON, add --input-format."
            )
        yield Row(f"line {number}", {layout.wanted("text")[0]: text})


def _posts_by_line(file: IO[bytes], layout: Layout) -> Iterator[str]:
    # A stray carriage return inside a line is part of that post.
    for index, line in enumerate(lines(file, layout.encoding, newline="\n")):
        text = line.removesuffix("\n").removesuffix("\r")
        ends_lines_with_cr = index == 0 and not line.endswith("\n")
        yield from text.split("\r") if ends_lines_with_cr else [text]
