"""Texts as token ids, with the characters and the word that each token stands for."""

import re
from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from copy import copy
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bertoxic.text.characters import PlainText
from bertoxic.text.normalizing import Normalizer

# One row per token. START equals END for a token that shows no character of its own:
# white space, or the later bytes of one character. Such a token gets no label and no score.
Tokens = NDArray[np.int32]
ID, START, END, OPENS_WORD = range(4)
# In OPENS_WORD, a token that is never marked.
IN_LINK = 2

_SURROGATES = re.compile("[\ud800-\udfff]")


class Tokenizer(ABC):
    prefix: NDArray
    suffix: NDArray
    """The ids that stand before and after each window."""
    normalizer: Normalizer | None = Normalizer()
    """None for a model that was stored without one, which so keeps its spans."""

    @abstractmethod
    def to_json(self) -> bytes: ...

    def using(self, normalizer: Normalizer | None) -> Self:
        other = copy(self)
        other.normalizer = normalizer
        return other

    def plain(self, texts: Sequence[str], blank: str = "") -> list[PlainText]:
        return (
            self.normalizer.normalize(texts, blank=blank)
            if self.normalizer
            else list(map(PlainText.of, texts))
        )

    @abstractmethod
    def encode(self, texts: Sequence[str]) -> list[Tokens]: ...

    def ids(self, tokens: Tokens) -> NDArray:
        """What a network reads of these tokens."""
        return tokens[:, ID]

    def remember(self, texts: Iterable[str]) -> None:  # noqa: B027
        """Hear of texts that will be asked for again and again."""

    def words(self) -> set[str]:
        """The plain words of its vocabulary, if it has one."""
        return set()

    def sample_pieces(self, count: int) -> list[str]:
        """About that many entries from all over its vocabulary, as the text that they stand for."""
        return []


def without_surrogates(text: str) -> str:
    """Tokenizers take UTF-8, which has no lone surrogates. The offsets stay as they were."""
    return _SURROGATES.sub("\ufffd", text)


def as_words(starts: ArrayLike, ends: ArrayLike) -> Tokens:
    """Tokens without ids, each a word of its own."""
    return np.stack(np.broadcast_arrays(0, starts, ends, 1), axis=1).astype(np.int32)


def shown_tokens(tokens: Tokens) -> NDArray[np.bool_]:
    return tokens[:, END] > tokens[:, START]


def as_given(tokens: Tokens, plain: PlainText) -> Tokens:
    """The tokens of a plain text, with offsets into the text that it was made from."""
    if plain.sources is not None and len(plain.sources):
        shown, rows = shown_tokens(tokens), plain.sources
        # Two tokens can share a ligature, which goes to the first.
        ends = np.maximum.accumulate(rows[:, 1].take(tokens[:, END] - 1, mode="clip") * shown)
        starts = rows[:, 0].take(tokens[:, START], mode="clip") * shown
        starts[1:] = np.maximum(starts[1:], ends[:-1])
        tokens[:, START], tokens[:, END] = starts, ends
    if plain.words or plain.links:
        lefts, rights = tokens[:, START].tolist(), tokens[:, END].tolist()
        for start, end in plain.words:
            tokens[bisect_right(rights, start) + 1 : bisect_left(lefts, end), OPENS_WORD] = 0
        for start, end in plain.links:
            tokens[bisect_right(rights, start) : bisect_left(lefts, end), OPENS_WORD] = IN_LINK
    return tokens
