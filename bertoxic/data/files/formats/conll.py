"""CoNLL: a word a line with its tag after it, and a blank line after each post."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice

from bertoxic.data.files.classes import listed
from bertoxic.data.files.layout import Layout, stated_as
from bertoxic.data.files.opening import FileFault, Row, excerpt

_ENDS_IN_TAG = re.compile(r"[ \t]([OBI01]|[BIESLU]-\S+)\s*$")
_WEBANNO = "#FORMAT=WebAnno"
_SAMPLED_POSTS = 200
# The number of each of a post's lines, and its cells.
Lines = list[tuple[int, list[str]]]


def looks_like(head: list[str]) -> bool:
    words = [line for line in head if not _is_break(line) and not line.startswith("#")]
    # A table of posts and classes also ends in 0 and 1, but has no O.
    is_tagged = all(map(_ENDS_IN_TAG.search, words)) and any(line.split()[-1] == "O" for line in words)
    return is_tagged or head[0].startswith(_WEBANNO)


def conll_rows(source: Iterable[str], layout: Layout) -> Iterator[Row]:
    rest = _posts(source)
    head = list(islice(rest, None if layout.needs_spans else _SAMPLED_POSTS))
    # A post of the one word "1" looks numbered, so the longer ones decide. -X- is CoNLL's empty cell.
    longer = [_is_numbered(post) for post in head if len(post) > 1]
    are_numbered = any(longer) or not (longer or any("-X-" in post[0][1] for post in head))
    tags = _tag_columns([cells for post in head for _, cells in post], are_numbered, layout)
    width = max(2, max(tags.values()) + 1)
    for post in chain(head, rest):
        if short := next((line for line in post if len(line[1]) < width), None):
            number, cells = short
            yield Row(f"line {number}", {}, f"{excerpt(' '.join(cells))} should be a word and then its tag.")
            continue
        columns = {layout.text_column or "tokens": int(are_numbered and _is_numbered(post))} | tags
        yield Row(f"line {post[0][0]}", {name: [c[at] for _, c in post] for name, at in columns.items()})


def _posts(source: Iterable[str]) -> Iterator[Lines]:
    for is_break, group in groupby(enumerate(source, 1), lambda numbered: _is_break(numbered[1])):
        found = [] if is_break else [(number, line.strip(" \t\r\n")) for number, line in group]
        if found and found[0][1].startswith(_WEBANNO):
            raise FileFault("is WebAnno TSV, which is not read. Export it as CoNLL 2002, and name it .conll.")
        post = [(number, re.split("\t" if "\t" in line else " +", line)) for number, line in found]
        start = next((at for at, (_, line) in enumerate(found) if not line.startswith("#")), len(found))
        # "# id = 3" is a comment, but "# O" and "#fools B" are words, unless the words are numbered.
        comments = 0
        for (_, line), (_, cells) in zip(found[:start], post, strict=False):
            is_word = len(cells) in [len(own) for _, own in post[start:][:1] or post[-1:]]
            is_word &= not (post[start:] and _is_numbered(post[start:])) and "=" not in line
            if is_word and (_ENDS_IN_TAG.search(line) or not re.match(r"#\s\S+\s", line)):
                break
            comments += 1
        if post[comments:]:
            yield post[comments:]


def _is_break(line: str) -> bool:
    return not line.strip() or line.startswith("-DOCSTART-")


def _is_numbered(post: Lines) -> bool:
    return all(len(cells) > 2 and cells[0] == str(index) for index, (_, cells) in enumerate(post, 1))


def _tag_columns(rows: list[list[str]], are_numbered: bool, layout: Layout) -> dict[str, int]:
    """The last, unless another holds tags too. Then the user gives its number."""
    names = layout.wanted("spans") if layout.spans_column else ("tags",)
    if all(map(str.isdecimal, names)):
        return {name: int(name) - 1 for name in names}
    width = max(map(len, rows), default=0)
    columns = {at: Counter(c[at] for c in rows if len(c) == width) for at in range(1 + are_numbered, width)}
    tags = [
        at for at, found in columns.items() if "O" in found or set(found) == {"0", "1"} or at == width - 1
    ]
    if len(tags) > 1 and layout.needs_spans:
        shown = "; ".join(f"column {at + 1} has {listed(columns[at])}" for at in tags)
        option = stated_as("spans_column", str(tags[0] + 1))
        raise FileFault(f"has several columns of tags: {shown}. Choose one, as with {option}.")
    return {names[0]: -1}
