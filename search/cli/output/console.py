"""Results go to standard output; progress and notices go to standard error."""

import json
import re
from typing import Annotated, Any

import typer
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


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))
