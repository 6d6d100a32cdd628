"""Opening a user's file, and naming the place of a fault in it."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

from bertoxic.core.errors import BertoxicError
from bertoxic.data.files import MAX_POST_CHARACTERS

STANDARD_INPUT = "-"
# Room for the longest post, written in JSON escapes, with each of its offsets.
MAX_ROW_CHARACTERS = 32 * MAX_POST_CHARACTERS
MAX_UNPACKED_BYTES = 500_000_000
FAULTS_SHOWN = 10
_LINE_END = re.compile(r"\r\n?|\n")


class FileFault(Exception):
    """What is wrong with a file, or with one row of it. `located` adds the file's name."""

    def __init__(self, cause: str, place: str | None = None, loses_posts: bool = False) -> None:
        """With `loses_posts`, the row is valid but not understood, so skipping it is no advice."""
        super().__init__(cause)
        self.cause, self.place, self.loses_posts = cause, place, loses_posts


class Row(NamedTuple):
    place: str
    cells: dict[str, Any]
    fault: str | None = None
    """Why the row cannot be read, where the rows after it can."""
    member: str = ""
    """Its file, in an archive of several."""
    follows_gap: bool = False
    is_reply: bool = False


class FaultyRows(Exception):
    """The faults of a file's rows, to be reported together."""

    def __init__(self) -> None:
        self.count = 0
        self.first: list[tuple[str, str]] = []
        self.no_skipping = ""
        """Why they should not be skipped."""

    def add(self, place: str, fault: FileFault) -> None:
        self.count += 1
        if fault.loses_posts:
            self.no_skipping = "Leaving them out would lose their posts."
        if len(self.first) < FAULTS_SHOWN:
            self.first.append((place, fault.cause))

    def check(self, skip: bool, rows: int) -> list[str]:
        """Raise, unless there are no faults or they may be skipped. Gives the notice of that."""
        if not self.count:
            return []
        if self.count >= rows:
            self.no_skipping = "No row is valid."
        if not skip or self.count >= rows:
            raise self
        places = ", ".join(place for place, _ in self.first)
        more = " and more" if self.count > FAULTS_SHOWN else ""
        return [f"Left out {self.count:,} of {rows:,} rows as faulty: {places}{more}."]

    def explain(self, name: str | Path) -> str:
        found = [
            f"{name}, {place}: {cause}" for place, cause in self.first[: 3 if self.no_skipping else None]
        ]
        skip = "--skip-faulty-rows (in a space, data.skip_faulty_rows: true)."
        if self.count > 1:
            way_on = self.no_skipping or f"Correct them, or leave them out with {skip}"
            found.append(f"Faulty rows: {self.count:,}. {way_on}")
        elif not self.no_skipping:
            found[0] += f" To leave the row out, give {skip}"
        return "\n".join(found)


@contextmanager
def located(path: str | Path) -> Iterator[None]:
    """Turn whatever goes wrong in reading `path` into an error that names it."""
    name = "standard input" if path == STANDARD_INPUT else path
    try:
        yield
    except FileFault as fault:
        place = f", {fault.place}" if fault.place else ""
        raise BertoxicError(f"{name}{place}: {fault.cause}") from None
    except FaultyRows as faults:
        raise BertoxicError(faults.explain(name)) from None
    except OSError as error:
        raise BertoxicError(f"{name}: cannot be read: {error.strerror or error}. Check the path.") from None


def open_bytes(path: str | Path) -> IO[bytes]:
    return open(0, "rb", closefd=False) if path == STANDARD_INPUT else Path(path).open("rb")


def is_stream(path: str | Path) -> bool:
    return path == STANDARD_INPUT or Path(path).is_fifo() or Path(path).is_char_device()


def lines(
    file: IO[bytes], encoding: str | None, newline: str = "", longest: int = MAX_ROW_CHARACTERS
) -> Iterator[str]:
    """The lines with their ends untouched. Unlike iteration, this never holds an endless line in memory."""
    number = 1
    try:
        codec = codecs.lookup(encoding or "utf-8").name
        with io.TextIOWrapper(file, "utf-8-sig" if codec == "utf-8" else codec, newline=newline) as text:
            while line := text.readline(longest + 1):
                if len(line) > longest:
                    raise too_long(f"line {number}")
                yield line
                number += 1
    except LookupError:
        raise FileFault(f"there is no encoding '{encoding}'. Try utf-8, cp1252 or utf-16.") from None
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            # The decoder reads ahead of the lines that were given out.
            number += len(_LINE_END.findall(error.object[: error.start].decode(error.encoding, "replace")))
        raise FileFault(
            f"is not {encoding or 'UTF-8'} text. Correct that line, or name the file's encoding with "
            "--encoding, or with data.encoding in a space: often cp1252 or utf-16 for a file from Windows.",
            f"line {number}",
        ) from None


def too_long(place: str | None = None) -> FileFault:
    return FileFault(
        f"is over the limit of {MAX_POST_CHARACTERS:,} characters for a post. Split it into several.", place
    )


def excerpt(value: Any) -> str:
    shown = repr(value)
    return shown if len(shown) <= 60 else f"{shown[:57]}..."
