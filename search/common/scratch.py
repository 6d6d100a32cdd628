"""Temporary folders, and the processes that belong to them, which not even `kill -9` leaves behind.

A folder's owner holds a lock in it, which the system frees when the owner dies. So a folder whose lock can be
had is abandoned. A process belongs to a folder if it has inherited the folder's path in `MARK`.

Run as a script, this file waits for the end of its parent and then sweeps. It imports nothing of the project.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from filelock import FileLock

MARK = "BERTOXIC_SCRATCH"
# For the paths of sockets, which must be short.
SHORT_PLACE = Path("/tmp")
END_SECONDS = 10

_PREFIX, _CONTENT, _LOCK, _HOST = "bertoxic-", "t", "owner.lock", "owner.host"


@contextmanager
def scratch_folder(place: Path | None = None) -> Iterator[Path]:
    """An empty folder. What earlier processes have abandoned beside it is removed first."""
    place = place or temporary_place()
    sweep(place)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=place))
    try:
        with FileLock(folder / _LOCK):
            # Only now may others judge the folder. A shared disk need not show them another host's lock.
            (folder / _HOST).write_text(socket.gethostname())
            (folder / _CONTENT).mkdir()
            try:
                yield folder / _CONTENT
            finally:
                shutil.rmtree(folder / _CONTENT, ignore_errors=True)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def temporary_files_in_scratch() -> Iterator[None]:
    """Meanwhile `tempfile` uses a scratch folder. Not for library calls: the caller's files are not ours."""
    before = tempfile.tempdir
    with scratch_folder() as folder:
        tempfile.tempdir = str(folder)
        try:
            yield
        finally:
            tempfile.tempdir = before


@contextmanager
def owning_processes(folder: Path) -> Iterator[dict[str, str]]:
    """Variables for new processes. These and their children end with this block, or with this process."""
    command = [sys.executable, "-P", __file__, str(folder.parents[1]), str(temporary_place())]
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as watcher:
        try:
            # A process that sets its title, as Ray's do, would otherwise overwrite its variables.
            yield {MARK: str(folder), "SPT_NOENV": "1"}
        finally:
            _end_processes(folder)
            watcher.kill()


def processes_of(folder: Path) -> list[psutil.Process]:
    found = []
    for pid in set(psutil.pids()) - {os.getpid()}:
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.environ().get(MARK) == str(folder):
                found.append(process)
    return found


def temporary_place() -> Path:
    """The system's temporary folder, also while `tempfile` uses a scratch folder."""
    place = Path(tempfile.gettempdir())
    return place.parents[1] if (place.parent / _HOST).exists() else place


def sweep(place: Path) -> None:
    """Remove this user's abandoned folders, and end their processes."""
    for folder in place.glob(f"{_PREFIX}*"):
        # Most are no scratch folders, are in use, or are being removed by another sweep.
        with suppress(OSError):
            if _is_ours(folder):
                with FileLock(folder / _LOCK, blocking=False):
                    _end_processes(folder / _CONTENT)
                    shutil.rmtree(folder / _CONTENT, ignore_errors=True)
                shutil.rmtree(folder, ignore_errors=True)


def _is_ours(folder: Path) -> bool:
    is_users = os.name == "nt" or folder.lstat().st_uid == os.getuid()
    # Without its lock, which a cleaner of old files may have taken, nothing proves that the owner is gone.
    can_tell = is_users and not folder.is_symlink() and (folder / _LOCK).exists()
    return can_tell and (folder / _HOST).read_bytes() == socket.gethostname().encode()


def _end_processes(folder: Path) -> None:
    deadline = time.monotonic() + END_SECONDS
    while (left := processes_of(folder)) and time.monotonic() < deadline:
        for process in left:
            # psutil compares the start time first, so an id that was given out again is safe.
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.05)


if __name__ == "__main__":
    sys.stdin.read()
    time.sleep(0.5)  # A dying process closes its files one by one, and the lock may come after this pipe.
    for argument in sys.argv[1:]:
        sweep(Path(argument))
