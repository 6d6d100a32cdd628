"""Turn what a user calls a model into a Detector. MLflow is imported only if it is needed."""

import logging
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from bertoxic.core.errors import BertoxicError
from bertoxic.metrics.span_scores import Scores
from search.common.names import NAME
from search.registry.names import CHAMPION, DETECTOR_IN_MODEL, TEST_USE_TAG
from search.registry.serving.lookup import look_up

if TYPE_CHECKING:
    from bertoxic.detector import Detector

_log = logging.getLogger(__name__)


def load_detector(model: str) -> "Detector":
    """Open a detector, and download it first if it lies on a server.

    Args:
        model: A registry name, meaning its champion, `NAME@ALIAS`, a `models:/` URI, or a saved folder.

    Example:
        search.load_detector("bertoxic").predict(["What an idiot you are."])
    """
    folder = detector_folder(model)
    from bertoxic.detector import Detector

    return Detector.load(folder)


def pinned(model: str) -> str:
    """A name for the model that will go on meaning the same weights."""
    if not (uri := _registry_uri(model)):
        return model
    from search.registry.version.catalog import resolve
    from search.store.connection import connect_registry

    version = resolve(connect_registry(), uri)
    return f"models:/{version.name}/{version.version}"


def record_test_use(model: str, scores: Scores, test_set: str | None = None) -> None:
    """Note on the registered version that it was scored on the test split. A folder keeps no such record."""
    if not (uri := _registry_uri(model)):
        return
    from mlflow.exceptions import MlflowException

    from search.registry.version.catalog import resolve, timestamp
    from search.store.connection import connect_registry, is_denied

    client = connect_registry()
    use = (
        f"{timestamp(datetime.now(UTC))}: F1 {scores.f1:.4f}, precision {scores.precision:.4f}, "
        f"recall {scores.recall:.4f} on {scores.posts} test posts" + (f" of {test_set}" if test_set else "")
    )
    try:
        version = resolve(client, uri)
        # A tag for each use, since a counter would lose one of two uses at the same moment.
        client.set_model_version_tag(version.name, version.version, f"{TEST_USE_TAG}{uuid4().hex[:8]}", use)
    except MlflowException as error:
        if not is_denied(error):
            raise
        _log.warning("The model is another account's, so this use is not on its record.")


def is_saved_detector(folder: Path) -> bool:
    return (folder / "detector.json").is_file()


def _registry_uri(model: str) -> str | None:
    """None for a folder."""
    if model.startswith("models:"):
        return model
    named = re.fullmatch(rf"({NAME.pattern})(?:@([\w-]+))?", model)
    # That a folder exists is not enough: in a checkout, the default name is also the package's folder.
    if not named or is_saved_detector(Path(model)):
        return None
    return f"models:/{named[1]}@{named[2] or CHAMPION}"


def detector_folder(model: str) -> Path:
    if not (uri := _registry_uri(model)):
        return Path(model).expanduser()
    if folder := look_up(uri):
        return folder
    from search.registry.version.catalog import local_folder, resolve
    from search.registry.version.edits import edit_notice, was_edited
    from search.store.connection import connect_registry

    client = connect_registry()
    version = resolve(client, uri)
    folder = local_folder(client, version) / DETECTOR_IN_MODEL
    if not is_saved_detector(folder):
        raise BertoxicError(
            f"Version {version.version} of '{version.name}' holds no detector. "
            "Register one with `bertoxic models register`."
        )
    if was_edited(client, version):
        _log.warning(edit_notice(version))
    return folder
