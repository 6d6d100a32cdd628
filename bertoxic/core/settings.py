"""What the environment variables say."""

import os
from pathlib import Path

from platformdirs import user_data_path


def home() -> Path:
    """The folder of `mlflow.db`, artifacts, caches and searches."""
    return _folder("BERTOXIC_HOME") or user_data_path("bertoxic")


def data_dir() -> Path:
    return _folder("BERTOXIC_DATA_DIR") or home() / "data"


def offline() -> bool:
    return os.environ.get("BERTOXIC_OFFLINE", "").lower() in {"1", "true", "yes"}


def _folder(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(value).expanduser().resolve() if value else None
