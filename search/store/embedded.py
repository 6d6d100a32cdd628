"""MLflow's database in the home folder, which goes wherever that folder goes.

MLflow stores absolute paths and has no call to change them, so they are rewritten in its tables.
"""

import os
import re
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import quote, unquote

from mlflow import MlflowClient
from mlflow.utils.file_utils import local_file_uri_to_path
from platformdirs import user_cache_path
from sqlalchemy import make_url

from bertoxic.core.settings import home
from bertoxic.core.writing import written_whole
from bertoxic.recipe.schema import digest
from search.common.names import NAME
from search.common.scratch import scratch_folder
from search.store.tags import EXPERIMENT_PREFIX, REGISTRY_EXPERIMENT, STORAGE_TAG

# As long as MLflow itself waits for a lock.
LOCK_SECONDS = 20
# Each table and column that says where files are.
LOCATIONS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
_OURS = re.compile(f"file:.*/artifacts/({REGISTRY_EXPERIMENT}|{EXPERIMENT_PREFIX}{NAME.pattern})")


def database_file() -> Path:
    return home() / "mlflow.db"


def sqlite_uri(file: Path) -> str:
    return "sqlite:///" + re.sub(r"[%?\x00-\x1f]", lambda match: quote(match[0]), str(file))


def sqlite_file(uri: str) -> Path | None:
    name = uri.startswith("sqlite:///") and make_url(uri).database
    return Path(name) if name else None


def artifact_location(experiment: str) -> str:
    return (_plain_home() / "artifacts" / experiment).as_uri()


def link_home() -> None:
    """MLflow loads no model from a path that holds the likes of `%20`, so it gets a link to such a home."""
    if (link := _plain_home()) != home():
        link.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            link.symlink_to(home(), target_is_directory=True)


def create_database() -> None:
    """The file appears whole, since MLflow cannot go on with tables that it was stopped in making."""
    with scratch_folder() as scratch, written_whole(database_file()) as draft:
        source = _misplaced_database() or scratch / "mlflow.db"
        MlflowClient(sqlite_uri(source), sqlite_uri(source)).search_registered_models(max_results=1)
        with closing(sqlite3.connect(source, LOCK_SECONDS)) as made, closing(sqlite3.connect(draft)) as copy:
            made.backup(copy)


def follow_home() -> None:
    """If the home was copied or moved, point the database at the new place. The old one is never written."""
    with closing(sqlite3.connect(database_file(), LOCK_SECONDS)) as database, database:
        moved = {old: name for old, name in _locations(database).items() if old != artifact_location(name)}
        for old, name in moved.items():
            _fetch_missing(database, old, artifact_location(name))
        for old, name in moved.items():
            for table, column in LOCATIONS:
                database.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE instr({column} || '/', :old || '/') = 1",
                    {"old": old, "new": artifact_location(name)},
                )
            _move_search(database, name, old)


def _plain_home() -> Path:
    path = str(home())
    return home() if unquote(path) == path else user_cache_path("bertoxic") / "homes" / digest([path])


def _locations(database: sqlite3.Connection) -> dict[str, str]:
    """Those of our experiments, in whichever home, each with the name that it had before any renaming."""
    stored = database.execute("SELECT artifact_location FROM experiments").fetchall()
    return {found[0]: found[1] for (location,) in stored if (found := _OURS.fullmatch(location or ""))}


def _move_search(database: sqlite3.Connection, experiment: str, old_location: str) -> None:
    """A search that was given a storage outside the home stays there."""
    old_home = local_file_uri_to_path(old_location.removesuffix(f"/artifacts/{experiment}"))
    inside = Path("searches", experiment.removeprefix(EXPERIMENT_PREFIX))
    old = Path(old_home, inside)
    database.execute(
        "UPDATE experiment_tags SET value = ? WHERE key = ? AND value IN (?, ?)",
        (os.path.realpath(home() / inside), STORAGE_TAG, str(old), os.path.realpath(old)),
    )


def _fetch_missing(database: sqlite3.Connection, old: str, new: str) -> None:
    """In a home that had moved, version 0.1.0 went on writing the files of runs and models to the old one."""
    query = "SELECT artifact_uri FROM runs UNION SELECT artifact_location FROM logged_models"
    for (location,) in database.execute(query).fetchall():
        if location and location.startswith(f"{old}/"):
            source = Path(local_file_uri_to_path(location))
            target = Path(local_file_uri_to_path(new + location.removeprefix(old)))
            for file in (Path(folder, name) for folder, _, names in os.walk(source) for name in names):
                if not (copy := target / file.relative_to(source)).exists():
                    with written_whole(copy) as draft:
                        shutil.copy(file, draft)


def _misplaced_database() -> Path | None:
    """Version 0.1.0 left `%` and `?` in the address unquoted, and so kept this home's database elsewhere."""
    file = sqlite_file(f"sqlite:///{database_file()}")
    if file and file.is_file():
        with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(file, LOCK_SECONDS)) as database:
            if any(place.startswith(f"{home().as_uri()}/") for place in _locations(database)):
                return file
    return None
