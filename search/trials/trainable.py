"""The training function as a Ray Tune trainable. This is all that runs on a worker."""

import os
import pickle
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import ray
from ray import tune

from bertoxic.errors import BertoxicError
from bertoxic.recipe import Recipe
from bertoxic.record import Report
from bertoxic.training import parallel
from bertoxic.training.corpus import Corpus
from bertoxic.training.loop import Supervision
from bertoxic.training.train import train_on
from search.cluster.resources import Workers
from search.state.runs import Outcome, Run
from search.state.search import read_stored
from search.state.storage import Storage, StorageError
from search.state.weights import StoredCheckpoints, fetch_detector, find_donors, store_detector


@dataclass(frozen=True)
class Job:
    """One run, as a worker needs it."""

    run_id: str
    recipe: Recipe
    deadline: float | None
    folder: Storage
    earlier_folder: Storage | None
    checkpoint_seconds: float
    device: str
    workers: Workers
    runs_alone: bool = False


def trainable(config: dict[str, Any], corpus: list[ray.ObjectRef]) -> None:
    """Sends a `report` for each look at dev, then one `outcome`, `error` or `storage_error`.

    The corpus comes in a list, as Ray would otherwise fetch it anew for every trial.
    """
    job: Job = config["job"]
    last = time.monotonic()

    def send(**message: Any) -> None:
        nonlocal last
        seconds, last = time.monotonic() - last, time.monotonic()
        # When ASHA stops the trial, this raises SystemExit.
        tune.report({**message, "seconds": seconds})

    def on_report(report: Report) -> None:
        send(report=report)

    train = partial(_attempt, job, corpus[0])
    if job.workers.count == 1:
        ending = train(on_report)
    else:
        from search.cluster.data_parallel import train_together  # Ray Train takes seconds to import.

        ending = train_together(job.workers, train, on_report, partial(_has_ended, job))
    send(**ending, done=True)


def _attempt(job: Job, corpus: ray.ObjectRef, on_report: Callable[[Report], None]) -> dict[str, Any]:
    try:
        return {"outcome": run_job(job, corpus, on_report)}
    except parallel.WorkerLostError:
        raise  # No fault of the recipe's, so Tune starts the run again.
    except StorageError as error:
        return {"storage_error": str(error)}
    except Exception as error:
        return {"error": f"{type(error).__name__}: {error}", "traceback": traceback.format_exc()}


def _has_ended(job: Job) -> bool:
    try:
        return read_stored(job.folder / "runs" / f"{job.run_id}.json", Run).ended is not None
    except BertoxicError:
        return False  # The driver may be rewriting it. This is asked again in a moment.


def run_job(job: Job, corpus: ray.ObjectRef, on_report: Callable[[Report], None]) -> Outcome:
    if job.device == "cpu":
        # Ray shows every card to a process that asked for none.
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    # It is there already if the driver died between the end of this run and the news of it.
    detector = fetch_detector(job.folder, job.run_id, job.recipe.train.precision)
    if detector is None:
        checkpoints = StoredCheckpoints(job.folder, job.run_id, job.checkpoint_seconds)
        # While other runs end, the processes of one run might each find other donors.
        folders = [job.folder, job.earlier_folder] if job.workers.count == 1 or job.runs_alone else []
        donors = find_donors(filter(None, folders), job.recipe)
        supervision = Supervision(on_report, checkpoints, job.deadline)
        detector = train_on(_unpack(corpus), job.recipe, supervision, donors=donors, device=job.device)
        if parallel.rank() == 0:
            store_detector(job.folder, job.run_id, detector)
    return Outcome(record=detector.record, decoder=str(detector.decoder), size=detector.size)


def ship(corpus: Corpus) -> ray.ObjectRef:
    # As one block: Ray would handle each of its many small arrays as a buffer of its own.
    return ray.put(pickle.dumps(corpus))


@lru_cache(maxsize=1)
def _unpack(corpus: ray.ObjectRef) -> Corpus:
    return pickle.loads(ray.get(corpus))
