"""Add a saved detector to the registry as a new version."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow import MlflowClient
from mlflow.entities import Metric
from mlflow.utils.mlflow_tags import MLFLOW_MODEL_VERSIONS

from bertoxic.core.errors import BertoxicError
from bertoxic.data.splits import Splits
from bertoxic.detector import Detector, splits_of
from bertoxic.recipe.schema import digest
from bertoxic.training.inputs import possible_in
from search.registry.gate.ledger import check_registry, open_ledger
from search.registry.names import DETECTOR_IN_MODEL, EVIDENCE_TAG, FILES_TAG, KEY_TAG
from search.registry.version.bundle import upload_bundle
from search.registry.version.card import Card, make_card
from search.registry.version.catalog import all_versions
from search.registry.version.edits import files_version
from search.registry.version.evidence import store_evidence
from search.registry.version.served import Staged, stage
from search.store.connection import connect_registry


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
    _check_data(detector, splits := splits or splits_of(detector))
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        staged = stage(source, detector, splits, Path(scratch, Path(DETECTOR_IN_MODEL).name))
        return _add_version(client, name, staged, make_card(staged, splits), run_id, tags)


def _add_version(
    client: MlflowClient, name: str, staged: Staged, card: Card, run_id: str | None, tags: dict[str, str]
) -> int:
    ledger, folder, detector = open_ledger(client, name), staged.folder, staged.detector
    # Not the search's experiment: clearing out an old search must not take the champion's weights along.
    experiment = client.get_run(ledger.run_id).info.experiment_id
    if tags:
        # Uploads of earlier calls that died before they made the version.
        for leftover in client.search_logged_models([experiment], f"tags.`{KEY_TAG}` = '{tags[KEY_TAG]}'"):
            if leftover.status != "READY":
                client.delete_logged_model(leftover.model_id)
    model = client.create_logged_model(
        experiment,
        name.replace(".", "-"),
        source_run_id=run_id,
        tags=tags,
        params={key: str(value) for key, value in detector.recipe.to_keys().items()},
    )
    upload_bundle(client, folder, model, detector)
    tags[EVIDENCE_TAG] = store_evidence(client, ledger.run_id, model.model_id, card.evidence)
    tags[FILES_TAG] = files_version(folder)
    encoders = possible_in(detector.recipe)("model.encoder")
    tags["encoder"] = " + ".join(encoders) or detector.recipe.model.kind
    tags["served_by"] = f"onnxruntime {detector.precision}" if staged.has_onnx else "torch"
    tags |= {figure: f"{value:.6g}" for figure, value in card.figures.items()}
    # The page of the version's source model shows these. MLflow takes a model's metrics only through a run.
    at = model.creation_timestamp
    client.log_batch(ledger.run_id, [Metric(*each, at, 0, model.model_id) for each in card.figures.items()])
    # Last, and one transaction with its tags and card: a version is complete or does not exist.
    version = client.create_model_version(
        name, model.model_uri, run_id, tags, description=card.text, model_id=model.model_id
    )
    # Without it that page says "Not registered". Only a server sets it unasked.
    registered = json.dumps([{"name": name, "version": int(version.version)}])
    client.set_logged_model_tags(model.model_id, {MLFLOW_MODEL_VERSIONS: registered})
    return int(version.version)


def _check_data(detector: Detector, splits: Splits) -> None:
    recorded = detector.record.data_versions
    changed = [split for split, version in splits.versions().items() if recorded.get(split) != version]
    if changed:
        raise BertoxicError(
            f"The {' and '.join(changed)} posts differ from those that this detector was trained with "
            f"(data.train: {detector.recipe.data.train}), so its scores cannot be checked. "
            "Restore the data files, or train it again."
        )
