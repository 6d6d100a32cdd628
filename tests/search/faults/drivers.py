"""The `bertoxic` command as a process that a test watches, and stops at a chosen moment."""

import os
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from search.store.search import Search
from search.store.storage import Storage
from tests.commands import COMMAND

PATIENCE_SECONDS = 400  # generous, for busy machines
SMALL = {"resources": {"max_concurrent": 1, "cpus_per_trial": 1}, "confirm": {"seeds": 0}}


class Driver:
    def __init__(self, process, log):
        self.process, self._log, self._descendants = process, log, set()

    @property
    def said(self):
        return self._log.read_text()

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (found := condition()):
            assert self.process.poll() is None and time.monotonic() < deadline, self.said
            time.sleep(0.1)
        return found

    def ends_with(self, status):
        self.note_descendants()
        assert self.process.wait(PATIENCE_SECONDS) == status, self.said
        assert "Traceback" not in self.said, self.said
        return self.said

    def ctrl_c(self):
        self.note_descendants()
        os.killpg(self.process.pid, signal.SIGINT)  # A terminal signals the whole group.
        self.ends_with(130)

    def kill_9(self):
        self.note_descendants()
        self.process.kill()
        self.process.wait()

    def is_checking_the_model(self):
        try:
            return any("child_main" in " ".join(child.cmdline()) for child in self.process.children())
        except psutil.NoSuchProcess:
            return False

    def survivors(self):
        """Those of its processes that are still there."""
        return alive(self._descendants)

    def note_descendants(self):
        with suppress(psutil.NoSuchProcess):
            self._descendants.update(self.process.children(recursive=True))


def alive(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


@contextmanager
def driving(*arguments, env=None, prefix=()):
    with tempfile.TemporaryDirectory() as scratch, Path(scratch, "log").open("w") as log:
        process = psutil.Popen(
            [*prefix, *COMMAND, *map(str, arguments)],
            env=os.environ | {"BERTOXIC_CHECKPOINT_SECONDS": "0"} | (env or {}),
            stdout=subprocess.DEVNULL,
            stderr=log,
            start_new_session=True,
            # A shell starts background jobs, such as a test run, with Ctrl-C ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        driver = Driver(process, Path(log.name))
        try:
            yield driver
        finally:
            if process.poll() is None:
                driver.kill_9()
            for survivor in driver.survivors():
                with suppress(psutil.NoSuchProcess):
                    survivor.kill()


def stored(folder):
    return Search.read(Storage(str(folder))) if (folder / "search.json").exists() else None


def under_way(folder, run_id, reports=1):
    """A condition: the run has made that many reports."""

    def condition():
        search = stored(folder)
        return search and run_id in search.runs and len(search.runs[run_id].reports) >= reports

    return condition
