"""Hand each stage's runs to workers, and put every piece of news from them into the stored search."""

import math
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from bertoxic.metrics.record import Report
from bertoxic.recipe.schema import Recipe
from search.execution.cluster.placement import Placement
from search.execution.task import Task
from search.policy.clock import Clock
from search.policy.next_runs import NextRun
from search.policy.pruning import Pruning, is_useless_fragment
from search.policy.retention import not_worth_keeping
from search.store.lease import Lease
from search.store.runs import Run
from search.store.search import Search
from search.store.storage import StorageError
from search.store.weights import checkpoint_interval, discard_weights, with_weights

SLOTS_CHECK_SECONDS = 2
# A run whose process or node dies goes on from its checkpoint, this many times.
RESTARTS = 3


class Dispatcher:
    """A run is changed as a copy, which counts once it is stored. So nothing is ahead of the storage."""

    def __init__(
        self,
        search: Search,
        stages: Iterator[NextRun],
        placement: Placement,
        lease: Lease,
        on_change: Callable[[Run], None],
    ) -> None:
        self.search, self._placement, self._lease, self._on_change = search, placement, lease, on_change
        self._stages, self._stage = stages, next(stages, None)
        self._interrupted = [run for run in search.runs.values() if run.state == "running"]
        self._active: set[str] = set()
        self._with_weights = with_weights(search)
        self._slots, self._slots_checked = 1, -math.inf
        self._waits_for_an_end = False
        self._pruning = Pruning(search)
        self._losses: Counter[str] = Counter()
        self._card_errors: dict[str, str] = {}

    @property
    def is_done(self) -> bool:
        return self._stage is None

    def next_task(self) -> Task | None:
        """None while no worker is free, while the next step waits for running ones, and when all is done."""
        if time.monotonic() > self._slots_checked + SLOTS_CHECK_SECONDS:
            self._slots, self._slots_checked = self._placement.slots(), time.monotonic()
        if len(self._active) >= self._slots or self._waits_for_an_end:
            return None
        self._lease.check()
        clock = Clock(self.search, self._lease.started, time.time(), self._slots, self._placement.costs)
        run = self._interrupted.pop(0) if self._interrupted else self._next_run(clock)
        if run is None:
            self._waits_for_an_end = True
            return None
        threads = run.recipe["train.threads"] or self._placement.cpus
        run = run.model_copy(update={"recipe": run.recipe | {"train.threads": threads}})
        self._active.add(run.id)
        self._save(run)
        deadline = clock.deadline(run)
        return Task(
            run.id,
            Recipe.from_keys(run.recipe),
            deadline if math.isfinite(deadline) else None,
            self.search.folder,
            self.search.earlier_folder,
            checkpoint_interval(),
            "cuda" if self._placement.gpus else "cpu",
            self._placement.workers,
            keeps_weights=run.kind != "retraining" or run.may_win,
            voters=tuple(run.voters),
            may_vote=self.search.space.settings.vote > 0 and (run.kind == "trial" or run.may_win),
            # A card encodes posts sooner than the storage hands over their features.
            shares_features=self._placement.spans_nodes and not self._placement.gpus,
        )

    def on_message(self, message: dict[str, Any]) -> bool:
        """Store what a worker says. Returns whether its run has ended."""
        if "storage_error" in message:
            raise StorageError(message["storage_error"])
        if "card_error" in message:
            self._card_errors[message["run"]] = message["card_error"]
            self._losses[message["run"]] -= self._placement.recheck_cards(message["node"])
            self._slots_checked = -math.inf
            return False  # Its worker now ends itself.
        self._lease.check()
        run = self.search.runs[message["run"]].model_copy()
        run.seconds += message.get("seconds", 0)
        if "outcome" in message:
            run.state, run.outcome = "complete", message["outcome"]
            _add_reports(run, *message["outcome"].record.reports)
            self._with_weights.add(run.id)
            if is_useless_fragment(self.search, run):
                run.state, run.outcome, run.cut_short = "pruned", None, True
        elif "error" in message:
            run.state, run.error, run.traceback = "failed", message["error"], message["traceback"]
        elif _add_reports(run, message["report"]) and self._pruning.should_prune(run):
            run.state = "pruned"
        self._save(run) if run.state == "running" else self._end(run)
        return run.state != "running"

    def on_lost_worker(self, run_id: str, story: str) -> None:
        """The run starts again in another process. Only one that loses worker after worker has failed."""
        if run_id not in self._active:
            return
        self._losses[run_id] += 1
        raised = ["memory may be short", *re.findall(r"^[\w.]*Error: .+", story, re.MULTILINE)]
        cause = self._card_errors.pop(run_id, raised[-1])
        if self._losses[run_id] > RESTARTS:
            error = f"its worker died {RESTARTS + 1} times; {cause}"
            self.on_message({"run": run_id, "error": error, "traceback": story})
        else:
            self._active.discard(run_id)
            self._interrupted.append(self.search.runs[run_id])
            self._waits_for_an_end = False

    def _next_run(self, clock: Clock) -> Run | None:
        while self._stage:
            if (run := self._stage(self.search, clock)) or self._active:
                return run
            self._stage = next(self._stages, None)
        return None

    def _end(self, run: Run) -> None:
        run.ended = time.time()
        self._save(run)
        self._pruning.on_end(run)
        self._active.discard(run.id)
        self._waits_for_an_end = False
        (self.search.folder / "checkpoints" / run.id).delete()
        if run.id in self._with_weights:
            unwanted = not_worth_keeping(self.search, self._with_weights)
            discard_weights(self.search, unwanted)
            self._with_weights -= unwanted

    def _save(self, run: Run) -> None:
        self.search.save_run(run)
        self._on_change(run)


def _add_reports(run: Run, *reports: Report) -> bool:
    """Whether any is new. A run that goes on from a checkpoint repeats its earlier reports."""
    known = {(report.part, report.step) for report in run.reports}
    new = [report for report in reports if (report.part, report.step) not in known]
    run.reports = run.reports + new
    return bool(new)
