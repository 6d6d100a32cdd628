"""What every backbone is: a network with a two-class head on its tokens, on whole sentences, or both."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from bertoxic.models.backbones import packing
from bertoxic.models.backbones.spans import SpanHead
from bertoxic.models.hardware.devices import Device, within_memory
from bertoxic.text.predicting import Head
from bertoxic.text.windows import Windows

if TYPE_CHECKING:
    from bertoxic.models.backbones.frozen_encoder import Features, FrozenEncoder
    from bertoxic.recipe.schema import Recipe

HEADS_FILE = "heads.safetensors"


# Gives the encoder of a name. A worker keeps the latest for its next trials.
Encoders = Callable[[str], "FrozenEncoder"]
Forward = Callable[[Head, Sequence[NDArray], Sequence[NDArray]], Tensor]


class FeatureStore(Protocol):
    """Keeps a frozen encoder's features, so that they are not computed twice."""

    def prepare(
        self, encoder: FrozenEncoder, device: Device, sequences: Sequence[NDArray], layers: Sequence[int]
    ) -> None: ...

    def read(
        self, encoder: FrozenEncoder, device: Device, ids: NDArray, layers: Sequence[int], into: Features
    ) -> bool:
        """False if it does not have them."""


class Stage(NamedTuple):
    """A function of one window, for an ONNX graph. Every tensor has a row for each token."""

    weights: nn.Module
    function: Callable[..., list[Tensor]]
    names: list[str]
    """Of the features: those that an encoder gives, or that a head takes."""
    takes_bounds: bool = False
    """Of a head on features that depend on their token alone. It reads many windows at once, and also takes
    the rows at which each token's window starts and ends."""
    takes_batches: bool = False
    """Of an encoder whose ids have a row for each of several windows."""


class Network(nn.Module, ABC):
    device: Device
    heads: nn.ModuleDict
    window: int
    context: str = "post"
    """As `model.context`."""
    size: int
    """Parameters outside the embeddings, which is what a token costs."""
    cache: FeatureStore | None = None
    shared_encoder: str | None = None
    """Equal for networks that can read one pass of one encoder."""
    is_padded = False
    """Each sequence of a pass takes the room of the longest."""
    splits_batches = True
    """Between the workers of a data-parallel training. Otherwise each of them takes every step whole."""

    @classmethod
    @abstractmethod
    def new(cls, recipe: Recipe, heads: Sequence[Head], device: Device, encoders: Encoders) -> Self: ...

    @classmethod
    @abstractmethod
    def load(cls, folder: Path, recipe: Recipe, heads: Sequence[Head], device: Device) -> Self: ...

    @abstractmethod
    def twin(self, recipe: Recipe, heads: Sequence[Head], device: Device) -> Self:
        """A network to copy this one's weights into. It can train without moving them here."""

    @abstractmethod
    def forward(self, head: Head, sequences: Sequence[NDArray], asked: Sequence[NDArray]) -> Tensor:
        """Logits at the `asked` positions of each sequence, one after the other."""

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    @abstractmethod
    def tokens_per_pass(self, training: bool) -> int: ...

    @abstractmethod
    def encoder_stage(self, readers: Sequence[Self]) -> Stage:
        """From ids to the features of all the `readers`, which share this network's encoder."""

    @abstractmethod
    def head_stage(self, head: Head) -> Stage:
        """From its features to logits."""

    def with_cache(self, cache: FeatureStore | None) -> Self:
        """The same weights, with this store for its features."""
        other = copy(self)
        other.cache = cache
        return other

    def start(self, sequences: Sequence[NDArray], is_new: bool) -> None:
        """Called before training, with the sequences that it will train on, in order."""

    def training_forward(self, kept: dict) -> Forward:
        """`forward` for a training. What it puts into `kept` is there for the next one."""
        return self

    def prepare(self, sequences: Sequence[NDArray]) -> None:
        """Called with the sequences that it is about to read."""

    def step_own_weights(self, learning_rate: float) -> None:
        """After a backward pass: move any weights that it trains itself, which are no parameters."""

    def sparse_tables(self) -> list[nn.Embedding]:
        """Make its large trained embeddings give sparse gradients, where that is quicker, and list them."""
        return []

    def trained_by(self, head: Head) -> Iterator[nn.Parameter]:
        """The parameters that a batch of this head moves."""
        for name, parameter in self.named_parameters():
            if parameter.requires_grad and (
                not name.startswith("heads.") or name.startswith(f"heads.{head}")
            ):
                yield parameter

    def set_dropout(self, rate: float) -> None:
        for module in self.modules():
            if isinstance(module, nn.Dropout):
                module.p = rate

    @torch.no_grad()
    def probabilities(self, head: Head, windows: Windows) -> NDArray[np.float32]:
        """How likely each owned token is toxic, or under the sentence head each window."""
        sequences = windows.each(windows.ids)
        is_asked = windows.each(windows.is_own) if head == "tokens" else [np.ones(1)] * len(sequences)
        asked = [own.nonzero()[0] for own in is_asked]

        def run(group: list[int]) -> Tensor:
            return self(head, [sequences[index] for index in group], [asked[index] for index in group])

        self.eval()
        self.prepare(sequences)
        passes = packing.chunks(
            [len(ids) for ids in sequences], self.tokens_per_pass(training=False), self.is_padded
        )
        with self.device.autocast():
            groups, logits = zip(*within_memory(run, passes), strict=True)
        order = [index for group in groups for index in group]
        flat = torch.cat(logits).softmax(-1)[:, 1].cpu().numpy()
        return flat[np.repeat(order, [len(asked[index]) for index in order]).argsort(kind="stable")]


def worst_words(hidden: Tensor, lengths: NDArray, device: Device) -> Tensor:
    """A sentence is as toxic as its worst word: the maxima over sequences of these lengths, end to end."""
    owners = device.put(np.repeat(np.arange(len(lengths)), lengths))[:, None].expand_as(hidden)
    pooled = hidden.new_zeros(len(lengths), hidden.size(1))
    return pooled.scatter_reduce(0, owners, hidden, "amax", include_self=False)


def new_heads(names: Sequence[Head], width: int, longest_span: int = 0) -> nn.ModuleDict:
    heads = nn.ModuleDict()
    for name in names:
        extracts = name == "tokens" and longest_span
        heads[name] = head = SpanHead(width, longest_span) if extracts else nn.Linear(width, 2)
        nn.init.normal_(head.weight, std=0.02)
        nn.init.zeros_(head.bias)
    return heads
