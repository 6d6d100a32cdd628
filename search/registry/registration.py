"""Add a saved detector to the registry as a new version."""

from collections.abc import Sequence
from pathlib import Path

from bertoxic.core.errors import BertoxicError
from bertoxic.core.recipe import digest
from bertoxic.data.splits import Splits
from bertoxic.detector import Detector
from bertoxic.training.inputs import possible_in
from search.common.names import check_name
from search.registry.bundle import upload_bundle
from search.registry.card import make_card
from search.registry.catalog import all_versions
from search.registry.edits import files_version
from search.registry.evidence import store_evidence
from search.registry.ledger import open_ledger
from search.registry.names import EVIDENCE_TAG, EXPERIMENT, FILES_TAG, KEY_TAG
from search.store.connection import connect, experiment_id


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
    on the held-out and harmless posts, if it has them already. Calls with the same `key`, one after another,
    make one version between them.
    """
    check_name(name)
    client = connect()
    tags = {} if key is None else {KEY_TAG: digest([name, key])}
    for version in all_versions(client, name) if tags else []:
        if version.tags.get(KEY_TAG) == tags[KEY_TAG]:
            return int(version.version)

    detector = Detector.load(folder)
    _check_data(detector, splits)
    card = make_card(detector, Path(folder), splits, holdout_f1, false_alarms)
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
    upload_bundle(client, Path(folder), model, detector.recipe)
    tags[EVIDENCE_TAG] = store_evidence(client, ledger.run_id, model.model_id, card.evidence)
    tags[FILES_TAG] = files_version(Path(folder))
    encoders = possible_in(detector.recipe)("model.encoder")
    tags["encoder"] = " + ".join(encoders) or detector.recipe.model.kind
    tags |= {figure: f"{value:.6g}" for figure, value in card.figures.items()}
    # Last, and one transaction with its tags and card: a version is complete or does not exist.
    version = client.create_model_version(
        name, model.model_uri, run_id, tags, description=card.text, model_id=model.model_id
    )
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
