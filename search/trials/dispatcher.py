"""Hand the agenda's runs to workers, and put every piece of news from them into the stored search."""

import math
import time
from collections.abc import Callable
from typing import Any

from bertoxic.recipe import Recipe
from bertoxic.record import Report
from search.cluster.resources import Placement
from search.state.runs import Run
from search.state.storage import Storage, StorageError
from search.state.weights import checkpoint_interval, discard_weights, with_weights, worth_keeping
from search.trials.agenda import Agenda
from search.trials.trainable import Job

SLOTS_CHECK_SECONDS = 2


class Dispatcher:
    """A run is changed as a copy, which counts once it is stored. So nothing is ahead of the storage."""

    def __init__(
        self,
        agenda: Agenda,
        placement: Placement,
        before_write: Callable[[], None],
        on_change: Callable[[Run], None],
    ) -> None:
        self.agenda, self.placement, self.search = agenda, placement, agenda.search
        self._before_write, self._on_change = before_write, on_change
        self._active: set[str] = set()
        self._with_weights = with_weights(self.search)
        self._slots, self._slots_checked = 1, -math.inf
        self._waits_for_an_end = False

    def next_job(self) -> Job | None:
        """None while no worker is free, while the next step waits for running ones, and when all is done."""
        if time.monotonic() > self._slots_checked + SLOTS_CHECK_SECONDS:
            self._slots, self._slots_checked = self.placement.slots(), time.monotonic()
        if len(self._active) >= self._slots or self._waits_for_an_end:
            return None
        self._before_write()
        run = self.agenda.next_run(self._slots)
        if run is None:
            self._waits_for_an_end = True
            return None
        threads = run.recipe["train.threads"] or self.placement.cpus
        run = run.model_copy(update={"recipe": run.recipe | {"train.threads": threads}})
        self._active.add(run.id)
        self._save(run)
        deadline, earlier = self.agenda.deadline(run, self._slots), self.search.record.earlier_storage
        return Job(
            run.id,
            Recipe.from_keys(run.recipe),
            deadline if math.isfinite(deadline) else None,
            self.search.folder,
            Storage(earlier) if earlier else None,
            checkpoint_interval(),
            "cuda" if self.placement.gpus else "cpu",
            self.placement.workers,
            run.kind == "vote",
        )

    def on_message(self, run_id: str, message: dict[str, Any]) -> None:
        if "storage_error" in message:
            raise StorageError(message["storage_error"])
        self._before_write()
        run = self.search.runs[run_id].model_copy()
        run.seconds += message.get("seconds", 0)
        if "outcome" in message:
            run.state, run.outcome = "complete", message["outcome"]
            _add_reports(run, *message["outcome"].record.reports)
            self._with_weights.add(run.id)
            if self._is_beaten_fragment(run):
                run.state, run.outcome = "pruned", None
        elif "error" in message:
            run.state, run.error, run.traceback = "failed", message["error"], message["traceback"]
        else:
            _add_reports(run, message["report"])
            # Tune marks as done the report at which ASHA stops a trial.
            run.state = "pruned" if message["done"] else "running"
        self._save(run) if run.state == "running" else self._end(run)

    def _is_beaten_fragment(self, run: Run) -> bool:
        """What the clock left of a trial says little of its recipe. It stands only if nothing is better."""
        trials = self.search.of_kind("trial") if run.kind == "trial" and not run.is_whole else []
        return any(other.outcome and other.objective >= run.objective for other in trials)

    def _end(self, run: Run) -> None:
        run.ended = time.time()
        self._save(run)
        self._active.discard(run.id)
        self._waits_for_an_end = False
        self.agenda.on_end(run)
        (self.search.folder / "checkpoints" / run.id).delete()
        if run.id in self._with_weights:
            unwanted = self._with_weights - worth_keeping(self.search)
            discard_weights(self.search, unwanted)
            self._with_weights -= unwanted

    def _save(self, run: Run) -> None:
        self.search.save_run(run)
        self._on_change(run)


def _add_reports(run: Run, *reports: Report) -> None:
    # A run that goes on from a checkpoint repeats its earlier reports.
    known = {(report.part, report.step) for report in run.reports}
    run.reports = run.reports + [report for report in reports if (report.part, report.step) not in known]
