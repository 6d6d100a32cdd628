"""A Detector is a trained model with its decoder."""

import json
import tempfile
from collections.abc import Iterable, Set
from dataclasses import asdict, dataclass, field
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import TypeAdapter
from safetensors import SafetensorError

from bertoxic.core.config import FORMAT_KEY, check_format
from bertoxic.core.data_settings import DataSettings
from bertoxic.core.errors import BertoxicError
from bertoxic.core.recipe import Recipe
from bertoxic.core.record import TrainingRecord
from bertoxic.core.spans import Post
from bertoxic.data.splits import Splits, load_harmless_report, load_splits, text_hash
from bertoxic.models.base import Model, model_class
from bertoxic.models.devices import Device
from bertoxic.models.frozen import save_encoders
from bertoxic.text.decoding import Decoder

DETECTOR_FORMAT = 1
MANIFEST_FILE = "detector.json"
HASHES_FILE = "trained_on.npy"
INHERITED_FILE = "base_trained_on.npy"
POSTS_AT_ONCE = 2000


@dataclass(eq=False)
class Detector:
    """Get one from `bertoxic.train` or `Detector.load`."""

    recipe: Recipe
    decoder: Decoder
    record: TrainingRecord = field(repr=False)
    model: Model = field(repr=False)
    """Internal: it may change in any release."""
    _training_hashes: Set[int] = field(repr=False)
    _inherited_hashes: Set[int] = field(default=frozenset(), repr=False)
    """The part of them that its base model, or an earlier one in that line, trained on."""

    def predict(self, texts: Iterable[str], threshold: float | None = None) -> list[Post]:
        """One post for each text, in order, with its toxic spans and its score.

        Posts whose score is under `threshold` get no span. Unset, it is the one that training chose.
        """
        decoder = self.decoder.at(threshold)
        if isinstance(texts, str):
            raise BertoxicError("predict takes a list of texts. For one text, call predict([text]).")
        posts: list[Post] = []
        waiting = iter(texts)
        while chunk := list(islice(waiting, POSTS_AT_ONCE)):
            for number, text in enumerate(chunk, start=len(posts) + 1):
                if not isinstance(text, str):
                    raise BertoxicError(f"Text number {number} is {text!r}, not a string.")
            posts += decoder.posts(chunk, self.model.predict_tokens(chunk))
        return posts

    @property
    def size(self) -> int:
        """Parameters outside the embeddings, a measure of the cost of prediction."""
        return self.model.size

    @property
    def precision(self) -> str:
        """That of its matrix products on this machine: fp32, bf16 or fp16."""
        return self.model.precision

    def trained_on(self, text: str) -> bool:
        """Whether it learned from this text, itself or through the detectors that it started from."""
        return text_hash(text) in self._training_hashes

    def save(self, folder: str | Path) -> None:
        """Write a self-contained folder. It appears whole or not at all, and replaces nothing."""
        folder = Path(folder).resolve()
        check_unused(folder)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".saving-") as scratch:
            draft = Path(scratch) / "detector"
            draft.mkdir()
            self.model.save(draft)
            save_encoders(self.model.all_networks(), draft)
            np.save(draft / HASHES_FILE, np.array(sorted(self._training_hashes), np.uint64))
            if self._inherited_hashes:
                np.save(draft / INHERITED_FILE, np.array(sorted(self._inherited_hashes), np.uint64))
            manifest = {
                FORMAT_KEY: DETECTOR_FORMAT,
                "recipe": self.recipe.to_keys(),
                "decoder": asdict(self.decoder),
                "record": asdict(self.record),
            }
            (draft / MANIFEST_FILE).write_text(json.dumps(manifest, indent=1), encoding="utf-8")
            folder.mkdir(exist_ok=True)
            # The manifest makes the folder a detector, so it comes last.
            for entry in sorted(draft.iterdir(), key=lambda entry: entry.name == MANIFEST_FILE):
                entry.rename(folder / entry.name)

    @classmethod
    def load(cls, folder: str | Path, device: str | None = None, precision: str = "auto") -> Self:
        """Open a saved detector, on CUDA where there is one.

        The `auto` precision is the hardware's fastest, unless the recipe asks for fp32.
        """
        folder = Path(folder).resolve()
        if not (folder / MANIFEST_FILE).is_file():
            raise BertoxicError(
                f"{folder} has no {MANIFEST_FILE}. Give a folder written by `bertoxic train`."
            )
        try:
            manifest = check_format(
                json.loads((folder / MANIFEST_FILE).read_bytes()), DETECTOR_FORMAT, folder
            )
            recipe = Recipe.from_keys(manifest["recipe"], folder)
            in_fp32 = precision == "auto" and recipe.train.precision == "fp32"
            chosen = Device.choose(device, "fp32" if in_fp32 else precision)
            return cls(
                recipe,
                Decoder(**manifest["decoder"]),
                TypeAdapter(TrainingRecord).validate_python(manifest["record"]),
                model_class(recipe).load(folder, recipe, chosen),
                frozenset(np.load(folder / HASHES_FILE).tolist()),
                frozenset(np.load(folder / INHERITED_FILE).tolist() if recipe.data.base_model else ()),
            )
        except (OSError, ValueError, KeyError, SafetensorError) as error:
            raise BertoxicError(
                f"The detector in {folder} is damaged ({error}). Copy or train it again."
            ) from None


def learned_by(base: Detector | None) -> Set[int]:
    """The hashes of the texts that cannot judge a model which starts from this one."""
    return base._training_hashes if base else frozenset()  # noqa: SLF001


def splits_of(detector: Detector, data: DataSettings | None = None) -> Splits:
    """Its posts, split as they were for its training. Neither its base model nor its test set is needed."""
    return load_splits(_as_trained(detector, data), detector._inherited_hashes)  # noqa: SLF001


def harmless_report_of(detector: Detector) -> list[str]:
    """The harmless texts that steered nothing in its training."""
    return load_harmless_report(_as_trained(detector), detector._inherited_hashes)  # noqa: SLF001


def _as_trained(detector: Detector, data: DataSettings | None = None) -> DataSettings:
    data = data or detector.recipe.data
    source = data.harmless_source(detector.record.harmless_source)
    return data.model_copy(update={"test": None, "harmless": source})


def check_unused(folder: Path) -> None:
    """Make sure that a detector can be saved there, without replacing anything."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise BertoxicError(
            f"{folder} already exists and is not an empty folder. Choose another, or remove it."
        )
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder.parent).close()
    except OSError as error:
        raise BertoxicError(
            f"Cannot write to {folder.parent}: {error.strerror}. Choose another folder."
        ) from None
