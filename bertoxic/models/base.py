"""What every model variant is, and what it may ask of the training. This imports no torch."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

from bertoxic.core.spans import Post
from bertoxic.recipe.plugins import Plugin
from bertoxic.recipe.schema import Recipe
from bertoxic.recipe.variants import METHODS, variant
from bertoxic.text.decoding import TokenPredictions
from bertoxic.text.predicting import Head
from bertoxic.text.sentences import SentenceSplitter
from bertoxic.text.tokens import Tokenizer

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


class Trainer(Protocol):
    """The training, as a variant sees it."""

    @property
    def tokenizer(self) -> Tokenizer: ...

    @property
    def splitter(self) -> SentenceSplitter: ...

    def posts(self) -> list[Post]:
        """The training posts, with all that the recipe adds to them."""

    def plugin(self, name: str) -> Plugin: ...

    def fit(self, name: str, learner: Learner, model: Model) -> None:
        """Run the loop, and leave the learner with the weights under which `model` did best on dev."""

    def train_network(self, part: Part) -> Network: ...

    def train_member(self, name: str, recipe: Recipe) -> Model: ...


class Model(ABC):
    parts: ClassVar[tuple[Part, ...]] = ()
    """Its own networks. A word model has none, and a vote's belong to its members."""

    @classmethod
    @abstractmethod
    def train(cls, recipe: Recipe, trainer: Trainer) -> Self: ...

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
    kind = variant(recipe.model.kind)
    if not kind.network:
        return resolve_name("bertoxic.models.word_adapter:WordAdapter")
    # Of a method that is not installed only the loss is taken, so that its models predict without it.
    method = "none" if ":" in recipe.model.ensemble else recipe.model.ensemble
    return resolve_name(str(kind.model or variant(method).model))


def network_class(recipe: Recipe) -> type[Network]:
    return resolve_name(str(variant(recipe.model.kind).network))


def part_fingerprints(recipe: Recipe) -> list[str]:
    return [part.fingerprint(recipe) for part in model_class(recipe).parts]
