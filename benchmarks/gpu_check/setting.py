"""What the checks work with: a device, a size, and encoders with random weights."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch

from bertoxic import Recipe
from bertoxic.models.hardware.devices import Device
from bertoxic.training.corpus import Corpus
from tests.encoders import make_encoder

HALF_PRECISIONS = ("bf16", "fp16")


class CheckFailedError(Exception):
    pass


def expect(holds: object, complaint: str) -> None:
    """Unlike `assert`, this also works under `python -O`."""
    if not holds:
        raise CheckFailedError(complaint)


def settled_loss_scale() -> AbstractContextManager:
    """fp16 skips its first steps until the scale is low enough, which would set so short a run apart."""
    return patch("torch.amp.GradScaler", partial(torch.amp.GradScaler, init_scale=256))


def shape(width: int, depth: int, heads: int, **more: int) -> dict[str, int]:
    layers = {"hidden_size": width, "num_hidden_layers": depth, "num_attention_heads": heads}
    return {**layers, "intermediate_size": 4 * width, **more}


@dataclass(frozen=True)
class Size:
    checked: dict[str, int]
    """The shape of the encoders that are compared with the CPU."""
    checked_steps: int
    batch_size: int
    learning_rate: float
    """Low enough that a rounding does not send a run another way."""
    other_families: tuple[str, ...]
    timed: dict[str, int]
    """The shape of the encoder in the benchmarks."""
    timed_steps: int
    timed_posts: int
    rounds: int
    most_sharing: int


SIZES = {
    "small": Size(
        checked=shape(32, 2, 2),
        checked_steps=24,
        batch_size=16,
        learning_rate=2.5e-3,
        other_families=(),
        timed=shape(32, 2, 2, vocab_size=2000, max_position_embeddings=512),
        timed_steps=4,
        timed_posts=48,
        rounds=1,
        most_sharing=2,
    ),
    "full": Size(
        # Attention heads of 64 get the kernels that real encoders do.
        checked=shape(128, 2, 2),
        checked_steps=64,
        batch_size=32,
        learning_rate=1.5e-3,
        other_families=("roberta", "distilbert", "modernbert", "mpnet"),
        # That of bert-base-cased.
        timed=shape(768, 12, 12, vocab_size=28996, max_position_embeddings=512),
        timed_steps=30,
        timed_posts=1000,
        rounds=2,
        most_sharing=8,
    ),
}


@dataclass
class Setting:
    device: Device
    size: Size
    folder: Path
    _corpora: dict[str, Corpus] = field(default_factory=dict)

    @property
    def place(self) -> str:
        return self.device.place.type

    def encoder(self, family: str, timed: bool = False) -> str:
        folder = self.folder / f"{family}{'-timed' * timed}"
        if not folder.exists():
            make_encoder(family, folder, **(self.size.timed if timed else self.size.checked))
        return str(folder)

    def recipe(self, keys: dict[str, Any]) -> Recipe:
        """A few steps on the bundled sample."""
        brief = {
            "data.train": "sample:train",
            "model.encoder": self.encoder("bert"),
            "train.epochs": 0.01,
            "train.min_steps": self.size.checked_steps,
            "train.learning_rate": self.size.learning_rate,
            "train.harmless_sentences": 0,
            "train.reports_per_epoch": 1,
            "train.patience": 0,
            "train.batch_size": self.size.batch_size,
            "head.learning_rate": 4e-3,
            "ngram.min_steps": self.size.checked_steps,
        }
        return Recipe.from_keys(brief | keys)

    def corpus(self, recipe: Recipe) -> Corpus:
        name = recipe.model.encoder
        if name not in self._corpora:
            self._corpora[name] = corpus = Corpus.for_recipe(self.recipe({"model.encoder": name}))
            # Scoring would take longer than the few steps do.
            splits = corpus.splits
            splits = replace(splits, dev=splits.dev[:30], harmless_tuning=splits.harmless_tuning[:8])
            corpus.inputs = replace(corpus.inputs, splits=splits)
        return self._corpora[name]
