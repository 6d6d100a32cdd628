"""How the searches stand, from MLflow alone."""

import json
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, Self

import mlflow.artifacts
import yaml
from mlflow.entities import Experiment
from mlflow.entities import Run as MlflowRun
from mlflow.exceptions import MlflowException

from bertoxic.core.errors import BertoxicError, did_you_mean
from bertoxic.upgrades import FORMAT_KEY
from search.registry.version.catalog import all_pages
from search.store import tags
from search.store.connection import connect, shown_uri
from search.store.search import locate

# A driver writes its heartbeat every five seconds. The rest allows for a busy server and unequal clocks.
SILENCE_SECONDS = 90
DISK_TAG = "bertoxic.disk_bytes"
# A trial's recipe as JSON. Its parameters have lost their types.
RECIPE_TAG = "bertoxic.recipe"

SearchState = Literal["running", "lost", "stopped", "failed", "finished"]
_STATES: dict[str, SearchState] = {"KILLED": "stopped", "FAILED": "failed", "FINISHED": "finished"}


@dataclass(frozen=True)
class SearchStatus:
    name: str
    state: SearchState
    """`lost` when its driver has fallen silent without ending the search."""
    stage: str
    trials_done: int
    trials_planned: int | None
    best_dev_f1: float | None
    model_uri: str | None
    run_id: str
    last_seen: float
    disk_bytes: int | None
    """Of its folder. None if that is out of reach, and its driver never said."""

    @classmethod
    def of(cls, parent: MlflowRun, storage: str) -> Self:
        run_tags, metrics = parent.data.tags, parent.data.metrics
        last_seen = float(run_tags.get(tags.HEARTBEAT_TAG) or parent.info.start_time / 1000)
        unended: SearchState = "lost" if time.time() - last_seen > SILENCE_SECONDS else "running"
        planned = run_tags.get(tags.PLANNED_TRIALS_TAG)
        return cls(
            run_tags[tags.SEARCH_TAG],
            _STATES.get(parent.info.status, unended),
            run_tags.get(tags.STAGE_TAG, "searching"),
            int(metrics.get("trials_done", 0)),
            int(planned) if planned else None,
            metrics.get("best_dev_span_f1"),
            run_tags.get("model_uri"),
            parent.info.run_id,
            last_seen,
            _disk_use(run_tags, storage),
        )

    def trials(self) -> list[dict[str, Any]]:
        """As a search's result lists them."""
        client = connect()
        experiment = client.get_run(self.run_id).info.experiment_id
        runs = all_pages(client.search_runs, [experiment], filter_string=f"tags.{tags.KIND_TAG} = 'trial'")
        # A run has its state from its first write on.
        trials = [_trial(run) for run in runs if tags.STATE_TAG in run.data.tags]
        return sorted(trials, key=lambda trial: (len(trial["id"]), trial["id"]))


def _trial(run: MlflowRun) -> dict[str, Any]:
    run_tags = run.data.tags
    return {
        "id": run_tags[tags.RUN_TAG],
        "state": run_tags[tags.STATE_TAG],
        "recipe": _recipe(run),
        "dev_f1": None if run_tags[tags.STATE_TAG] == "failed" else run.data.metrics.get("dev_span_f1"),
        "error": run_tags.get("error"),
        "folds_f1": run.data.metrics.get("folds_span_f1"),
    }


def _recipe(run: MlflowRun) -> dict[str, Any] | None:
    """From its file, if the tag is missing or MLflow has cut it."""
    with suppress(KeyError, ValueError):
        return json.loads(run.data.tags[RECIPE_TAG])
    with suppress(MlflowException, OSError):
        keys = yaml.safe_load(mlflow.artifacts.load_text(f"{run.info.artifact_uri}/recipe.yaml"))
        return {key: value for key, value in keys.items() if key != FORMAT_KEY}
    return None


def _disk_use(run_tags: dict[str, str], storage: str) -> int | None:
    """Measured if the folder is on this machine. S3 is not asked, as that would need its credentials."""
    if "://" not in storage:
        with suppress(BertoxicError):
            return locate(run_tags[tags.SEARCH_TAG]).size()
    return int(run_tags[DISK_TAG]) if DISK_TAG in run_tags else None


def search_experiments() -> list[Experiment]:
    """Newest first."""
    query = f"name LIKE '{tags.EXPERIMENT_PREFIX}%'"
    return list(all_pages(connect().search_experiments, filter_string=query, order_by=["creation_time DESC"]))


def statuses(name: str | None = None) -> list[SearchStatus]:
    """Newest first: all of them, or only that of this name."""
    storages = {
        experiment.experiment_id: experiment.tags.get(tags.STORAGE_TAG, "")
        for experiment in search_experiments()
        if name is None or experiment.name == tags.experiment_name(name)
    }
    if not storages:
        return []
    parents = all_pages(connect().search_runs, list(storages), f"tags.{tags.KIND_TAG} = 'search'")
    return [
        SearchStatus.of(parent, storages[parent.info.experiment_id])
        for parent in parents
        if tags.SEARCH_TAG in parent.data.tags
    ]


def status_of(name: str) -> SearchStatus:
    for status in statuses(name):
        return status
    known = [status.name for status in statuses()]
    raise BertoxicError(
        f"MLflow at {shown_uri()} knows no search '{name}'.{did_you_mean(name, known)} "
        "`bertoxic status` lists those that it knows."
    )
