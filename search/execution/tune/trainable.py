"""The training function as a Ray Tune trainable. This is all that runs on a worker."""

import os
import pickle
import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from tempfile import TemporaryDirectory
from typing import Any

import ray
from ray import tune

from bertoxic.core.errors import BertoxicError
from bertoxic.detector import Detector
from bertoxic.metrics.record import Report
from bertoxic.metrics.span_scores import Objective
from bertoxic.models.hardware.devices import is_cuda_error
from bertoxic.training import parallel
from bertoxic.training.corpus import Corpus
from bertoxic.training.evaluation import Evaluation
from bertoxic.training.features.cache import FeatureCache
from bertoxic.training.gpu_memory import keep_to_share
from bertoxic.training.loop import Callbacks
from bertoxic.training.train import train_on
from search.execution.base_model import pack_base, unpack_base
from search.execution.task import Task
from search.store.features import StoredExchange
from search.store.json_files import read_stored
from search.store.lease import clock_start
from search.store.predictions import RunPredictions, fetch_predictions, store_predictions
from search.store.runs import Outcome, Run
from search.store.storage import Storage, StorageError
from search.store.weights import StoredCheckpoints, fetch_detector, find_reusable, store_detector


def trainable(task: Task, corpus: Callable[[], Corpus]) -> None:
    """A search gets each `report`, and then one `outcome`, `error`, `storage_error` or `cuda_error`.

    A user's own Tuner gets plain metrics, and the detector as the last result's checkpoint.
    """
    last = time.monotonic()

    def send(**message: Any) -> None:
        nonlocal last
        seconds, last = time.monotonic() - last, time.monotonic()
        # When the trial is pruned, this raises SystemExit.
        tune.report({**message, "run": task.run_id, "seconds": seconds})

    def on_report(report: Report) -> None:
        if task.folder:
            send(report=report)
        elif report.dev and report.progress < 1:  # Stopping it at its last would throw its model away.
            tune.report(_metrics(report.objective, report.dev.f1, report.loss, report.progress))

    if not task.folder:
        _report_model(run_task(task, corpus, on_report)[0])
        return
    train = partial(_attempt, task, corpus)
    if task.workers.count == 1:
        ending = train(on_report)
    else:
        from search.execution.tune.data_parallel import train_together  # Ray Train takes seconds to import.

        ending = train_together(task.workers, train, on_report, partial(_has_ended, task.folder, task.run_id))
    send(**ending, done="cuda_error" not in ending)
    if "cuda_error" in ending:
        os._exit(1)  # Tune would give this process the next trial, which would fail too.


def _metrics(objective: Objective, dev_f1: float, loss: float, progress: float) -> dict[str, Any]:
    return {
        "f1": objective.score,
        "dev_span_f1": dev_f1,
        "loss": loss,
        "progress": progress,
        "within_bounds": objective.within_bound,
    }


def _report_model(detector: Detector) -> None:
    record = detector.record
    loss = record.reports[-1].loss if record.reports else 0
    metrics = _metrics(Objective(record.slack, record.selection_f1), record.dev.f1, loss, 1.0)
    with TemporaryDirectory() as scratch:
        detector.save(scratch)
        tune.report(metrics, checkpoint=tune.Checkpoint.from_directory(scratch))


def _attempt(task: Task, corpus: Callable[[], Corpus], on_report: Callable[[Report], None]) -> dict[str, Any]:
    try:
        detector, cache = run_task(task, corpus, on_report)
        decoder, is_full = str(detector.decoder), cache.is_full
        return {
            "outcome": Outcome(
                record=detector.record, decoder=decoder, size=detector.size, cache_was_full=is_full
            )
        }
    except parallel.WorkerLostError:
        raise  # No fault of the recipe's, so the run starts again.
    except StorageError as error:
        return {"storage_error": str(error)}
    except Exception as error:
        if is_cuda_error(error):
            cause = f"{type(error).__name__}: {str(error).strip().splitlines()[0]}"
            return {"cuda_error": cause, "node": ray.get_runtime_context().get_node_id()}
        return {"error": f"{type(error).__name__}: {error}", "traceback": traceback.format_exc()}


def _has_ended(folder: Storage, run_id: str) -> bool:
    try:
        return read_stored(folder / "runs" / f"{run_id}.json", Run).ended is not None
    except BertoxicError:
        return False  # The driver may be rewriting it. This is asked again in a moment.


def run_task(
    task: Task, corpus: Callable[[], Corpus], on_report: Callable[[Report], None]
) -> tuple[Detector, FeatureCache]:
    if task.device == "cpu":
        # Ray shows every GPU to a process that asked for none.
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    keep_to_share(task.workers.gpu_memory)
    task = with_current_deadline(task)
    folder = task.folder
    cache = FeatureCache(StoredExchange(folder) if folder and task.shares_features else None, task.deadline)
    train = partial(train_on, recipe=task.recipe, device=task.device, cache=cache)
    if not folder:
        return train(corpus(), callbacks=Callbacks(on_report)), cache
    # It is there already if the driver died between the end of this run and the news of it.
    if detector := fetch_detector(folder, task.run_id):
        return detector, cache

    def on_evaluation(found: Evaluation) -> None:
        if task.stores_predictions and parallel.rank() == 0:
            store_predictions(folder, task.run_id, RunPredictions(found.dev, found.harmless))

    checkpoints = StoredCheckpoints(folder, task.run_id, task.checkpoint_seconds)
    stored = [found for voter in task.voters if (found := fetch_predictions(folder, voter))]
    detector = train(
        corpus(),
        callbacks=Callbacks(on_report, checkpoints, task.deadline, on_evaluation),
        reusable=_reusable(task, folder),
        members_on_folds=stored if len(stored) == len(task.voters) else (),
    )
    if parallel.rank() == 0 and task.keeps_weights:
        store_detector(folder, task.run_id, detector)
    return detector, cache


def with_current_deadline(task: Task) -> Task:
    if task.folder and task.deadline and task.clock_start and (started := clock_start(task.folder)):
        return replace(task, deadline=task.deadline + started - task.clock_start)
    return task


def _reusable(task: Task, folder: Storage) -> list[Detector]:
    if task.voters:
        return find_reusable([folder], task.recipe, any_code=True)
    # While other runs end, the processes of one run might each find other networks to reuse.
    folders = [folder, task.earlier_folder] if task.workers.count == 1 else []
    return find_reusable(filter(None, folders), task.recipe, any_code=False)


def pack(corpus: Corpus) -> bytes:
    # As one block: Ray would handle each of its many small arrays as a buffer of its own.
    return pickle.dumps((corpus, pack_base(corpus.inputs)))


def unpack(packed: bytes) -> Corpus:
    corpus, base_files = pickle.loads(packed)
    if base_files:
        corpus.start_from(unpack_base(base_files))
    return corpus


def ship(corpus: Corpus) -> ray.ObjectRef:
    return ray.put(pack(corpus))


@lru_cache(maxsize=1)
def fetch(corpus: ray.ObjectRef) -> Corpus:
    return unpack(ray.get(corpus))
