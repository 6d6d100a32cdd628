"""A Recipe describes one variant completely. Users address its fields by dotted keys."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

import yaml
from pydantic import Field, field_validator, model_validator

from bertoxic.config import FORMAT_KEY, Settings, check_format, flatten, read_yaml

RECIPE_FORMAT = 1

Operation = Literal["sr", "ri", "rs", "rd"]
OPERATIONS: tuple[Operation, ...] = get_args(Operation)
Share = Annotated[float, Field(gt=0, le=1)]


class DataSettings(Settings):
    train: str = "semeval:train"
    dev: str | None = None
    """Unset: the dev set of a built-in source, or else a tenth of `train`."""
    harmless: str | None = None
    """Harmless posts to count false alarms on. Unset: the bundled everyday comments."""
    holdout: Annotated[float, Field(ge=0, le=0.5)] = 0.1
    drop_dev_from_train: bool = True
    text_column: str | None = None
    spans_column: str | None = None
    encoding: str | None = None


class ModelSettings(Settings):
    encoder: str = Field("google-bert/bert-base-cased", min_length=1)
    ensemble: Literal["none", "late_fusion", "multi_task"] = "none"
    window: int = Field(512, ge=16)
    """Tokens read at once, or the encoder's own limit if that is lower."""


class TrainSettings(Settings):
    seed: int = Field(0, ge=0, lt=2**32)
    epochs: float = Field(2, gt=0, le=1000)
    max_tokens: int | None = Field(None, gt=0)
    """Ends each network's training early; the learning-rate schedule shrinks to fit."""
    batch_size: int = Field(16, ge=1)
    learning_rate: float = Field(5e-5, gt=0)
    weight_decay: float = Field(0.01, ge=0)
    warmup: float = Field(0.1, ge=0)
    """Below 1 a share of the steps, otherwise their number."""
    dropout: float | None = Field(None, ge=0, lt=1)
    """Unset: the encoder's own rates."""
    max_grad_norm: float = Field(1, gt=0)
    harmless_sentences: int = Field(4000, ge=0)
    harmless_noise: float = Field(0, ge=0, le=1)
    """The share of the content words in those sentences that are replaced by random ones."""
    reports_per_epoch: int = Field(4, ge=1)
    patience: int = Field(4, ge=0)
    """Stop after this many reports without a better dev score; 0 never stops."""
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    threads: int | None = Field(None, ge=1)
    """CPU threads. They change the rounding, so a search records them for an exact rerun."""


class EdaSettings(Settings):
    operations: tuple[Operation, ...] = ()
    alpha: Share = 0.1

    @field_validator("operations")
    @classmethod
    def _as_a_set(cls, operations: tuple[Operation, ...]) -> tuple[Operation, ...]:
        return tuple(operation for operation in OPERATIONS if operation in operations)


class HateXplainSettings(Settings):
    filter: Literal["none", "all", "toxic_only"] = "none"
    agreement: Literal["intersection", "majority"] = "intersection"
    unmark_stop_words: bool = True


class DecoderSettings(Settings):
    kind: Literal["auto", "paper", "relative"] = "auto"
    threshold: Share = 0.5
    ratio: Share | None = None
    floor: Share | None = None
    fill_gaps: bool = True
    whole_words: bool = True
    max_false_alarms: Annotated[float, Field(ge=0, le=1)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _fixed_values_name_the_kind(cls, values: Any) -> Any:
        # Someone who fixes a ratio or a floor does not expect a decoder that has neither.
        if isinstance(values, dict) and "kind" not in values and (values.get("ratio") or values.get("floor")):
            return {**values, "kind": "relative"}
        return values


# A key on the left matters only while the key on the right has none of the listed values.
CONDITIONS: dict[str, tuple[str, tuple[Any, ...]]] = {
    "train.harmless_noise": ("train.harmless_sentences", (0,)),
    "eda.alpha": ("eda.operations", ([],)),
    "hatexplain.agreement": ("hatexplain.filter", ("none",)),
    "hatexplain.unmark_stop_words": ("hatexplain.filter", ("none",)),
    "decoder.threshold": ("decoder.kind", ("relative",)),
    "decoder.whole_words": ("decoder.kind", ("relative",)),
    "decoder.ratio": ("decoder.kind", ("paper",)),
    "decoder.floor": ("decoder.kind", ("paper",)),
}


class Recipe(Settings):
    """Build one with `Recipe.from_keys({"eda.alpha": 0.3, ...})` or `Recipe.load(path)`."""

    data: DataSettings = DataSettings()
    model: ModelSettings = ModelSettings()
    train: TrainSettings = TrainSettings()
    eda: EdaSettings = EdaSettings()
    hatexplain: HateXplainSettings = HateXplainSettings()
    decoder: DecoderSettings = DecoderSettings()

    @classmethod
    def load(cls, path: str | Path, overrides: Mapping[str, Any] | None = None) -> Self:
        """Read a recipe file. Paths in it are relative to it; those in `overrides` to the working folder."""
        path = Path(path)
        keys = flatten(check_format(read_yaml(path), RECIPE_FORMAT, path), cls.known_keys(), path)
        return cls.from_keys(anchor_paths(keys, path.parent) | anchor_paths(overrides or {}, Path()), path)

    def to_keys(self) -> dict[str, Any]:
        """The dotted keys that matter to this recipe, with plain values."""
        keys = flatten(self.model_dump(mode="json"), self.known_keys())
        return {key: value for key, value in keys.items() if matters(key, keys)}

    def to_yaml(self) -> str:
        return yaml.safe_dump(
            {FORMAT_KEY: RECIPE_FORMAT, **self.to_keys()}, sort_keys=False, allow_unicode=True
        )

    def replace(self, keys: Mapping[str, Any]) -> Self:
        return self.from_keys(self.to_keys() | dict(keys))

    def fingerprint(self, *ignored: str) -> str:
        """Equal for recipes that train the same thing, leaving out the keys that start with `ignored`."""
        ignored += ("train.threads",)
        return digest({key: value for key, value in self.to_keys().items() if not key.startswith(ignored)})


def matters(key: str, keys: Mapping[str, Any]) -> bool:
    """Whether `key` has any effect, given the other keys of its recipe."""
    if key not in CONDITIONS:
        return True
    parent, silencing_values = CONDITIONS[key]
    return keys[parent] not in silencing_values


def is_built_in(source: str) -> bool:
    return source.startswith(("semeval:", "sample:"))


def anchor_paths(keys: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Make data files and local encoders absolute, since trials run in other folders."""

    def anchor(key: str, value: Any) -> Any:
        if not isinstance(value, str) or not value:
            return value
        path = (folder / Path(value).expanduser()).resolve()
        is_data_file = key in {"data.train", "data.dev", "data.harmless"} and not is_built_in(value)
        return str(path) if is_data_file or (key == "model.encoder" and path.is_dir()) else value

    return {key: anchor(key, value) for key, value in keys.items()}


def digest(value: Any) -> str:
    """A short, stable hash of JSON-like data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
