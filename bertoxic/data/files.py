"""Opening a user's file, and naming the place of a fault in it."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from bertoxic.core.errors import BertoxicError

STANDARD_INPUT = "-"
MAX_POST_CHARACTERS = 1_000_000
# Room for the longest post, written in JSON escapes, with each of its offsets.
MAX_ROW_CHARACTERS = 32 * MAX_POST_CHARACTERS


class FileFault(Exception):
    """What is wrong with a file, or with one row of it. `located` adds the file's name."""

    def __init__(self, cause: str, place: str | None = None) -> None:
        super().__init__(cause)
        self.cause, self.place = cause, place


class Row(NamedTuple):
    place: str
    cells: dict[str, Any]


@contextmanager
def located(path: str | Path, encoding: str | None = None) -> Iterator[None]:
    """Turn whatever goes wrong in reading `path` into an error that names it."""
    name = "standard input" if path == STANDARD_INPUT else path
    try:
        yield
    except FileFault as fault:
        place = f", {fault.place}" if fault.place else ""
        raise BertoxicError(f"{name}{place}: {fault.cause}") from None
    except OSError as error:
        raise BertoxicError(f"{name}: cannot be read: {error.strerror or error}. Check the path.") from None
    except UnicodeError:
        raise BertoxicError(
            f"{name}: is not {encoding or 'UTF-8'} text. Name its encoding with --encoding, or with "
            "data.encoding in a space: often cp1252 or utf-16 for a file from Windows."
        ) from None


def open_text(path: str | Path, encoding: str | None, newline: str = "") -> TextIO:
    """The file as text, without a byte-order mark and with its line ends untouched."""
    try:
        codec = codecs.lookup(encoding or "utf-8").name
        codec = "utf-8-sig" if codec == "utf-8" else codec
        if path == STANDARD_INPUT:
            return open(0, encoding=codec, newline=newline, closefd=False)
        return Path(path).open(encoding=codec, newline=newline)
    except LookupError:
        raise FileFault(f"there is no encoding '{encoding}'. Try utf-8, cp1252 or utf-16.") from None


def lines(file: TextIO) -> Iterator[str]:
    """The lines with their ends. Unlike iteration, this never holds an endless line in memory."""
    for number, line in enumerate(iter(lambda: file.readline(MAX_ROW_CHARACTERS + 1), ""), 1):
        if len(line) > MAX_ROW_CHARACTERS:
            raise too_long(f"line {number}")
        yield line


def too_long(place: str | None = None) -> FileFault:
    return FileFault(
        f"is over the limit of {MAX_POST_CHARACTERS:,} characters for a post. Split it into several.", place
    )


def excerpt(value: Any) -> str:
    shown = repr(value)
    return shown if len(shown) <= 60 else f"{shown[:57]}..."
