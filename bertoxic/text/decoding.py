"""From the probabilities of tokens to spans."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from bertoxic.core.errors import BertoxicError
from bertoxic.core.spans import Post, Span
from bertoxic.text.tokens import END, OPENS_WORD, START, Tokens, shown_tokens


@dataclass(frozen=True)
class TokenPredictions:
    """What a model thinks of some posts: one entry per token, over all the posts in order."""

    posts: int
    post: NDArray[np.int64]
    starts: NDArray[np.int32]
    ends: NDArray[np.int32]
    opens_word: NDArray[np.bool_]
    probabilities: NDArray[np.float32]

    @classmethod
    def of(cls, tokens: Sequence[Tokens], probabilities: Sequence[NDArray[np.float32]]) -> Self:
        table = np.concatenate(tokens)
        post = np.repeat(np.arange(len(tokens)), [len(rows) for rows in tokens])
        shown = shown_tokens(table)
        table = table[shown]
        return cls(
            len(tokens),
            post[shown],
            table[:, START],
            table[:, END],
            table[:, OPENS_WORD].astype(bool),
            np.concatenate(probabilities)[shown],
        )

    @classmethod
    def join(cls, pieces: Sequence[Self]) -> Self:
        """The pieces' posts, one piece after the other."""
        firsts = np.cumsum([0] + [piece.posts for piece in pieces])
        columns = (
            (piece.post + first, piece.starts, piece.ends, piece.opens_word, piece.probabilities)
            for piece, first in zip(pieces, firsts, strict=False)
        )
        return cls(int(firsts[-1]), *map(np.concatenate, zip(*columns, strict=True)))

    @cached_property
    def opens_post(self) -> NDArray[np.bool_]:
        return np.diff(self.post, prepend=-1) > 0

    @cached_property
    def word_probabilities(self) -> NDArray[np.float32]:
        return spread_maximum(self.probabilities, self.opens_word)

    @cached_property
    def post_probabilities(self) -> NDArray[np.float32]:
        return spread_maximum(self.probabilities, self.opens_post)

    @cached_property
    def scores(self) -> NDArray[np.float32]:
        """Each post's highest probability, or 0 if it has no token."""
        scores = np.zeros(self.posts, np.float32)
        scores[self.post] = self.post_probabilities
        return scores

    def character_probabilities(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """For the texts end to end: each character has its word's probability, and white space has 0."""
        probabilities = np.zeros(sum(map(len, texts)), np.float32)
        probabilities[self._characters(texts)] = np.repeat(self.word_probabilities, self.ends - self.starts)
        return probabilities

    def token_maxima(self, values: NDArray, texts: Sequence[str]) -> NDArray:
        """The highest value within each token, of a value for each character of the texts end to end."""
        lengths = self.ends - self.starts
        return np.maximum.reduceat(values[self._characters(texts)], np.cumsum(lengths) - lengths)

    def _characters(self, texts: Sequence[str]) -> NDArray[np.int64]:
        """Where the characters of all tokens stand in the texts end to end."""
        lengths = self.ends - self.starts
        shifts = origins_of(texts)[self.post] + self.ends - np.cumsum(lengths)
        return np.arange(lengths.sum()) + np.repeat(shifts, lengths)


@dataclass(frozen=True)
class Decoder:
    """The paper's decoder marks the tokens at or over `threshold`.

    The relative one marks the words within `ratio` of the post's top word,
    and nothing when that word is under `floor`.
    """

    kind: Literal["paper", "relative"]
    threshold: float = 0.5
    ratio: float = 0.6
    floor: float = 0.1
    fill_gaps: bool = True
    whole_words: bool = True

    def __str__(self) -> str:
        if self.kind == "paper":
            return f"paper (threshold {self.threshold:g})"
        return f"relative (ratio {self.ratio:g}, floor {self.floor:g})"

    @property
    def post_threshold(self) -> float:
        """The score from which a post gets a span."""
        return self.threshold if self.kind == "paper" else self.floor

    def at(self, threshold: float | None) -> Self:
        """This decoder with another `post_threshold`. None keeps it."""
        if threshold is None:
            return self
        check_threshold(threshold)
        return replace(self, threshold=threshold) if self.kind == "paper" else replace(self, floor=threshold)

    def posts(self, texts: Sequence[str], predictions: TokenPredictions) -> list[Post]:
        scores = (round(score, 4) for score in predictions.scores.tolist())
        return list(map(Post, texts, self.decode(predictions), scores))

    def mark(self, predictions: TokenPredictions) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Which tokens are toxic, and which of those continue the span of the token before."""
        if self.kind == "paper":
            marked = (
                predictions.word_probabilities if self.whole_words else predictions.probabilities
            ) >= self.threshold
        else:
            top = predictions.post_probabilities
            marked = (predictions.word_probabilities >= self.ratio * top) & (top >= self.floor)
        joined = marked & np.roll(marked, 1) & ~predictions.opens_post
        if not self.fill_gaps:
            joined &= ~predictions.opens_word | (predictions.starts == np.roll(predictions.ends, 1))
        return marked, joined

    def decode(self, predictions: TokenPredictions) -> list[tuple[Span, ...]]:
        """The spans of each post. A span's score is the highest probability in it."""
        marked, joined = self.mark(predictions)
        firsts = np.flatnonzero(marked & ~joined)
        lasts = np.flatnonzero(marked & ~np.roll(joined, -1))
        spans: list[list[Span]] = [[] for _ in range(predictions.posts)]
        for first, last in zip(firsts, lasts, strict=True):
            score = round(float(predictions.probabilities[first : last + 1].max()), 4)
            spans[predictions.post[first]].append(
                Span(int(predictions.starts[first]), int(predictions.ends[last]), score)
            )
        return [tuple(found) for found in spans]


def check_threshold(threshold: object) -> None:
    if isinstance(threshold, bool) or not isinstance(threshold, Real) or not 0 < float(threshold) <= 1:
        raise BertoxicError(f"The threshold is a number over 0 and up to 1, such as 0.5, not {threshold!r}.")


def spread_maximum(values: NDArray, opens_group: NDArray[np.bool_]) -> NDArray:
    """Give each entry the highest value of its group of neighbours."""
    return np.maximum.reduceat(values, np.flatnonzero(opens_group))[np.cumsum(opens_group) - 1]


def origins_of(texts: Sequence[str]) -> NDArray[np.int64]:
    """Where each text begins when they are laid end to end, and then where the last one ends."""
    return np.cumsum([0] + [len(text) for text in texts])
