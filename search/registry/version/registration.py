"""Add a saved detector to the registry as a new version."""

import json
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow import MlflowClient
from mlflow.entities import Metric
from mlflow.utils.mlflow_tags import MLFLOW_MODEL_VERSIONS

from bertoxic.core.errors import BertoxicError
from bertoxic.data.splits import Splits
from bertoxic.detector import ONNX_FOLDER, Detector
from bertoxic.recipe.schema import digest
from bertoxic.training.inputs import possible_in
from search.common.names import check_name
from search.registry.gate.ledger import open_ledger
from search.registry.names import DETECTOR_IN_MODEL, EVIDENCE_TAG, EXPERIMENT, FILES_TAG, KEY_TAG
from search.registry.version.bundle import upload_bundle
from search.registry.version.card import Card, make_card
from search.registry.version.catalog import all_versions, get_version
from search.registry.version.edits import files_version
from search.registry.version.evidence import load_evidence, store_evidence
from search.registry.version.served import as_served
from search.store.connection import connect_registry, experiment_id


def register(
    folder: str | Path,
    name: str,
    *,
    run_id: str | None,
    splits: Splits,
    holdout_f1: Sequence[float] | None = None,
    false_alarms: float | None = None,
    key: str | None = None,
) -> int:
    """Register the detector and return its version. No alias moves.

    `splits` are the posts that it was trained and tuned with. `holdout_f1` and `false_alarms` are its scores
    on the held-out and harmless posts, to be shown in place of those measured on its served form.
    Calls with the same `key`, one after another, make one version between them.
    """
    check_name(name)
    client = connect_registry()
    tags = {} if key is None else {KEY_TAG: digest([name, key])}
    for version in all_versions(client, name) if tags else []:
        if version.tags.get(KEY_TAG) == tags[KEY_TAG]:
            return int(version.version)

    source = Path(folder).resolve()
    detector = Detector.load(source, "cpu", "fp32")
    _check_data(detector, splits)
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        staged = Path(scratch, Path(DETECTOR_IN_MODEL).name)
        detector = as_served(source, detector, splits, staged)
        card = make_card(detector, staged, splits, holdout_f1, false_alarms)
        return _add_version(client, name, staged, detector, card, run_id, tags)


def registered_scores(name: str, version: int) -> tuple[list[float], float]:
    """A version's F1 on each of its holdout posts, and its share of false alarms, as its card has them."""
    client = connect_registry()
    found = get_version(client, name, version)
    evidence = load_evidence(client, found)
    assert evidence is not None
    # The tag is rounded.
    harmless = len(evidence.harmless_report)
    marked = round(float(found.tags["false_alarms"]) * harmless)
    return [result.f1 for result in evidence.holdout], marked / harmless


def _add_version(
    client: MlflowClient,
    name: str,
    folder: Path,
    detector: Detector,
    card: Card,
    run_id: str | None,
    tags: dict[str, str],
) -> int:
    ledger = open_ledger(client, name)
    # Not the search's experiment: clearing out an old search must not take the champion's weights along.
    experiment = experiment_id(client, EXPERIMENT)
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
    tags["served_by"] = f"onnxruntime {detector.precision}" if (folder / ONNX_FOLDER).is_dir() else "torch"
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
