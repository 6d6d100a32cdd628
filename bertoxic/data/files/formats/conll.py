"""CoNLL: a word a line with its tag in the last column, and a blank line after each post."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import IO

from bertoxic.data.files.layout import Layout
from bertoxic.data.files.opening import Row, excerpt, lines

_ENDS_IN_TAG = re.compile(r"[ \t]([OBI01]|[BIESLU]-\S+)\s*$")


def conll_rows(file: IO[bytes], layout: Layout) -> Iterator[Row]:
    return rows_of_lines(lines(file, layout.encoding), layout)


def looks_like(head: list[str]) -> bool:
    words = [line for line in head if not _is_break(line) and not line.startswith("#")]
    # A table of posts and classes also ends in 0 and 1, but has no O.
    return all(map(_ENDS_IN_TAG.search, words)) and any(line.split()[-1] == "O" for line in words)


def rows_of_lines(source: Iterable[str], layout: Layout) -> Iterator[Row]:
    for is_break, group in groupby(enumerate(source, 1), lambda numbered: _is_break(numbered[1])):
        post = [] if is_break else list(group)
        # "# id = 3" is a comment, but "# O" is a word.
        while post and re.match(r"# \S+ |# \S+=", post[0][1]) and not _is_tagged_hash(post[0][1]):
            del post[0]
        if post:
            yield _row(post, layout)


def _is_tagged_hash(line: str) -> bool:
    return "=" not in line and bool(_ENDS_IN_TAG.search(line))


def _is_break(line: str) -> bool:
    return not line.strip() or line.startswith("-DOCSTART-")


def _row(post: list[tuple[int, str]], layout: Layout) -> Row:
    columns = [re.split("\t" if "\t" in line.strip() else " +", line.strip(" \t\r\n")) for _, line in post]
    for (number, line), cells in zip(post, columns, strict=True):
        if len(cells) < 2:
            return Row(f"line {number}", {}, f"{excerpt(line.strip())} should be a word and then its tag.")
    is_numbered = all(len(cells) > 2 and cells[0] == str(index) for index, cells in enumerate(columns, 1))
    words, tags = [cells[is_numbered] for cells in columns], [cells[-1] for cells in columns]
    return Row(
        f"line {post[0][0]}", {layout.text_column or "tokens": words, layout.spans_column or "tags": tags}
    )
