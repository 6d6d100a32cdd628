"""Find a version in the home's own registry without MLflow, which takes seconds to load.

This only reads, and knows only the usual case. For anything else it gives None, and MLflow is asked.
"""

import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from bertoxic.core.settings import home
from search.registry.names import CHAMPION, DETECTOR_IN_MODEL, EXPERIMENT, FILES_TAG

_URI = re.compile(r"models:/(?P<name>[^/@]+)(?:@(?P<alias>[^/@]+)|/(?P<number>[0-9]{1,9}))/?")
_SOURCE = re.compile(r"models:/(m-[0-9a-f]{32})")
_QUERY = """
SELECT v.version, v.source, v.creation_time, t.value
FROM model_versions v
LEFT JOIN model_version_tags t ON t.name = v.name AND t.version = v.version AND t.key = :tag
WHERE v.name = :name AND v.current_stage != 'Deleted_Internal' AND (
    v.version = :number
    OR v.version IN (SELECT version FROM registered_model_aliases WHERE name = :name AND alias = :alias)
)
"""


class Found(NamedTuple):
    uri: str
    """It names the version by its number."""
    folder: Path


def look_up(model: str) -> Found | None:
    database = home() / "mlflow.db"
    stores = {os.environ.get(name) for name in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI")}
    asked = _URI.fullmatch(model if model.startswith("models:") else f"models:/{model}@{CHAMPION}")
    if not asked or stores - {None, "", f"sqlite:///{database}"}:
        return None
    try:
        with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as connection:
            rows = connection.execute(_QUERY, asked.groupdict() | {"tag": FILES_TAG}).fetchall()
    except sqlite3.Error:
        return None
    if len(rows) != 1:
        return None
    number, source, created, files = rows[0]
    if not (logged := _SOURCE.fullmatch(source)):
        return None
    # Not the path in the database, which is where the home was when the version was made.
    folder = home() / "artifacts" / EXPERIMENT / "models" / logged[1] / "artifacts" / DETECTOR_IN_MODEL
    if not (folder / "detector.json").is_file() or (files and _differs(folder, files, created / 1000)):
        return None
    return Found(f"models:/{asked['name']}/{number}", folder)


def _differs(folder: Path, files: str, created: float) -> bool:
    """Weights are slow to read, so files that nothing has touched since the registration are not."""
    if max(path.stat().st_ctime for path in (folder, *folder.rglob("*"))) <= created:
        return False
    from search.registry.edits import files_version

    return files_version(folder) != files
