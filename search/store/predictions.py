"""What each run's model thinks of dev and of the harmless tuning posts. A vote is chosen from these."""

import io
from dataclasses import fields
from typing import NamedTuple

import numpy as np

from bertoxic.text.decoding import TokenPredictions
from search.store.storage import Storage

_FIELDS = [field.name for field in fields(TokenPredictions) if field.compare]


class RunPredictions(NamedTuple):
    dev: TokenPredictions
    """With `data.folds`, these are on the training posts."""
    harmless: TokenPredictions


def store_predictions(folder: Storage, run_id: str, predictions: RunPredictions) -> None:
    arrays = {
        f"{posts}.{name}": getattr(own, name)
        for posts, own in predictions._asdict().items()
        for name in _FIELDS
    }
    np.savez_compressed(content := io.BytesIO(), **arrays)
    _file(folder, run_id).write(content.getvalue())


def fetch_predictions(folder: Storage, run_id: str) -> RunPredictions | None:
    if not _file(folder, run_id).exists():
        return None
    with np.load(io.BytesIO(_file(folder, run_id).read())) as arrays:
        return RunPredictions._make(
            TokenPredictions(*(arrays[f"{posts}.{name}"][()] for name in _FIELDS))
            for posts in RunPredictions._fields
        )


def _file(folder: Storage, run_id: str) -> Storage:
    return folder / "predictions" / f"{run_id}.npz"
