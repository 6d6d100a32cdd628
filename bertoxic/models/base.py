"""What every model is, and which networks a recipe's has. This imports no torch."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Self

from bertoxic.recipe.schema import Recipe, method_of
from bertoxic.recipe.variants import METHODS, variant
from bertoxic.text.decoding import TokenPredictions
from bertoxic.text.predicting import Head

if TYPE_CHECKING:
    from bertoxic.models.hardware.devices import Device
    from bertoxic.models.network import FeatureStore, Network

_TOKEN_TASK_KEYS = (
    "eda.",
    "hatexplain.",
    "decoder.",
    "train.harmless_",
    "train.soft_targets",
    "train.rated_posts",
    "train.damp_above",
    "train.teacher_",
    "train.unlabelled_",
    "data.teacher",
    "data.unlabelled",
)


@dataclass(frozen=True)
class Part:
    """One network of a model. With two heads, it trains on batches of both tasks in shuffled order."""

    name: str
    heads: tuple[Head, ...]

    def fingerprint(self, recipe: Recipe) -> str:
        """Equal wherever this part would be trained the same way, so that one can stand in for another."""
        ignored = () if "tokens" in self.heads else _TOKEN_TASK_KEYS
        # The built-in methods share their loss.
        method = ("model.ensemble",) if recipe.model.ensemble in METHODS else ()
        return f"{self.name}-{recipe.fingerprint(*method, *ignored)}"


TAGGER = Part("tagger", ("tokens",))
# By method. A vote's networks belong to its members, and a user's method is the tagger with another loss.
_PARTS = {
    "late_fusion": (TAGGER, Part("classifier", ("sentences",))),
    "multi_task": (Part("shared", ("tokens", "sentences")),),
    "vote": (),
}


class Learner(ABC):
    """Weights that the training loop moves step by step."""

    steps: int
    reports: int
    """How often the loop evaluates on dev."""

    @abstractmethod
    def step(self, number: int) -> tuple[Any, int]:
        """Take step `number`, counted from 1. Returns its loss, and the number of tokens in it."""

    @abstractmethod
    def copy_weights(self) -> Any: ...

    @abstractmethod
    def load_weights(self, weights: Any) -> None: ...

    def state_dict(self) -> dict[str, Any] | None:
        """What another process needs to go on from here, if one can."""
        return None

    def load_state_dict(self, state: dict[str, Any]) -> None:
        raise NotImplementedError


class Model(ABC):
    @abstractmethod
    def predict_tokens(self, texts: Sequence[str]) -> TokenPredictions: ...

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    @classmethod
    @abstractmethod
    def load(cls, folder: Path, recipe: Recipe, device: Device) -> Self: ...

    def all_networks(self) -> list[Network]:
        return []

    def with_cache(self, cache: FeatureStore | None) -> Self:
        """The same weights, with this store for the features of any frozen encoder."""
        return self

    @property
    def size(self) -> int:
        """Parameters outside the embeddings, which is what a token costs."""
        return sum(network.size for network in self.all_networks())

    @property
    def precision(self) -> str:
        precisions = (network.device.precision for network in self.all_networks())
        return next((each for each in precisions if each != "fp32"), "fp32")


def model_class(recipe: Recipe) -> type[Model]:
    if not variant(recipe.model.kind).network:
        return resolve_name("bertoxic.models.word_adapter:WordAdapter")
    if method_of(recipe) == "vote":
        return resolve_name("bertoxic.models.vote:Vote")
    return resolve_name("bertoxic.models.neural:NeuralModel")


def network_class(recipe: Recipe) -> type[Network]:
    return resolve_name(str(variant(recipe.model.kind).network))


def parts_of(recipe: Recipe) -> tuple[Part, ...]:
    return _PARTS.get(method_of(recipe), (TAGGER,)) if variant(recipe.model.kind).network else ()


def part_fingerprints(recipe: Recipe) -> list[str]:
    return [part.fingerprint(recipe) for part in parts_of(recipe)]
