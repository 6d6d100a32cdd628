"""Keep MLflow up to date from a thread, so that a slow or absent server never holds up training."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue

from bertoxic.core.errors import BertoxicError
from search.store.connection import answers, first_line, shown_uri
from search.store.lease import LeaseError
from search.store.runs import Run
from search.store.search import Search
from search.tracking.mirror import Mirror
from search.tracking.observer import Observer
from search.tracking.outage import RETRY_SECONDS, SERVER_PATIENCE_SECONDS

# A write costs the driver more than a trial does, so changes are gathered. Each round is also a heartbeat.
ROUND_SECONDS = 5
PARTING_PATIENCE_SECONDS = 10
# An absent server is waited for. One that answers, but refuses a write this often, is taken at its word.
REFUSALS = 30
# What waits to be written besides runs, whose ids have no spaces.
_PARENT, _SPACE, _STATUS = "the parent run", "the space file", "the status"


class Tracker:
    def __init__(self, search: Search, observer: Observer) -> None:
        self._search, self._observer, self._mirror = search, observer, Mirror(search)
        self._waiting = dict.fromkeys([_PARENT, _STATUS, _SPACE, *search.runs])
        self._flushes: SimpleQueue[threading.Event] = SimpleQueue()
        self._ending = "FINISHED" if search.record.is_finished else None
        self._is_stopped = self._is_absent = self._has_given_up = False
        self._refusals: Counter[str] = Counter()
        self._problem = "it is too slow."
        threading.Thread(target=self._work, daemon=True).start()

    def on_run(self, run: Run) -> None:
        """Have a run written again, and tell the observer."""
        self._waiting[run.id] = None
        self._observer.on_run(run)

    def flush(self, patience: float) -> None:
        self._flushes.put(written := threading.Event())
        if not written.wait(patience):
            raise BertoxicError(f"MLflow at {shown_uri()} takes no writes: {self._problem}")

    def close(self, status: str, patience: float) -> None:
        """End the parent run with `status`, and the runs in progress as KILLED. Put the winner first."""
        self._ending = status
        self._waiting.update(dict.fromkeys([*reversed(self._search.runs), _PARENT, _STATUS]))
        self.flush(patience)

    def stop(self) -> None:
        self._is_stopped = True

    def mlflow_id(self, run_id: str) -> str | None:
        """Known after a flush, unless MLflow refused the run."""
        logged = self._mirror.logged.get(run_id)
        return logged.id if logged else None

    def _work(self) -> None:
        flush = None
        while not self._is_stopped:
            self._write_waiting()
            if flush and self._waiting:  # What failed is tried again, for as long as it takes.
                continue
            if flush:
                flush.set()
            try:
                flush = self._flushes.get(timeout=ROUND_SECONDS)
            except Empty:
                flush, self._waiting[_PARENT] = None, None

    def _write_waiting(self) -> None:
        for item in list(self._waiting):
            if self._is_stopped:
                return
            del self._waiting[item]
            try:
                self._write(item)
            except Exception as error:
                self._on_error(item, error)
            else:
                self._is_absent = False
                del self._refusals[item]

    def _write(self, item: str) -> None:
        if item == _PARENT:
            self._mirror.write_parent()
        elif item == _SPACE:
            self._mirror.write_space()
        elif item == _STATUS:
            self._mirror.write_parent_status(self._ending or "RUNNING")
        else:
            self._mirror.write_run(self._search.runs[item], bool(self._ending))

    def _on_error(self, item: str, error: Exception) -> None:
        self._problem = first_line(error)
        if answers():
            self._refusals[item] += 1
            # A broken artifact store refuses every run, and waiting for each would take hours.
            if self._refusals[item] > 1 and (self._has_given_up or self._refusals.total() >= REFUSALS):
                self._give_up(item)
                return
        elif not self._is_absent:
            self._is_absent = True
            self._observer.on_notice(
                f"MLflow at {shown_uri()} does not answer. The search goes on, and will catch it up."
            )
        self._waiting[item] = None
        if self._is_absent or not self._has_given_up:
            time.sleep(RETRY_SECONDS)

    def _give_up(self, item: str) -> None:
        del self._refusals[item]
        if not self._has_given_up:
            self._has_given_up = True
            self._observer.on_notice(
                f"MLflow keeps refusing {item}, so its record of this search has gaps: {self._problem}"
            )
        if run := self._search.runs.get(item):
            with suppress(Exception):
                self._mirror.write_status(run, bool(self._ending))


@contextmanager
def tracking(search: Search, observer: Observer) -> Iterator[Tracker]:
    """However the search ends, MLflow is told."""
    tracker = Tracker(search, observer)
    try:
        observer.on_start(search)
        yield tracker
        tracker.close("FINISHED", SERVER_PATIENCE_SECONDS)
    except LeaseError:
        raise  # The runs are the other driver's now.
    except BaseException as error:
        with suppress(BertoxicError):
            tracker.close("FAILED" if isinstance(error, Exception) else "KILLED", PARTING_PATIENCE_SECONDS)
        raise
    finally:
        tracker.stop()
