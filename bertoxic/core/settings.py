"""What the environment variables say."""

import os
import re
from pathlib import Path

from platformdirs import user_data_path

from bertoxic.core.errors import BertoxicError


def home() -> Path:
    """The folder of `mlflow.db`, artifacts, caches and searches."""
    return _folder("BERTOXIC_HOME") or user_data_path("bertoxic")


def data_dir() -> Path:
    return _folder("BERTOXIC_DATA_DIR") or home() / "data"


def cache_dir() -> Path:
    return _folder("BERTOXIC_CACHE_DIR") or home() / "cache"


def cache_bytes() -> int:
    """The most that the cached features may take."""
    value = os.environ.get("BERTOXIC_CACHE_GB") or "20"
    if not re.fullmatch(r"\d+(\.\d+)?", value):
        raise BertoxicError(f"BERTOXIC_CACHE_GB is '{value}'. Set it to a number of gigabytes, such as 20.")
    return int(float(value) * 1e9)


def offline() -> bool:
    return os.environ.get("BERTOXIC_OFFLINE", "").lower() in {"1", "true", "yes"}


def _folder(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(value).expanduser().resolve() if value else None
