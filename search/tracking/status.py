"""How the searches stand, from MLflow alone."""

import time
from dataclasses import dataclass
from typing import Literal, Self

from mlflow.entities import Run as MlflowRun

from bertoxic.core.errors import BertoxicError, did_you_mean
from search.registry.catalog import all_pages
from search.store import tags
from search.store.connection import connect, shown_uri

# A driver writes its heartbeat every ten seconds. The rest allows for a busy server and unequal clocks.
SILENCE_SECONDS = 90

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

    @classmethod
    def of(cls, parent: MlflowRun) -> Self:
        marks, figures = parent.data.tags, parent.data.metrics
        last_seen = float(marks.get(tags.HEARTBEAT_TAG) or parent.info.start_time / 1000)
        unended: SearchState = "lost" if time.time() - last_seen > SILENCE_SECONDS else "running"
        planned = marks.get(tags.PLANNED_TRIALS_TAG)
        return cls(
            marks[tags.SEARCH_TAG],
            _STATES.get(parent.info.status, unended),
            marks.get(tags.STAGE_TAG, "searching"),
            int(figures.get("trials_done", 0)),
            int(planned) if planned else None,
            figures.get("best_dev_span_f1"),
            marks.get("model_uri"),
            parent.info.run_id,
            last_seen,
        )


def statuses() -> list[SearchStatus]:
    """Newest first."""
    client = connect()
    found = all_pages(client.search_experiments, filter_string=f"name LIKE '{tags.EXPERIMENT_PREFIX}%'")
    experiments = [experiment.experiment_id for experiment in found]
    if not experiments:
        return []
    parents = all_pages(client.search_runs, experiments, filter_string=f"tags.{tags.KIND_TAG} = 'search'")
    return [SearchStatus.of(parent) for parent in parents if tags.SEARCH_TAG in parent.data.tags]


def status_of(name: str) -> SearchStatus:
    known = {status.name: status for status in statuses()}
    if name not in known:
        raise BertoxicError(
            f"MLflow at {shown_uri()} knows no search '{name}'.{did_you_mean(name, known)} "
            "`bertoxic status` lists those that it knows."
        )
    return known[name]
