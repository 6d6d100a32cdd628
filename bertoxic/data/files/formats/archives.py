"""A zip archive of one file, or doccano's export, which has a file for each annotator."""

import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO

from bertoxic.data.files.opening import MAX_UNPACKED_BYTES, FileFault, Row

_IGNORED = re.compile(r"(^|/)(__MACOSX/|\.|(readme|licen[cs]e)(\.\w+)?$)|/$", re.IGNORECASE)
_SPLIT = re.compile(r"(?<![a-z])(train|training|dev|val|valid|validation|test)(?![a-z])", re.IGNORECASE)


@contextmanager
def members(file: IO[bytes]) -> Iterator[tuple[zipfile.ZipFile, list[str]]]:
    """The archive and the names of its files. Nothing is unpacked to the disk."""
    try:
        with zipfile.ZipFile(file) as archive:
            found = [info for info in archive.infolist() if not _IGNORED.search(info.filename)]
            if not found:
                raise FileFault("is an archive without a file to read. Export it again.")
            if any(info.flag_bits & 1 for info in found):
                raise FileFault("is locked with a password. Unpack it, and name the file inside.")
            # zipfile stops at the size that a file states, so the statement cannot be untrue.
            if (size := sum(info.file_size for info in archive.infolist())) > MAX_UNPACKED_BYTES:
                raise FileFault(
                    f"unpacks to {size / 1e6:,.0f} MB, over the limit of {MAX_UNPACKED_BYTES / 1e6:.0f} MB "
                    "for a zip archive or workbook. Unpack the archive, or save the sheet as CSV."
                )
            yield archive, sorted(info.filename for info in found)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise FileFault(f"is not a zip archive that can be read ({error}). Export it again.") from None


def archive_rows(file: IO[bytes], read: Callable[[str, IO[bytes]], Iterator[Row]]) -> Iterator[Row]:
    with members(file) as (archive, names):
        paths = list(map(PurePosixPath, names))
        # One annotator may be called "test", but two such names are the splits of a data set.
        are_splits = sum(bool(_SPLIT.search(path.stem)) for path in paths) > 1
        if len(names) > 1 and (are_splits or {path.suffix for path in paths} != {".jsonl"}):
            raise FileFault(
                f"holds several files ({', '.join(names[:5])}), which are not doccano's. "
                "Unpack it, and name the one to read."
            )
        for name in names:
            try:
                for row in read(name, archive.open(name)):
                    yield row._replace(place=f"{name}, {row.place}", member=name if len(names) > 1 else "")
            except FileFault as fault:
                raise FileFault(fault.cause, f"{name}, {fault.place}" if fault.place else name) from None
