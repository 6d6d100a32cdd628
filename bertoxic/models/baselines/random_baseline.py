"""The task's random baseline: each character is toxic with probability one half."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

import numpy as np

from bertoxic.core.spans import Post, Span
from bertoxic.data.hashes import text_hash
from bertoxic.models.word_model import WordModel


class RandomBaseline(WordModel):
    def fit(self, posts: list[Post]) -> None:
        """It learns nothing."""

    def score_words(self, texts: Sequence[str]) -> Iterator[list[Span]]:
        """The seed and the text decide the draws, so that a registered model reproduces its scores."""
        for text in texts:
            draws = np.random.default_rng([self.seed, text_hash(text)]).random(len(text), np.float32)
            yield [Span(place, place + 1, draw) for place, draw in enumerate(draws.tolist())]

    def save(self, folder: Path) -> None:
        """The recipe holds all there is."""

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls()
