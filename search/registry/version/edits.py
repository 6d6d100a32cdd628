"""Whether a version's detector is still the one that its figures were measured on."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING

from bertoxic.recipe.schema import digest
from search.registry.names import DETECTOR_IN_MODEL, FILES_TAG

# The quick lookup hashes files too, and must not wait for MLflow.
if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities.model_registry import ModelVersion


def files_version(folder: Path) -> str:
    """A content hash of a saved detector, without the hidden files that editors and file browsers leave."""
    hashes = {}
    for path in folder.rglob("[!.]*"):
        if path.is_file():
            with path.open("rb") as file:
                hashes[path.relative_to(folder).as_posix()] = hashlib.file_digest(file, "sha256").hexdigest()
    return digest(hashes)


def was_edited(client: "MlflowClient", version: "ModelVersion") -> bool:
    """False where it cannot be told: a version without a hash, or one whose files a server holds."""
    from mlflow.exceptions import MlflowException

    from search.registry.version.catalog import local_path

    if FILES_TAG not in version.tags:
        return False
    try:
        model = local_path(client.get_model_version_download_uri(version.name, version.version))
    except MlflowException:
        return False  # Whoever needs the files is told that they are gone.
    if not model or not (model / DETECTOR_IN_MODEL).is_dir():
        return False
    return has_changed(model / DETECTOR_IN_MODEL, version.tags[FILES_TAG], version.creation_timestamp)


def has_changed(folder: Path, registered: str, created_ms: int) -> bool:
    """Weights are slow to read, so files that nothing has touched since the registration are not."""
    touched = max(path.stat().st_ctime for path in (folder, *folder.rglob("*")))
    return touched > created_ms / 1000 and files_version(folder) != registered


def edit_notice(version: "ModelVersion") -> str:
    return (
        f"The files of version {version.version} of '{version.name}' were edited after it was registered, "
        "so its figures no longer hold. Undo the edit, or add a copy with `bertoxic models register`."
    )
