"""A Detector is a trained model with its decoder."""

import json
import shutil
import tempfile
from collections.abc import Iterable, Sequence, Set
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import TypeAdapter

from bertoxic.core.errors import BertoxicError
from bertoxic.core.spans import MaskUnit, Post
from bertoxic.core.writing import written_whole
from bertoxic.data.hashes import is_among
from bertoxic.data.splits import Splits, load_harmless_report, load_splits
from bertoxic.metrics.record import TrainingRecord
from bertoxic.models.base import Model, model_class
from bertoxic.models.hardware.gpus import sees_gpu
from bertoxic.models.word_adapter import WordAdapter
from bertoxic.recipe.data_settings import DataSettings
from bertoxic.recipe.schema import Recipe, members_of
from bertoxic.recipe.variants import variant
from bertoxic.runtime.model import OnnxModel
from bertoxic.text.decoding import Decoder
from bertoxic.text.phrases import Found
from bertoxic.text.predicting import predict_posts
from bertoxic.upgrades import stamped, upgraded

MANIFEST_FILE = "detector.json"
HASHES_FILE = "trained_on.npy"
INHERITED_FILE = "base_trained_on.npy"
# A registered detector holds its networks a second time, in the form that serves them on a CPU.
ONNX_FOLDER = "onnx"


@dataclass(eq=False)
class Detector:
    """A trained model with its decoder, from `bertoxic.train`, `Detector.load` or `search.load_detector`.

    Example:
        [post] = bertoxic.Detector.load("my-model").predict(["What an idiot you are."])
    """

    recipe: Recipe
    decoder: Decoder
    record: TrainingRecord = field(repr=False)
    _model: Model | OnnxModel = field(repr=False)
    _training_hashes: Set[int] = field(repr=False)
    _inherited_hashes: Set[int] = field(default=frozenset(), repr=False)
    """The part of them that its base model, or an earlier one in that line, trained on."""

    def predict(
        self,
        texts: Iterable[str],
        threshold: float | None = None,
        *,
        mask: bool = False,
        mask_unit: MaskUnit | None = None,
    ) -> list[Post]:
        """One post for each text, in order, with its toxic spans and its score.

        Args:
            texts: The comments, or a table such as a DataFrame that has them in its column `text`.
            threshold: Posts whose score is under this get no span. Unset: the detector's own.
            mask: Give each text with stars for its spans and for every word that reaches the threshold.
            mask_unit: Mask each such `word`, its `sentence` or the whole `post`. It implies `mask`.
        """
        return predict_posts(self._model.predict_tokens, self.decoder.at(threshold), texts, mask, mask_unit)

    def words(self, texts: Sequence[str]) -> list[Post]:
        """One post for each text, with a span for every word. Its score is the model's, before any phrases.

        Args:
            texts: The comments.
        """
        found = self._model.predict_tokens(texts or [""])
        return list(map(Post, texts, found.spans(np.ones_like(found.opens_word), ~found.opens_word)))

    @cached_property
    def model(self) -> Model:
        """Its networks in torch, which are loaded now if it predicts without. Internal: it may change."""
        if isinstance(self._model, OnnxModel):
            return self.load(self._model.folder.parent, "cpu").model
        return self._model

    @property
    def size(self) -> int:
        """Parameters outside the embeddings, a measure of the cost of prediction."""
        return self._model.size

    @property
    def precision(self) -> str:
        """That of its matrix products on this machine: fp32, bf16, fp16 or int8."""
        return self._model.precision

    def trained_on(self, text: str) -> bool:
        """Whether it learned from this post in any form, itself or through a model that it built on."""
        return is_among(text, self._training_hashes)

    def save(self, folder: str | Path) -> None:
        """Write a self-contained folder. It appears whole or not at all, and replaces nothing.

        Args:
            folder: A new or empty folder.
        """
        self._save(Path(folder).resolve(), with_encoders=True)

    def _save(self, folder: Path, with_encoders: bool) -> None:
        check_unused(folder)
        # The manifest makes the folder a detector, so it comes last.
        with written_whole(folder, last=MANIFEST_FILE) as draft:
            _save_networks(self._model, draft, with_encoders)
            np.save(draft / HASHES_FILE, np.array(sorted(self._training_hashes), np.uint64))
            if self._inherited_hashes:
                np.save(draft / INHERITED_FILE, np.array(sorted(self._inherited_hashes), np.uint64))
            manifest = {
                "recipe": self.recipe.to_keys(),
                "decoder": asdict(self.decoder),
                "record": asdict(self.record),
            }
            (draft / MANIFEST_FILE).write_text(
                json.dumps(stamped("detector", manifest), indent=1), encoding="utf-8"
            )

    @classmethod
    def load(cls, folder: str | Path, device: str | None = None, precision: str = "auto") -> Self:
        """Open a saved detector. Without a GPU, a registered one predicts through ONNX Runtime.

        Args:
            folder: The detector's folder.
            device: Run in torch on this device, such as `cpu`. Unset: CUDA where there is one.
            precision: `auto` is the hardware's fastest, unless the detector was trained for another.
        """
        folder = Path(folder).resolve()
        if not (folder / MANIFEST_FILE).is_file():
            raise BertoxicError(
                f"{folder} has no {MANIFEST_FILE}. Give a folder written by `bertoxic train`."
            )
        try:
            manifest = upgraded("detector", json.loads((folder / MANIFEST_FILE).read_bytes()), folder)
            recipe = Recipe.from_keys(manifest["recipe"], folder)
            record = TypeAdapter(TrainingRecord).validate_python(manifest["record"])
            inherited = folder / INHERITED_FILE
            return cls(
                recipe,
                Decoder(**manifest["decoder"]),
                record,
                _load_served(folder, recipe, device, precision)
                or _load_as_trained(folder, recipe, record, device, precision),
                frozenset(np.load(folder / HASHES_FILE).tolist()),
                frozenset(
                    np.load(inherited).tolist() if inherited.exists() or recipe.data.base_model else ()
                ),
            )
        except (OSError, ValueError, KeyError) as error:
            raise BertoxicError(
                f"The detector in {folder} is damaged ({error}). Copy or train it again."
            ) from None


def _load_served(folder: Path, recipe: Recipe, device: str | None, precision: str) -> OnnxModel | None:
    if device or not (folder / ONNX_FOLDER).is_dir():
        return None
    has_encoder = any(variant(each.model.kind).has_encoder for each in members_of(recipe))
    # A version's requirements list neither package, and a host may have torch for something else.
    if (
        has_encoder
        and precision != "int8"
        and all(map(find_spec, ("safetensors", "transformers")))
        and sees_gpu()
    ):
        return None
    served = OnnxModel(folder / ONNX_FOLDER)
    return served if precision in ("auto", served.precision) else None


def _load_as_trained(
    folder: Path, recipe: Recipe, record: TrainingRecord, device: str | None, precision: str
) -> Model:
    if precision == "int8" and not any(
        variant(each.model.kind).shares_encoder for each in members_of(recipe)
    ):
        raise BertoxicError("Only a frozen encoder or a served form runs in int8. Use the precision auto.")
    if not variant(recipe.model.kind).network:
        return WordAdapter.load(folder, recipe)
    try:
        from safetensors import SafetensorError

        from bertoxic.models.hardware.devices import Device
    except ModuleNotFoundError as error:
        raise BertoxicError(
            f"Only the served form of this detector runs without {error.name}. "
            "Leave its device and precision unset, or install bertoxic-search."
        ) from None
    if precision == "auto" and recipe.train.precision == "fp32":
        precision = "fp32"
    elif precision == "auto" and record.device == "cpu, int8":
        precision = "int8"  # The features that its heads learned from.
    try:
        return model_class(recipe).load(folder, recipe, Device.choose(device, precision))
    except SafetensorError as error:
        raise ValueError(error) from None


def _save_networks(model: Model | OnnxModel, folder: Path, with_encoders: bool) -> None:
    if isinstance(model, OnnxModel):
        shutil.copytree(model.folder.parent, folder, copy_function=shutil.copyfile)
        return
    folder.mkdir()
    model.save(folder)
    if with_encoders and (networks := model.all_networks()):
        from bertoxic.models.backbones.sharing import save_encoders

        save_encoders(networks, folder)


def save_without_encoders(detector: Detector, folder: Path) -> None:
    """For a caller that has its frozen encoders stored already, and adds them to the folder."""
    detector._save(folder, with_encoders=False)  # noqa: SLF001


def served_by(model: OnnxModel, detector: Detector) -> Detector:
    """The detector with those networks in place of its own."""
    return replace(detector, _model=model)


def phrases_in(detector: Detector, text: str) -> Found:
    """The stretches of a text that its allowed and its denied phrases match."""
    found = detector.decoder.phrases([text], detector._model.predict_tokens([text]))  # noqa: SLF001
    return found[0] if found else ((), ())


def learned_by(base: Detector | None) -> Set[int]:
    """The hashes of the texts that cannot judge a model which starts from this one."""
    return base._training_hashes if base else frozenset()  # noqa: SLF001


def splits_of(detector: Detector, data: DataSettings | None = None) -> Splits:
    """Its posts, split as they were for its training. Neither its base model nor its test set is needed."""
    return load_splits(*_as_trained(detector, data))


def check_splits(detector: Detector, splits: Splits) -> Splits:
    """Refuse other posts than those whose hashes its training recorded."""
    recorded = detector.record.data_versions
    if changed := [split for split, version in splits.versions().items() if recorded.get(split) != version]:
        raise BertoxicError(
            f"The {' and '.join(changed)} posts differ from those that this detector was trained with "
            f"(data.train: {detector.recipe.data.train}), so its scores cannot be checked. Restore the data "
            "files. If they have not changed, its release read them by other rules: train it again."
        )
    return splits


def harmless_report_of(detector: Detector) -> list[str]:
    """The harmless texts that steered nothing in its training."""
    return load_harmless_report(*_as_trained(detector))


def _as_trained(
    detector: Detector, data: DataSettings | None = None
) -> tuple[DataSettings, Set[int], bool, bool]:
    data, record = data or detector.recipe.data, detector.record
    source = data.harmless_source(record.harmless_source)
    data = data.model_copy(update={"test": None, "harmless": source})
    return data, detector._inherited_hashes, record.split_by_exact_text, record.split_by_template  # noqa: SLF001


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
