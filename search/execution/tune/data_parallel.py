"""One training on several workers, through Ray Train, which looks to its trial like a training on one.

Ray Train's own bridge to Tune never tells the workers that their trial was stopped, and they would keep
their GPUs. So the first worker hands each report to the trial and waits for leave to go on, and a trial
that ends removes its workers' placement group.
"""

import tempfile
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from threading import Thread
from typing import Any

from ray.train import FailureConfig, RunConfig, ScalingConfig
from ray.train.torch import TorchTrainer
from ray.util import get_current_placement_group, remove_placement_group
from ray.util.queue import Empty, Queue

from bertoxic.metrics.record import Report
from bertoxic.training import parallel
from bertoxic.training.parallel import WorkerLostError
from search.execution.task import Workers

Ending = dict[str, Any]
"""Holds an `outcome`, or else describes an error."""
OnReport = Callable[[Report], None]

POLL_SECONDS = 0.5


def train_together(
    workers: Workers, train: Callable[[OnReport], Ending], on_report: OnReport, is_over: Callable[[], bool]
) -> Ending:
    """Run `train` on every worker, and return the first one's outcome, or the first error of any.

    Tune leaves a stopped trial waiting inside `on_report` until it needs the process for another, so
    meanwhile the first worker asks `is_over`. Raises WorkerLostError when a worker or its node dies.
    """
    news, leave = Queue(actor_options={"num_cpus": 0}), Queue(actor_options={"num_cpus": 0})

    def report_and_wait(report: Report) -> None:
        news.put(("report", report))
        while True:
            with suppress(Empty):
                return leave.get(timeout=2 * POLL_SECONDS)
            if is_over():
                remove_placement_group(get_current_placement_group())

    def work() -> None:
        first = parallel.rank() == 0
        news.put(("group", get_current_placement_group()))
        ending = train(report_and_wait if first else lambda report: None)
        if first or "outcome" not in ending:
            news.put(("ending", ending))

    fitted: Future[Exception | None] = Future()
    Thread(target=lambda: fitted.set_result(_fit(work, workers)), daemon=True).start()
    group = None
    try:
        while not (fitted.done() and news.empty()):
            try:
                kind, content = news.get(timeout=POLL_SECONDS)
            except Empty:
                continue
            if kind == "group":
                group = content
            elif kind == "report":
                on_report(content)
                leave.put(None)
            else:
                if "outcome" not in content:
                    remove_placement_group(group)  # The others are waiting for the one that failed.
                fitted.result()  # Ray Train tidies up.
                return content
        raise WorkerLostError(str(fitted.result()))
    finally:
        if group:
            remove_placement_group(group)
        for queue in (news, leave):
            queue.shutdown(force=True)


def _fit(work: Callable[[], None], workers: Workers) -> Exception | None:
    # Checkpoints go to the search's storage, and the dispatcher does the restarting, as with one worker.
    no_restarts = FailureConfig(max_preemption_failures=0)  # type: ignore[call-arg]  # Typed as Train 1's.
    try:
        with tempfile.TemporaryDirectory(prefix="bertoxic-train-") as scratch:
            TorchTrainer(
                work,
                scaling_config=ScalingConfig(  # type: ignore[call-arg]  # Typed as Train 1's.
                    num_workers=workers.count,
                    use_gpu="GPU" in workers.each,
                    resources_per_worker=workers.each,
                    label_selector=workers.labels or None,
                ),
                run_config=RunConfig(storage_path=scratch, failure_config=no_restarts),
            ).fit()
    except Exception as error:
        return error
    return None
