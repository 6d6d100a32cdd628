"""Results go to standard output; progress and notices go to standard error."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Annotated, Any

import typer
from rich.cells import cell_len, set_cell_size
from rich.console import Console

from bertoxic.metrics.post_scores import Precision
from bertoxic.metrics.rates import Rate, in_percent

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


def say_table(rows: Sequence[Mapping[str, str]], shortened: str | None = None) -> None:
    """Without the columns that no row fills. Never folded, which would break a name that is to be copied.

    The column `shortened` is cut off as far as it takes to fit the terminal.
    """
    names = [name for name in rows[0] if any(row[name] for row in rows)]
    columns = [[printable(cell) for cell in (name, *(row[name] or "-" for row in rows))] for name in names]
    widths = [max(map(cell_len, column)) for column in columns]
    if shortened in names:
        at, excess = names.index(shortened), sum(widths) + 2 * (len(names) - 1) - results.width
        widths[at] = min(widths[at], max(12, widths[at] - excess))
        columns[at] = [one_line(cell, widths[at]) for cell in columns[at]]
    for cells in zip(*columns, strict=True):
        say("  ".join(map(set_cell_size, cells, widths)).rstrip())


def share_cell(figure: Rate | Precision | None) -> str:
    """With its 95% interval."""
    return f"{figure.share:.1%} ({in_percent(figure.interval)})" if figure else ""


def rate_json(rate: Rate) -> dict[str, Any]:
    return {"share": rate.share, "interval": list(rate.interval), **asdict(rate)}


def print_json(value: Any) -> None:
    """Dataclasses may stand anywhere in the value."""

    def as_dict(each: Any) -> dict[str, Any]:
        return rate_json(each) if isinstance(each, Rate) else asdict(each)

    print(json.dumps(value, indent=2, default=as_dict))
