"""What lies inside a row: the fields that dotted paths reach, and replies, which are posts of their own."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from bertoxic.data.files.cells import Votes, bounds_of, parsed
from bertoxic.data.files.layout import Layout, columns_called
from bertoxic.data.files.opening import Row

MISSING: Any = object()
# doccano's "Comments" are its annotators' notes.
_is_named_for_replies = lru_cache(256)(
    re.compile(r"(?i:\w*repl(y|ies)|children|answers|thread|\w+comments)|comments").fullmatch
)
_DEEPEST = 6


def follow(value: Any, path: str) -> Any:
    """What a dotted path leads to. A number picks an item of a list, and a name goes into all of them."""
    value = parsed(value)
    if isinstance(value, list):
        first, _, rest = path.partition(".")
        if not first.isdecimal():
            found = (follow(item, path) for item in value if isinstance(item, dict))
            return Votes(each for each in found if each is not MISSING) or MISSING
        if int(first) < len(value):
            return follow(value[int(first)], rest) if rest else value[int(first)]
    elif isinstance(value, dict):
        steps = path.split(".")
        # A name may hold dots itself.
        for count in range(len(steps), 0, -1):
            for name in columns_called(".".join(steps[:count]), map(str, value))[:1]:
                rest = ".".join(steps[count:])
                return follow(value.get(name), rest) if rest else value.get(name)
    return MISSING


def unnested(rows: Iterable[Row], layout: Layout) -> Iterator[Row]:
    """Each row with a column for each dotted path that the layout names, and after it its replies."""
    stated = (layout.text_column, *layout.wanted("spans"), layout.label_column, layout.id_column)
    paths, text = {name: name for name in stated if name and "." in name}, layout.text_column or ""
    for top in rows:
        waiting = [(top, paths)]
        while waiting:
            row, ways = waiting.pop()
            if (inner := _listed_posts(row, ways, text)) is None:
                found = {name: follow(row.cells, way) for name, way in ways.items()}
                cells = row.cells | {name: cell for name, cell in found.items() if cell is not MISSING}
                yield row._replace(cells=cells) if found else row
                inner = list(_replies(row, ways, layout))
            waiting += reversed(inner)


Inner = tuple[Row, dict[str, str]]


def _listed_posts(row: Row, ways: dict[str, str], text: str) -> list[Inner] | None:
    """Where the path of the texts goes through a list, each of its items is a post."""
    steps = ways.get(text, "").split(".")
    for count in range(1, len(steps)):
        items = parsed(follow(row.cells, prefix := ".".join(steps[:count])))
        if isinstance(items, list) and set(map(type, items)) <= {dict} and not steps[count].isdecimal():
            rest = {name: way.removeprefix(f"{prefix}.") for name, way in ways.items()}
            return [
                (row._replace(place=f"{row.place}, item {number}", cells=item), rest)
                for number, item in enumerate(items, 1)
            ]
    return None


def _replies(row: Row, ways: dict[str, str], layout: Layout) -> Iterator[Inner]:
    """The posts in a list that is named for replies, or whose items have an id and the row's own fields."""
    text = layout.text_column or ""
    for number, (item, is_named) in enumerate(_items(row.cells, False, _DEEPEST), 1):
        cells = {layout.wanted("text")[0]: item} if isinstance(item, str) else item
        # YouTube's replies hold their text less deeply than the comment that they answer.
        steps = ways[text].split(".") if text in ways else []
        tails = (".".join(steps[count:]) for count in range(len(steps)))
        tail = next((tail for tail in tails if follow(cells, tail) is not MISSING), None)
        is_reply = is_named or (layout.columns("id", cells) and _fields(cells) == _fields(row.cells))
        if is_reply and (tail or layout.columns("text", cells)) and not bounds_of(cells):
            reply = row._replace(place=f"{row.place}, reply {number}", cells=cells, is_reply=True)
            yield reply, ways | {text: tail} if tail else ways


def _fields(cells: dict[str, Any]) -> set[str]:
    return {name for name, cell in cells.items() if not isinstance(cell, list | None)}


def _items(cells: dict[str, Any], is_named: bool, depth: int) -> Iterator[tuple[Any, bool]]:
    for name, cell in cells.items():
        named = bool(_is_named_for_replies(str(name)))
        cell = parsed(cell) if named else cell
        if type(cell) is dict and depth:
            yield from _items(cell, is_named or named, depth - 1)
        elif type(cell) is list:
            # A string without a space is more likely a reply's id.
            kept = (i for i in cell if type(i) is dict or (named and type(i) is str and " " in i))
            yield from ((item, is_named or named) for item in kept)
