"""Hand each stage's runs to workers, and put every piece of news from them into the stored search."""

import math
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from bertoxic.metrics.record import Report
from bertoxic.recipe.schema import Recipe, uses_gpu
from bertoxic.recipe.variants import variant
from search.execution.cluster.placement import Placement
from search.execution.task import Pool, Task
from search.scheduling.next_runs import NextRun
from search.scheduling.pruning import is_useless_fragment
from search.scheduling.retention import not_worth_keeping
from search.scheduling.time_budget import TimeBudget
from search.selection.replay import needs_predictions
from search.store.lease import Lease
from search.store.runs import Run
from search.store.search import Search
from search.store.storage import StorageError
from search.store.weights import checkpoint_interval, discard_weights, with_weights

CLUSTER_CHECK_SECONDS = 2
# A run whose process or node dies goes on from its checkpoint, this many times.
RESTARTS = 3


class Dispatcher:
    """A run is changed as a copy, which counts once it is stored. So nothing is ahead of the storage."""

    def __init__(
        self,
        search: Search,
        stages: Iterator[NextRun],
        should_prune: Callable[[Run], bool],
        placement: Placement,
        lease: Lease,
        on_change: Callable[[Run], None],
        on_notice: Callable[[str], None] = lambda notice: None,
    ) -> None:
        self.search, self._placement, self._lease, self._on_change = search, placement, lease, on_change
        self._stages, self._stage = stages, next(stages, None)
        self._on_notice = on_notice
        # Interrupted runs, and one that waits for its kind of worker.
        self._queue = [run for run in search.runs.values() if run.state == "running"]
        self._active: dict[str, Pool] = {}
        self._with_weights = with_weights(search)
        self._pools: list[Pool] = []
        self._slots, self._checked, self._has_node = 1, -math.inf, True
        self._waits_for_an_end = False
        self._should_prune = should_prune
        self._losses: Counter[str] = Counter()
        self._cuda_errors: dict[str, str] = {}

    @property
    def is_done(self) -> bool:
        return self._stage is None

    def next_task(self) -> Task | None:
        """None while no worker is free, while the next step waits for running ones, and when all is done."""
        if time.monotonic() > self._checked + CLUSTER_CHECK_SECONDS:
            self._check_cluster()
        if self._waits_for_an_end or not (self._free_pool(True) or self._free_pool(False)):
            return None
        self._lease.check()
        placement, started = self._placement, self._lease.started
        budget = TimeBudget(self.search, started, time.time(), self._slots, placement.costs, self._has_room)
        if not self._queue:
            self._queue += filter(None, [self._next_run(budget)])
            self._waits_for_an_end = not self._queue
        recipe = Recipe.from_keys(self._queue[0].recipe) if self._queue else None
        if not recipe or not (pool := self._free_pool(uses_gpu(recipe))):
            return None
        run, threads = self._queue.pop(0), {"train.threads": recipe.train.threads or placement.cpus}
        run = run.model_copy(update={"recipe": run.recipe | threads})
        self._active[run.id] = pool
        self._save(run)
        deadline = budget.deadline(run)
        return Task(
            Recipe.from_keys(run.recipe),
            "cuda" if pool.has_gpu else "cpu",
            pool.workers,
            run.id,
            self.search.folder,
            self.search.earlier_folder,
            checkpoint_interval(),
            deadline if math.isfinite(deadline) else None,
            keeps_weights=run.is_candidate or run.purpose == "vote",
            voters=tuple(run.voters),
            stores_predictions=run.is_candidate and needs_predictions(self.search),
            # A GPU encodes posts sooner than the storage hands over their features.
            shares_features=placement.spans_nodes and not placement.gpus,
            clock_start=started if placement.spans_nodes else None,
        )

    def _check_cluster(self) -> None:
        if not self._has_node:
            self._lease.stop_clock(time.monotonic() - self._checked)
        had_node, self._has_node = self._has_node, self._placement.has_node()
        if had_node and not self._has_node:
            self._on_notice(
                "Waiting for a node that can take a trial. The time budget stands still meanwhile."
            )
        self._pools, self._slots = self._placement.pools(), self._placement.slots()
        self._checked = time.monotonic()

    def _free_pool(self, wants_gpu: bool) -> Pool | None:
        """A run goes to the other kind of worker only if the cluster has none of its own kind."""
        if len(self._active) >= (self._placement.max_concurrent or math.inf):
            return None
        suitable = [pool for pool in self._pools if pool.has_gpu == wants_gpu] or self._pools
        busy = [pool.workers.each for pool in self._active.values()]
        return next((pool for pool in suitable if busy.count(pool.workers.each) < pool.size), None)

    def _has_room(self, family: str) -> bool:
        wants_gpu = variant(self.search.space.families[family].base.model.kind).uses_gpu
        return family in self._placement.families and bool(self._free_pool(wants_gpu))

    def on_message(self, message: dict[str, Any]) -> bool:
        """Store what a worker says. Returns whether its run has ended."""
        if "storage_error" in message:
            raise StorageError(message["storage_error"])
        if "cuda_error" in message:
            self._cuda_errors[message["run"]] = message["cuda_error"]
            self._losses[message["run"]] -= self._placement.recheck_gpus(message["node"])
            self._check_cluster()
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
        elif _add_reports(run, message["report"]) and self._should_prune(run):
            run.state = "pruned"
        self._save(run) if run.state == "running" else self._end(run)
        return run.state != "running"

    def on_lost_worker(self, run_id: str, traceback: str) -> None:
        """The run starts again in another process. Only one that loses worker after worker has failed."""
        if run_id not in self._active:
            return
        self._losses[run_id] += 1
        raised = ["memory may be short", *re.findall(r"^[\w.]*Error: .+", traceback, re.MULTILINE)]
        cause = self._cuda_errors.pop(run_id, raised[-1])
        if self._losses[run_id] > RESTARTS:
            error = f"its worker died {RESTARTS + 1} times; {cause}"
            self.on_message({"run": run_id, "error": error, "traceback": traceback})
        else:
            del self._active[run_id]
            self._queue.append(self.search.runs[run_id])
            self._waits_for_an_end = False

    def _next_run(self, budget: TimeBudget) -> Run | None:
        while self._stage:
            if (run := self._stage(self.search, budget)) or self._active:
                return run
            self._stage = next(self._stages, None)
        return None

    def _end(self, run: Run) -> None:
        run.ended = time.time()
        self._save(run)
        self._active.pop(run.id, None)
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
