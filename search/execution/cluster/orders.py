"""What a Ray Job is to do. It travels as a file in the job's working folder."""

import os
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import BaseModel

from bertoxic.training.inputs import Inputs
from search.store.connection import is_remote
from search.store.json_files import read_stored, write_stored
from search.store.storage import Storage

ORDER_FILE = "order.json"


class Start(BaseModel):
    space: dict[str, Any]
    inputs: Inputs
    earlier_name: str | None


class Resume(BaseModel):
    trials: int | None
    time_budget: str | None


class Order(BaseModel):
    name: str
    task: Start | Resume
    storage: str | None
    defaults: dict[str, str]
    """Environment variables, for a head that does not set them itself."""

    def write(self, folder: Path) -> None:
        write_stored(Storage(str(folder / ORDER_FILE)), self)

    @classmethod
    def read(cls, folder: Path) -> Self:
        return read_stored(Storage(str(folder / ORDER_FILE)), cls)


def shared_addresses() -> dict[str, str]:
    """This shell's MLflow and storage, if other machines can use them, and without any login."""
    found = {}
    for name in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "BERTOXIC_STORAGE"):
        uri = os.environ.get(name, "")
        if uri.startswith("s3://") if name == "BERTOXIC_STORAGE" else is_remote(uri):
            parts = urlsplit(uri)
            found[name] = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    return found
