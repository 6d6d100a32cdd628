"""What the checks work with: a device, a size, and encoders with random weights."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bertoxic import Recipe
from bertoxic.models.devices import Device
from bertoxic.training.corpus import Corpus
from tests.encoders import make_encoder

HALF_PRECISIONS = ("bf16", "fp16")


class CheckFailedError(Exception):
    pass


def expect(holds: object, complaint: str) -> None:
    """Unlike `assert`, this also works under `python -O`."""
    if not holds:
        raise CheckFailedError(complaint)


def shape(width: int, depth: int, heads: int, **more: int) -> dict[str, int]:
    layers = {"hidden_size": width, "num_hidden_layers": depth, "num_attention_heads": heads}
    return {**layers, "intermediate_size": 4 * width, **more}


@dataclass(frozen=True)
class Size:
    checked: dict[str, int]
    """The shape of the encoders that are compared with the CPU."""
    checked_steps: int
    other_families: tuple[str, ...]
    timed: dict[str, int]
    """The shape of the encoder in the benchmarks."""
    timed_steps: int
    timed_posts: int
    rounds: int
    most_sharing: int


SIZES = {
    "small": Size(shape(32, 2, 2), 24, (), shape(32, 2, 2, vocab_size=2000), 4, 48, 1, 2),
    # Attention heads of 64 get the kernels that real encoders do. The timed one is bert-base-cased's shape.
    "full": Size(
        shape(128, 2, 2),
        48,
        ("roberta", "distilbert", "modernbert"),
        shape(768, 12, 12, vocab_size=28996, max_position_embeddings=512),
        40,
        1000,
        3,
        8,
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
            "train.learning_rate": 0.08 / self.size.checked["hidden_size"],
            "train.harmless_sentences": 0,
            "train.reports_per_epoch": 1,
            "train.patience": 0,
            "head.learning_rate": 5e-3,
            "decoder.kind": "paper",
        }
        return Recipe.from_keys(brief | keys)

    def corpus(self, recipe: Recipe) -> Corpus:
        name = recipe.model.encoder
        if name not in self._corpora:
            self._corpora[name] = Corpus.for_recipe(self.recipe({"model.encoder": name}))
        return self._corpora[name]
