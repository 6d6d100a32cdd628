"""Watch a search from outside."""

import time
from contextlib import suppress
from io import BytesIO

import torch

from bertoxic.core.errors import BertoxicError
from search.store.json_files import read_stored
from search.store.runs import Run
from search.store.storage import StorageError


def wait_for(find, what, seconds=300):
    """What `find` returns, once that is something. The limit is generous, for busy machines."""
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.2)
    return found


def stored_run(folder, number):
    """A trial as its driver has stored it, or a blank one."""
    file = folder / "runs" / f"trial-{number:03}.json"

    def read():
        with suppress(BertoxicError):  # On S3, a file that grows while it is read arrives cut off.
            return read_stored(file, Run)

    return wait_for(read, file.uri) if file.exists() else Run(id="", purpose="trial", recipe={}, started=0)


def end_without_starting_over(folder, number):
    """The trial, once it has ended. Until then its checkpoint must never fall back to an earlier step."""
    run = stored_run(folder, number)
    assert not run.ended
    checkpoint, reached = folder / "checkpoints" / run.id / run.reports[0].part, []

    def has_ended():
        with suppress(StorageError, RuntimeError):  # It may be rewritten or removed while it is read.
            reached.append(len(torch.load(BytesIO(checkpoint.read()))["run"]["reports"]))
        return stored_run(folder, number).ended

    wait_for(has_ended, f"the end of {run.id}")
    assert reached == sorted(reached)
    assert 2 <= reached[0] < reached[-1]
    return stored_run(folder, number)
