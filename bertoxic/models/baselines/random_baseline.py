"""The task's random baseline: each character is toxic with probability one half."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from bertoxic.data.hashes import text_hash
from bertoxic.models.base import Model, Trainer
from bertoxic.models.hardware.devices import Device
from bertoxic.recipe.schema import Recipe
from bertoxic.text.decoding import TokenPredictions
from bertoxic.text.tokens import as_words


@dataclass
class RandomBaseline(Model):
    seed: int

    @classmethod
    def train(cls, recipe: Recipe, trainer: Trainer) -> Self:
        return cls(recipe.train.seed)

    def predict_tokens(self, texts: Sequence[str]) -> TokenPredictions:
        """The seed and the text decide the draws, so that a registered model reproduces its scores."""
        characters = [as_words(range(len(text)), range(1, len(text) + 1)) for text in texts]
        draws = [
            np.random.default_rng([self.seed, text_hash(text)]).random(len(text), np.float32)
            for text in texts
        ]
        return TokenPredictions.of(characters, draws)

    def save(self, folder: Path) -> None:
        """The recipe holds all there is."""

    @classmethod
    def load(cls, folder: Path, recipe: Recipe, device: Device) -> Self:
        return cls(recipe.train.seed)

    @property
    def size(self) -> int:
        return 0
