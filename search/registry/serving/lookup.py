"""Find a version's detector on this machine without MLflow, which takes seconds to load.

This only reads, and knows only the usual cases: the home's own registry, and a server's version that was
downloaded before. For anything else it gives None, and MLflow is asked.
"""

import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from bertoxic.core.settings import home
from bertoxic.recipe.schema import digest
from search.registry.names import CHAMPION, DETECTOR_IN_MODEL, EXPERIMENT, FILES_TAG
from search.registry.version.edits import has_changed

SERVER_SECONDS = 3

_URI = re.compile(r"models:/(?P<name>[^/@]+)(?:@(?P<alias>[^/@]+)|/(?P<number>[0-9]{1,9}))/?")
_SOURCE = re.compile(r"models:/(m-[0-9a-f]{32})")
_QUERY = """
SELECT v.source, v.creation_time, t.value
FROM model_versions v
LEFT JOIN model_version_tags t
    ON (t.workspace, t.name, t.version, t.key) = (v.workspace, v.name, v.version, :tag)
WHERE v.workspace = 'default' AND v.name = :name AND v.current_stage != 'Deleted_Internal' AND (
    v.version = :number
    OR (v.workspace, v.name, v.version, :alias) IN (
        SELECT workspace, name, version, alias FROM registered_model_aliases
    )
)
"""


def look_up(model: str) -> Path | None:
    asked = _URI.fullmatch(model if model.startswith("models:") else f"models:/{model}@{CHAMPION}")
    if not asked or os.environ.get("MLFLOW_WORKSPACE"):
        return None
    database = home() / "mlflow.db"
    stores = [os.environ.get(name) for name in ("MLFLOW_REGISTRY_URI", "MLFLOW_TRACKING_URI")]
    registry = stores[0] or stores[1] or ""
    if registry.startswith(("http://", "https://")):
        return _on_server(registry, **asked.groupdict())
    return None if set(stores) - {None, "", f"sqlite:///{database}"} else _in_home(database, asked)


def _on_server(server: str, name: str, alias: str | None, number: str | None) -> Path | None:
    import requests

    user, password = (os.environ.get(f"MLFLOW_TRACKING_{part}") for part in ("USERNAME", "PASSWORD"))

    def get(route: str, **query: str | None) -> Any:
        url, login = (
            f"{server.rstrip('/')}/api/2.0/mlflow/{route}",
            (user, password) if user and password else None,
        )
        return requests.get(url, {"name": name, **query}, auth=login, timeout=SERVER_SECONDS).json()

    try:
        number = number or get("registered-models/alias", alias=alias)["model_version"]["version"]
        source = get("model-versions/get-download-uri", version=number)["artifact_uri"]
    except (OSError, ValueError, KeyError, TypeError):
        return None
    # Where `catalog.local_folder` has put it.
    folder = home() / "cache" / "models" / digest([server, source]) / DETECTOR_IN_MODEL
    return folder if (folder / "detector.json").is_file() else None


def _in_home(database: Path, asked: re.Match[str]) -> Path | None:
    try:
        with closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as connection:
            rows = connection.execute(_QUERY, asked.groupdict() | {"tag": FILES_TAG}).fetchall()
    except sqlite3.Error:
        return None
    if len(rows) != 1:
        return None
    source, created, files = rows[0]
    if not (logged := _SOURCE.fullmatch(source)):
        return None
    # Not the path in the database, which is where the home was when the version was made.
    folder = home() / "artifacts" / EXPERIMENT / "models" / logged[1] / "artifacts" / DETECTOR_IN_MODEL
    if not (folder / "detector.json").is_file() or (files and has_changed(folder, files, created)):
        return None
    return folder
