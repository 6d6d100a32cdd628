"""The training function as a Ray Tune trainable. This is all that runs on a worker."""

import os
import pickle
import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import ray
from ray import tune

from bertoxic.core.errors import BertoxicError
from bertoxic.detector import Detector
from bertoxic.metrics.record import Report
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
from search.store.lease import clock_start
from search.store.predictions import RunPredictions, fetch_predictions, store_predictions
from search.store.runs import Outcome, Run
from search.store.search import read_stored
from search.store.storage import StorageError
from search.store.weights import StoredCheckpoints, fetch_detector, find_reusable, store_detector


def trainable(task: Task, corpus: ray.ObjectRef) -> None:
    """Sends a `report` for each look at dev, then one `outcome`, `error`, `storage_error` or `cuda_error`."""
    last = time.monotonic()

    def send(**message: Any) -> None:
        nonlocal last
        seconds, last = time.monotonic() - last, time.monotonic()
        # When the trial is pruned, this raises SystemExit.
        tune.report({**message, "run": task.run_id, "seconds": seconds})

    def on_report(report: Report) -> None:
        send(report=report)

    train = partial(_attempt, task, corpus)
    if task.workers.count == 1:
        ending = train(on_report)
    else:
        from search.execution.tune.data_parallel import train_together  # Ray Train takes seconds to import.

        ending = train_together(task.workers, train, on_report, partial(_has_ended, task))
    send(**ending, done="cuda_error" not in ending)
    if "cuda_error" in ending:
        os._exit(1)  # Tune would give this process the next trial, which would fail too.


def _attempt(task: Task, corpus: ray.ObjectRef, on_report: Callable[[Report], None]) -> dict[str, Any]:
    try:
        return {"outcome": run_task(task, corpus, on_report)}
    except parallel.WorkerLostError:
        raise  # No fault of the recipe's, so the run starts again.
    except StorageError as error:
        return {"storage_error": str(error)}
    except Exception as error:
        if is_cuda_error(error):
            cause = f"{type(error).__name__}: {str(error).strip().splitlines()[0]}"
            return {"cuda_error": cause, "node": ray.get_runtime_context().get_node_id()}
        return {"error": f"{type(error).__name__}: {error}", "traceback": traceback.format_exc()}


def _has_ended(task: Task) -> bool:
    try:
        return read_stored(task.folder / "runs" / f"{task.run_id}.json", Run).ended is not None
    except BertoxicError:
        return False  # The driver may be rewriting it. This is asked again in a moment.


def run_task(task: Task, corpus: ray.ObjectRef, on_report: Callable[[Report], None]) -> Outcome:
    if task.device == "cpu":
        # Ray shows every card to a process that asked for none.
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    keep_to_share(task.workers.gpu_memory)
    task = with_current_deadline(task)
    # It is there already if the driver died between the end of this run and the news of it.
    detector = fetch_detector(task.folder, task.run_id)
    cache = FeatureCache(StoredExchange(task.folder) if task.shares_features else None, task.deadline)
    if detector is None:
        checkpoints = StoredCheckpoints(task.folder, task.run_id, task.checkpoint_seconds)
        callbacks = Callbacks(on_report, checkpoints, task.deadline, partial(_store_predictions, task))
        stored = [found for voter in task.voters if (found := fetch_predictions(task.folder, voter))]
        detector = train_on(
            _fetch(corpus),
            task.recipe,
            callbacks,
            reusable=_reusable(task),
            members_on_folds=stored if len(stored) == len(task.voters) else (),
            device=task.device,
            cache=cache,
        )
        if parallel.rank() == 0 and task.keeps_weights:
            store_detector(task.folder, task.run_id, detector)
    return Outcome(
        record=detector.record,
        decoder=str(detector.decoder),
        size=detector.size,
        cache_was_full=cache.is_full,
    )


def with_current_deadline(task: Task) -> Task:
    if task.deadline and task.clock_start and (started := clock_start(task.folder)):
        return replace(task, deadline=task.deadline + started - task.clock_start)
    return task


def _reusable(task: Task) -> list[Detector]:
    if task.voters:
        return find_reusable([task.folder], task.recipe, any_code=True)
    # While other runs end, the processes of one run might each find other networks to reuse.
    folders = [task.folder, task.earlier_folder] if task.workers.count == 1 else []
    return find_reusable(filter(None, folders), task.recipe, any_code=False)


def _store_predictions(task: Task, found: Evaluation) -> None:
    if task.may_vote and parallel.rank() == 0:
        store_predictions(task.folder, task.run_id, RunPredictions(found.dev, found.harmless))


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
def _fetch(corpus: ray.ObjectRef) -> Corpus:
    return unpack(ray.get(corpus))
