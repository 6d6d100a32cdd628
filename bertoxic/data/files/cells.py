"""What one cell holds: a text, or a list as JSON, Python or NumPy writes it. No cell is ever run."""

import ast
import json
import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from bertoxic.data.files import MAX_POST_CHARACTERS
from bertoxic.data.files.layout import Layout, Role, columns_called, shown_paths
from bertoxic.data.files.opening import FileFault, excerpt, too_long

SHAPES = 'Write spans as [[start, end], ...], [{"start": 0, "end": 5}, ...], offsets [0, 1, ...] or words.'
# As in toxic_span_start or startOffset. What counts tokens or time is no offset of a character.
_START = re.compile(
    r"(?i)(?!.*(?:token|word|time|line))(.*)(?:start|begin)((?:[_ ]?(?:offset|char|index|idx|pos))?s?)"
)
_WHOLE_NUMBER = re.compile(r"\s*(-?[0-9]{1,18})(\.0*)?\s*")
_PIECE = re.compile(
    r"""(?P<numpy>,\s*dtype=[^)]{1,20}|(?:array|list|np\.\w{1,12})(?=\()|np\.(?=True|False))"""
    r"""|(?P<value>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|[\w.+-]+)|(?P<other>["'].*|\S)""",
    re.DOTALL,
)


class Votes(list[Any]):
    """A value from each item of a list, as from each of several annotators."""


def column(role: Role, cells: dict[str, Any], layout: Layout) -> str | None:
    columns = layout.columns(role, cells)
    if len(columns) > 1 and role in ("text", "spans", "id"):
        raise FileFault(f"has both '{columns[0]}' and '{columns[1]}'. Choose one with --{role}-column.")
    return columns[0] if columns else None


def as_text(cell: Any, name: str = "text") -> str:
    if cell is None:
        return ""
    if isinstance(cell, int | float):
        return json.dumps(cell)
    if not isinstance(cell, str):
        advice = "Give one record for each post (in pandas, orient='records'), with its text in one piece."
        if isinstance(cell, dict):
            advice = f"Name its field with --text-column (found: {shown_paths({name: cell})}). {advice}"
        raise FileFault(f"its text is {excerpt(cell)}, not a string. {advice}", loses_posts=bool(cell))
    if len(cell) > MAX_POST_CHARACTERS:
        raise too_long()
    return str(cell)


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def is_bare(cell: Any) -> bool:
    """Whether the cell is a string without the brackets of a list."""
    return isinstance(cell, str) and not cell.lstrip().startswith(("[", "(", "{", "array(", '"['))


def as_list(cell: Any) -> list[Any]:
    if isinstance(cell, str):
        cell = _parse(cell.strip()) if cell.strip() else None
    if isinstance(cell, dict):
        return _unfold(cell)
    if not isinstance(cell, list | tuple | set | None):
        raise FileFault(f"{excerpt(cell)} is not a list of spans. {SHAPES}")
    return list(cell or ())


def parsed(cell: Any) -> Any:
    """The list or object that a table's cell spells out, or else the cell."""
    if isinstance(cell, str) and not is_bare(cell):
        with suppress(FileFault):
            return _parse(cell.strip())
    return cell


def items_of(cell: Any) -> list[Any]:
    if not is_bare(cell):
        with suppress(FileFault):
            return as_list(cell)
    return []


def end_of(start: str, names: Iterable[str]) -> str | None:
    """The name of the end that goes with `start`, `begin`, `start_offset`, `startOffset` and the like."""
    found = _START.fullmatch(start.strip())
    return next(iter(columns_called(f"{found[1]}end{found[2]}", names)), None) if found else None


def bounds_of(fields: dict[Any, Any]) -> tuple[Any, Any] | None:
    """The start and end in an object, if it is a span."""
    names = sorted((name for name in fields if isinstance(name, str)), key=len)
    return next(((fields[name], fields[end]) for name in names if (end := end_of(name, names))), None)


def whole_number(value: Any) -> int:
    if (number := as_whole_number(value)) is None:
        raise FileFault(f"{excerpt(value)} is not a character offset. {SHAPES}")
    return number


def as_whole_number(value: Any) -> int | None:
    if type(value) is int:
        return value
    match = _WHOLE_NUMBER.fullmatch(str(value)) if isinstance(value, str | float) else None
    return int(match[1]) if match else None


def _unfold(cell: dict[Any, Any]) -> list[Any]:
    """An object around a list, as spaCy's are, an object of lists as Hugging Face stores, or one item."""
    lists = {name: value for name, value in cell.items() if isinstance(value, list | tuple)}
    if "entities" in lists or len(lists) == len(cell) == 1:
        return list(lists.get("entities", next(iter(lists.values()))))
    starts = [name for name in lists if str(name).lower().startswith(("start", "begin"))]
    if not starts:
        return [cell]
    # Lists of another length, such as labels for the whole post, say nothing about one span.
    lists = {name: value for name, value in lists.items() if len(value) == len(lists[starts[0]])}
    if not any(str(name).lower().startswith("end") for name in lists):
        raise FileFault(f"{excerpt(cell)} does not have an end for each start. {SHAPES}")
    return [dict(zip(lists, values, strict=True)) for values in zip(*lists.values(), strict=True)]


def _parse(cell: str) -> Any:
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        pass
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(_with_commas(cell))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise FileFault(f"the list {excerpt(cell)} cannot be parsed. {SHAPES}") from None
    if isinstance(value, list) and ... in value:
        raise FileFault(
            f"the list {excerpt(cell)} was shortened with '...' when it was saved. "
            "Export the file as JSON Lines or Parquet."
        )
    return value


def _with_commas(cell: str) -> str:
    """NumPy prints [8 9] and array([8, 9]), and Python would read its ['a' 'b'] as ['ab']."""
    found, after_value = [], False
    for piece in _PIECE.finditer(cell):
        if piece["numpy"]:
            continue
        if after_value and (piece["value"] or piece[0] in "[({"):
            found.append(",")
        found.append(piece[0])
        after_value = bool(piece["value"]) or piece[0] in "])}"
    return "".join(found)
