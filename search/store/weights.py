"""The detectors and checkpoints in a search's storage: saving, reusing and discarding them."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pickle import UnpicklingError
from typing import TYPE_CHECKING, Any

import torch
from safetensors import SafetensorError

from bertoxic.core.errors import BertoxicError
from bertoxic.core.version import code_version
from bertoxic.detector import MANIFEST_FILE, Detector, save_without_encoders
from bertoxic.models.backbones.frozen import ENCODERS_FOLDER
from bertoxic.models.backbones.hub import CONFIG_FILE
from bertoxic.models.backbones.sharing import by_encoder
from bertoxic.models.base import part_fingerprints
from bertoxic.recipe.schema import Recipe, members_of
from search.common.scratch import scratch_folder, temporary_place
from search.store.storage import Storage, StorageError

if TYPE_CHECKING:
    from search.store.search import Search  # It loads MLflow, which a worker does without.


class StoredCheckpoints:
    def __init__(self, folder: Storage, run_id: str, every_seconds: float) -> None:
        self._folder, self._every = folder / "checkpoints" / run_id, every_seconds
        self._due = time.monotonic() + every_seconds

    def load(self, part: str) -> dict[str, Any] | None:
        if not (self._folder / part).exists():
            return None
        with (self._folder / part).reader() as file:
            try:
                return torch.load(file, map_location="cpu", weights_only=True)
            except (RuntimeError, EOFError, UnpicklingError):
                return None  # A damaged checkpoint costs its steps, not the run.

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, part: str, state: dict[str, Any]) -> None:
        started = time.monotonic()
        with (self._folder / part).writer() as file:
            try:
                torch.save(state, file)
            except RuntimeError as error:
                # torch hides a failed write behind its own failure to close the archive.
                raise error.__context__ if isinstance(error.__context__, OSError) else error from None
        # Slow storage gets fewer checkpoints, so that they never take over a twentieth of the time.
        self._due = time.monotonic() + (self._every and max(self._every, 20 * (time.monotonic() - started)))


def checkpoint_interval() -> float:
    return float(os.environ.get("BERTOXIC_CHECKPOINT_SECONDS", 60))


def store_detector(folder: Storage, run_id: str, detector: Detector) -> None:
    try:
        with scratch_folder() as scratch:
            save_without_encoders(detector, scratch / "detector")
            for identity, (deepest, *_) in by_encoder(detector.model.all_networks()).items():
                shared = f"{ENCODERS_FOLDER}/{identity}-{deepest.layers[-1]}"
                if not (folder / shared / CONFIG_FILE).exists():
                    deepest.encoder.save(scratch / identity, deepest.layers[-1])
                    (folder / shared).upload(scratch / identity, last=CONFIG_FILE)
                for name in (folder / shared).names():
                    folder.link(f"models/{run_id}/{ENCODERS_FOLDER}/{identity}/{name}", f"{shared}/{name}")
            (folder / "models" / run_id).upload(scratch / "detector", last=MANIFEST_FILE)
    except (OSError, SafetensorError) as error:
        raise StorageError(f"Cannot write a model to {temporary_place()}: {error}.") from None
    if not detector.record.cut_short:
        for fingerprint in part_fingerprints(detector.recipe):
            (folder / "parts" / f"{fingerprint}.{run_id}").write(b"")


def fetch_detector(folder: Storage, run_id: str) -> Detector | None:
    if not (folder / "models" / run_id / MANIFEST_FILE).exists():
        return None
    with scratch_folder() as scratch:
        return Detector.load((folder / "models" / run_id).download(scratch))


def find_reusable(folders: Iterable[Storage], recipe: Recipe, *, any_code: bool) -> list[Detector]:
    """Kept detectors that hold a network which this recipe would otherwise train.

    Other code might train it differently, so its networks count only with `any_code`.
    """
    reusable: dict[str, Detector] = {}
    wanted = {fingerprint for member in members_of(recipe) for fingerprint in part_fingerprints(member)}
    for folder in folders:
        for name in (folder / "parts").names():
            fingerprint, _, run_id = name.partition(".")
            if fingerprint in wanted and fingerprint not in reusable:
                with suppress(BertoxicError):  # The driver may be discarding it this very moment.
                    kept = fetch_detector(folder, run_id)
                    if kept and (any_code or kept.record.code_version == code_version()):
                        reusable |= dict.fromkeys(part_fingerprints(kept.recipe), kept)
    return list(dict.fromkeys(reusable.values()))


def with_weights(search: "Search") -> set[str]:
    """The ended runs that have files among the models, whole or not."""
    folders = {name.partition("/")[0] for name in (search.folder / "models").names(recursive=True)}
    return {run.id for run in search.runs.values() if run.ended and run.id in folders}


def discard_weights(search: "Search", run_ids: Iterable[str]) -> None:
    for run_id in run_ids:
        for fingerprint in part_fingerprints(Recipe.from_keys(search.runs[run_id].recipe)):
            (search.folder / "parts" / f"{fingerprint}.{run_id}").delete()
        (search.folder / "models" / run_id / MANIFEST_FILE).delete()
        (search.folder / "models" / run_id).delete()


def discard_all_but(search: "Search", kept: set[str]) -> None:
    """Tidy up after the last run: its checkpoints and features go too."""
    discard_weights(search, with_weights(search) - kept)
    (search.folder / "models").discard_drafts()
    linked = {part for name in (search.folder / "models").names(recursive=True) for part in name.split("/")}
    for shared in {
        name.partition("/")[0] for name in (search.folder / ENCODERS_FOLDER).names(recursive=True)
    }:
        if shared.partition("-")[0] not in linked:
            (search.folder / ENCODERS_FOLDER / shared).delete()
    (search.folder / "checkpoints").delete()
    (search.folder / "features").delete()
