"""Write a file or a folder so that it appears whole or not at all, whenever its writer dies."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

# Of what is being written, or was left by a writer that was killed.
DRAFT_SUFFIX = ".draft"


@contextmanager
def written_whole(path: Path, last: str = "") -> Iterator[Path]:
    """A new path to write at. The file or folder made there moves to `path` if the block ends well.

    An empty folder at `path` may be in use, so it is filled and not replaced. The entry `last` arrives last.
    """
    draft = path.with_name(f".{path.name[:40]}.{uuid4().hex[:12]}{DRAFT_SUFFIX}")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield draft
        if draft.is_dir() and path.is_dir():
            for entry in sorted(draft.iterdir(), key=lambda entry: entry.name == last):
                entry.rename(path / entry.name)
        else:
            draft.replace(path)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft, ignore_errors=True)
        else:
            draft.unlink(missing_ok=True)
