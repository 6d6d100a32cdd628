"""Add a saved detector to the registry as a new version."""

import json
import os
import shutil
import socket
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from mlflow import MlflowClient
from mlflow.entities import LoggedModel, Metric
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.utils.mlflow_tags import MLFLOW_MODEL_VERSIONS

from bertoxic.data.splits import Splits
from bertoxic.detector import Detector, check_splits, splits_of
from bertoxic.metrics.scorecard import Scorecard
from bertoxic.recipe.schema import digest
from bertoxic.recipe.variants import variant
from bertoxic.training.inputs import possible_in
from bertoxic.upgrades import stamped
from search.registry.gate.ledger import Ledger, check_registry, open_ledger
from search.registry.names import (
    DETECTOR_IN_MODEL,
    EVIDENCE_TAG,
    FILES_TAG,
    KEY_TAG,
    SCORECARD_TAG,
    UPLOADER_TAG,
)
from search.registry.version.bundle import upload_bundle
from search.registry.version.card import write_card
from search.registry.version.catalog import all_pages, all_versions, local_path
from search.registry.version.edits import files_version
from search.registry.version.evidence import Evidence, evidence_path, store_evidence
from search.registry.version.measuring import measure
from search.registry.version.served import Staged, stage
from search.store.connection import connect_registry, is_denied
from search.store.tags import RUN_TAG

# After this, any upload counts as abandoned.
UPLOAD_SECONDS = 24 * 3600


def register(
    folder: str | Path,
    name: str,
    *,
    run_id: str | None = None,
    splits: Splits | None = None,
    key: str | None = None,
) -> int:
    """Measure a saved detector in the form that will serve it, and add it as a new version. No alias moves.

    Args:
        folder: The detector's folder.
        name: The registry name.
        run_id: The MLflow run that trained it, if any.
        splits: The posts that it was trained and tuned with. Unset: they are read again, as its recipe says.
        key: Calls with the same key, one after another, make one version between them.

    Example:
        registry.register("my-model", "mine")
    """
    check_registry(name)
    client = connect_registry()
    tags = {} if key is None else {KEY_TAG: digest([name, key])}
    for version in all_versions(client, name) if tags else []:
        if version.tags.get(KEY_TAG) == tags[KEY_TAG]:
            return int(version.version)

    source = Path(folder).resolve()
    detector = Detector.load(source, "cpu", "fp32")
    splits = check_splits(detector, splits or splits_of(detector))
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        staged = stage(source, detector, splits, Path(scratch, Path(DETECTOR_IN_MODEL).name))
        run_id, run_name = _source_run(client, run_id)
        evidence, scorecard = measure(staged, splits, run_name)
        ledger = open_ledger(client, name)
        model = _new_logged_model(ledger, staged, run_id, tags)
        try:
            return _upload(ledger, model, staged, evidence, scorecard, tags)
        except BaseException:
            _discard(client, ledger.run_id, model)
            raise


def _source_run(client: MlflowClient, run_id: str | None) -> tuple[str | None, str | None]:
    """Its id and its name in a search. A server links a version only to a run that the account may read."""
    if not run_id:
        return None, None
    try:
        return run_id, client.get_run(run_id).data.tags.get(RUN_TAG)
    except MlflowException as error:
        return (None if is_denied(error) else run_id), None


def _new_logged_model(
    ledger: Ledger, staged: Staged, run_id: str | None, tags: dict[str, str]
) -> LoggedModel:
    client, name = ledger.client, ledger.name
    # Not the search's experiment: clearing out an old search must not take the champion's weights along.
    experiment = client.get_run(ledger.run_id).info.experiment_id
    stored_as = name.replace(".", "-")
    for earlier in list(all_pages(client.search_logged_models, [experiment], f"name = '{stored_as}'")):
        if _is_abandoned(earlier):
            _discard(client, ledger.run_id, earlier)
    return client.create_logged_model(
        experiment,
        stored_as,
        source_run_id=run_id,
        tags=tags | {UPLOADER_TAG: f"{socket.gethostname()} {os.getpid()}"},
        params={key: str(value) for key, value in staged.detector.recipe.to_keys().items()},
    )


def _is_abandoned(model: LoggedModel) -> bool:
    """Whether a registration began to upload it, and was killed."""
    if UPLOADER_TAG not in model.tags and model.status == "READY":
        return False
    host, _, process = model.tags.get(UPLOADER_TAG, "").rpartition(" ")
    has_died = host == socket.gethostname() and not psutil.pid_exists(int(process))
    return has_died or time.time() - model.creation_timestamp / 1000 > UPLOAD_SECONDS


def _discard(client: MlflowClient, run_id: str, model: LoggedModel) -> None:
    """With its files, which MLflow would keep. What cannot be removed now is left to a later call."""
    with suppress(MlflowException, OSError):
        # The version may have been made although its reply was lost.
        if client.search_model_versions(f"source_path = '{model.model_uri}'"):
            return
        get_artifact_repository(model.artifact_location).delete_artifacts()
        if folder := local_path(model.artifact_location):
            shutil.rmtree(folder.parent, ignore_errors=True)
        get_artifact_repository(client.get_run(run_id).info.artifact_uri).delete_artifacts(
            evidence_path(model.model_id)
        )
        client.delete_logged_model(model.model_id)


def _upload(
    ledger: Ledger,
    model: LoggedModel,
    staged: Staged,
    evidence: Evidence,
    scorecard: Scorecard,
    tags: dict[str, str],
) -> int:
    client, name, folder, detector = ledger.client, ledger.name, staged.folder, staged.detector
    upload_bundle(client, folder, model, detector)
    tags[EVIDENCE_TAG] = store_evidence(client, ledger.run_id, model.model_id, evidence)
    tags[FILES_TAG] = files_version(folder)
    encoders = possible_in(detector.recipe)("model.encoder")
    tags["encoder"] = " + ".join(encoders) or detector.recipe.model.kind
    as_trained = "torch" if variant(detector.recipe.model.kind).network else "python"
    tags["served_by"] = f"onnxruntime {detector.precision}" if staged.has_onnx else as_trained
    tags[SCORECARD_TAG] = json.dumps(stamped("scorecard", asdict(scorecard)))
    metrics = scorecard.metrics()
    tags |= {metric: str(value) for metric, value in metrics.items()}
    # The page of the version's source model shows these. MLflow takes a model's metrics only through a run.
    at = model.creation_timestamp
    client.log_batch(ledger.run_id, [Metric(*each, at, 0, model.model_id) for each in metrics.items()])
    # Last, and one transaction with its tags and card: a version is complete or does not exist.
    version = client.create_model_version(
        name,
        model.model_uri,
        model.source_run_id or None,
        tags,
        description=write_card(staged, evidence, scorecard),
        model_id=model.model_id,
    )
    # Without it that page says "Not registered". Only a server sets it unasked.
    registered = json.dumps([{"name": name, "version": int(version.version)}])
    client.set_logged_model_tags(model.model_id, {MLFLOW_MODEL_VERSIONS: registered})
    client.delete_logged_model_tag(model.model_id, UPLOADER_TAG)
    return int(version.version)
