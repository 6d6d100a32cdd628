"""What a search takes on its disk, and deleting it. Registered versions lie elsewhere, and stay."""

import secrets
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from mlflow.entities import Experiment, ViewType
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from bertoxic.core.errors import BertoxicError
from search.store.connection import connect, explained
from search.store.lease import Lease
from search.store.search import locate
from search.store.storage import Storage
from search.store.tags import KIND_TAG, check_search_name, experiment_name

REPORT_FILE = "report.html"


@dataclass(frozen=True)
class Remains:
    """All that there is of a search. Either part may be gone already."""

    name: str
    folder: Storage | None
    experiment: Experiment | None

    @classmethod
    def find(cls, name: str, storage: str | None) -> Self:
        with explained():
            experiment = connect().get_experiment_by_name(experiment_name(check_search_name(name)))
        try:
            folder = locate(name, storage)
        except BertoxicError as error:
            # A folder that cannot be read is not one that is gone.
            if storage or not experiment or type(error) is not BertoxicError:
                raise
            return cls(name, None, experiment)
        if not storage:
            return cls(name, folder, experiment)
        with suppress(BertoxicError):
            if locate(name) == folder:
                return cls(name, folder, experiment)
        return cls(name, folder, None)  # The search that MLflow knows by this name is another one.

    def check_not_running(self) -> None:
        if self.folder:
            with Lease(self.folder, self.name):
                pass

    def delete(self) -> None:
        """The folder first: MLflow knows where that is, so a deletion that was cut short can be repeated."""
        if self.folder:
            with Lease(self.folder, self.name):
                for part in ("models", "checkpoints", "features", "predictions"):
                    (self.folder / part).delete()
            self.folder.delete()
        if self.experiment:
            with explained():
                _delete_experiment(self.experiment)


def _delete_experiment(experiment: Experiment) -> None:
    client, number = connect(), experiment.experiment_id
    if experiment.lifecycle_stage != "active":
        client.restore_experiment(number)  # Only an active one can be renamed.
    for parent in client.search_runs([number], f"tags.{KIND_TAG} = 'search'", ViewType.ALL):
        # It is large, and holds the user's posts.
        artifacts = get_artifact_repository(parent.info.artifact_uri)
        if any(file.path == REPORT_FILE for file in artifacts.list_artifacts()):
            artifacts.delete_artifacts(REPORT_FILE)
    # MLflow only hides a deleted experiment, whose name would stay taken.
    client.rename_experiment(number, f"deleted/{secrets.token_hex(4)}/{experiment.name}")
    client.delete_experiment(number)
