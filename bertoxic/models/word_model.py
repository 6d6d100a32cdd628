"""The public interface of a whole model: it is fitted on posts, and gives each word a probability."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Self

from bertoxic.core.spans import Post
from bertoxic.text.scripts import UNSPACED


class WordModel(ABC):
    """Subclass it and name the class in `model.kind`, to search a model of any library.

    The arguments of its constructor are its own keys: `options.c` in a recipe or a space sets `c`.
    docs/how-to/extend.md has a whole example.
    """

    seed = 0
    """The recipe's `train.seed`. The global generators of Python, NumPy and torch have it during `fit`."""
    size = 0
    """Its parameters, if it counts them."""

    @abstractmethod
    def fit(self, posts: list[Post]) -> Any:
        """Learn from the training posts, and from the posts that the recipe adds to them.

        Args:
            posts: Each with its toxic spans.
        """

    @abstractmethod
    def score_words(self, texts: Sequence[str]) -> Iterable[Iterable[Any]]:
        """For each text, the probability that each of its `words` is toxic.

        A model that splits texts in its own way gives `Span(start, end, probability)` for each word instead.

        Args:
            texts: The comments. Some may have no word.
        """

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write all that `load` needs.

        Args:
            folder: An empty folder.
        """

    @classmethod
    @abstractmethod
    def load(cls, folder: Path) -> Self:
        """The model as it was saved.

        Args:
            folder: The folder that `save` wrote to.
        """

    @staticmethod
    def words(text: str) -> list[str]:
        """Its words and signs. In a script without spaces, each character is a word.

        Args:
            text: A comment.
        """
        return word_pattern().findall(text)

    @staticmethod
    def labels(post: Post) -> list[bool]:
        """For each of its `words`, whether a span touches it.

        Args:
            post: A training post.
        """
        toxic = post.offsets()
        return [not toxic.isdisjoint(range(*word.span())) for word in word_pattern().finditer(post.text)]


@cache
def word_pattern() -> re.Pattern[str]:
    # To Python, an accent or a vowel sign that has its own code point is no part of a word.
    marks = "".join(
        chr(point) for point in range(0x300, 0x10000) if unicodedata.category(chr(point))[0] == "M"
    )
    return re.compile(rf"(?:(?!{UNSPACED})\w[{marks}]*)+|\S[{marks}]*")
