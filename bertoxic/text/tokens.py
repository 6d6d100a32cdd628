"""Texts as token ids, with the characters and the word that each token stands for."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bertoxic.text.characters import PlainText

# One row per token. START equals END for a token that shows no character of its own:
# white space, or the later bytes of one character. Such a token gets no label and no score.
Tokens = NDArray[np.int32]
ID, START, END, OPENS_WORD = range(4)
# All that is saved of a tokenizer without a vocabulary.
WORDS_FILE = b'{"type": "words", "format": 1}'

_SURROGATES = re.compile("[\ud800-\udfff]")


class Tokenizer(ABC):
    prefix: NDArray
    suffix: NDArray
    """The ids that stand before and after each window."""

    @staticmethod
    def load(path: Path) -> "Tokenizer":
        if (content := path.read_bytes()) == WORDS_FILE:
            from bertoxic.text.words import WordTokenizer

            return WordTokenizer()
        from bertoxic.text.subwords import SubwordTokenizer

        return SubwordTokenizer.of(content)

    @abstractmethod
    def save(self, path: Path) -> None: ...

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
    if plain.sources is None:
        return tokens
    shown = shown_tokens(tokens)
    starts, ends = np.zeros((2, len(tokens)), np.int64)
    starts[shown] = plain.sources[tokens[shown, START], 0]
    ends[shown] = plain.sources[tokens[shown, END] - 1, 1]
    # Two tokens can share a ligature, which goes to the first.
    ends = np.maximum.accumulate(ends)
    tokens[:, START], tokens[:, END] = np.maximum(starts, np.concatenate([[0], ends])[:-1]), ends
    return tokens
