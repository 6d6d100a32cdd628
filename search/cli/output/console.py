"""Results go to standard output; progress and notices go to standard error."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import typer
from rich.cells import cell_len, set_cell_size
from rich.console import Console

# Markup is off, since names and messages hold users' text.
results = Console(markup=False, emoji=False, highlight=False)
messages = Console(stderr=True, markup=False, emoji=False, highlight=False)

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]

# C0 and C1 controls but for tab and line feed, direction overrides, and lone surrogates.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with everything that could steer a terminal written as an escape."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def notice(message: str) -> None:
    messages.print(printable(message), soft_wrap=True)


def say(line: str = "") -> None:
    results.print(printable(line), soft_wrap=True)


def one_line(text: str, longest: int) -> str:
    line = printable(" ".join(text.split()))
    return line if len(line) <= longest else f"{line[: longest - 3]}..."


def say_table(rows: Sequence[Mapping[str, str]]) -> None:
    """Without the columns that no row fills. Never folded, which would break a name that is to be copied."""
    names = [name for name in rows[0] if any(row[name] for row in rows)]
    columns = [[printable(cell) for cell in (name, *(row[name] or "-" for row in rows))] for name in names]
    widths = [max(map(cell_len, column)) for column in columns]
    for cells in zip(*columns, strict=True):
        say("  ".join(map(set_cell_size, cells, widths)).rstrip())


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))
