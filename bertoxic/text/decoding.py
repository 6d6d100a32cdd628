"""From the probabilities of tokens to spans."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from numbers import Real
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from bertoxic.core.errors import BertoxicError
from bertoxic.core.spans import MaskUnit, Post, Span
from bertoxic.text.normalizing import Normalizer, disguised_words
from bertoxic.text.phrases import Found, phrases_of
from bertoxic.text.segments import breaks_of_all, origins_of
from bertoxic.text.tokens import END, IN_LINK, OPENS_WORD, START, Tokens, shown_tokens

# Which tokens are toxic, and which of those continue the span of the token before.
Tags = tuple[NDArray[np.bool_], NDArray[np.bool_]]


@dataclass(frozen=True)
class TokenPredictions:
    """What a model thinks of some posts: one entry per token, over all the posts in order."""

    posts: int
    post: NDArray[np.int64]
    starts: NDArray[np.int32]
    ends: NDArray[np.int32]
    opens_word: NDArray[np.bool_]
    probabilities: NDArray[np.float32]
    normalizer: Normalizer | None = field(default=None, compare=False)
    """How the model read them, which is how phrases are matched."""

    @classmethod
    def of(cls, tokens: Sequence[Tokens], probabilities: Sequence[NDArray[np.float32]]) -> Self:
        shown = shown_tokens(table := np.concatenate(tokens)[:, : OPENS_WORD + 1])
        post, table = (
            np.repeat(np.arange(len(tokens)), list(map(len, tokens)))[shown],
            table.compress(shown, 0),
        )
        found = np.concatenate(probabilities)[shown] * (table[:, OPENS_WORD] != IN_LINK)
        return cls(
            len(tokens), post, table[:, START].copy(), table[:, END].copy(), table[:, OPENS_WORD] > 0, found
        )

    @classmethod
    def join(cls, pieces: Sequence[Self]) -> Self:
        """The pieces' posts, one piece after the other."""
        firsts = np.cumsum([0] + [piece.posts for piece in pieces])
        columns = (
            (piece.post + first, piece.starts, piece.ends, piece.opens_word, piece.probabilities)
            for piece, first in zip(pieces, firsts, strict=False)
        )
        post, starts, ends, opens_word, probabilities = map(np.concatenate, zip(*columns, strict=True))
        return cls(int(firsts[-1]), post, starts, ends, opens_word, probabilities, pieces[0].normalizer)

    @cached_property
    def opens_post(self) -> NDArray[np.bool_]:
        return self.post > np.concatenate([[-1], self.post])[:-1]

    @cached_property
    def word_probabilities(self) -> NDArray[np.float32]:
        return spread_maximum(self.probabilities, self.opens_word)

    @cached_property
    def scores(self) -> NDArray[np.float32]:
        """Each post's highest probability, or 0 if it has no token."""
        scores = np.zeros(self.posts, np.float32)
        firsts = np.flatnonzero(self.opens_post)
        scores[self.post[firsts]] = np.maximum.reduceat(self.probabilities, firsts)
        return scores

    def opens(self, unit: str, texts: Sequence[str]) -> NDArray[np.bool_]:
        """Which tokens are the first of a post, a paragraph or a sentence."""
        if unit == "post":
            return self.opens_post
        firsts = (origins_of(texts)[self.post] + self.starts).searchsorted(breaks_of_all(texts, unit))
        opens = self.opens_post.copy()
        opens[firsts[firsts < len(opens)]] = True
        return opens

    def spans(self, marked: NDArray[np.bool_], joined: NDArray[np.bool_]) -> list[tuple[Span, ...]]:
        """For each post, its runs of marked tokens. A span's score is the highest probability in it."""
        toxic = np.flatnonzero(marked)
        firsts = np.flatnonzero(~joined[toxic])
        columns = (
            self.post[toxic[firsts]],
            self.starts[toxic[firsts]],
            np.maximum.reduceat(self.ends[toxic], firsts),
            np.maximum.reduceat(self.probabilities[toxic], firsts),
        )
        spans: defaultdict[int, list[Span]] = defaultdict(list)
        for post, start, end, score in zip(*(column.tolist() for column in columns), strict=True):
            spans[post].append(Span(start, end, round(score, 4)))
        return [tuple(spans.get(post, ())) for post in range(self.posts)]

    def without(self, stretches: Sequence[Sequence[Span]], texts: Sequence[str]) -> Self:
        """With 0 for the tokens that lie wholly in their post's stretches."""
        origins = origins_of(texts)
        outside = np.ones(origins[-1], bool)
        for origin, own in zip(origins, stretches, strict=False):
            for span in own:
                outside[origin + span.start : origin + span.end] = False
        return replace(self, probabilities=self.probabilities * self.token_maxima(outside, texts))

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

    The relative one marks the words within `ratio` of the top word of their `scope`, and nothing where
    that word is under `floor`. Either leaves the phrases in `allow` unmarked, and marks those in `deny`.
    """

    kind: Literal["paper", "relative"]
    threshold: float = 0.5
    ratio: float = 0.6
    floor: float = 0.1
    fill_gaps: bool = True
    whole_words: bool = True
    scope: Literal["paragraph", "post"] = "paragraph"
    allow: tuple[str, ...] = field(default=(), repr=False)
    deny: tuple[str, ...] = field(default=(), repr=False)
    exact_phrases: bool = field(default=False, repr=False)
    """They match in no disguise, as in a model that was stored so."""

    def __post_init__(self) -> None:
        for name in ("allow", "deny"):  # JSON gives lists.
            object.__setattr__(self, name, tuple(getattr(self, name)))

    def __str__(self) -> str:
        own = (
            f"threshold {self.threshold:g}"
            if self.kind == "paper"
            else f"ratio {self.ratio:g}, floor {self.floor:g}"
        )
        phrases = f", with {len(self.allow):,} allowed and {len(self.deny):,} denied phrases"
        return f"{self.kind} ({own}){phrases if self.allow or self.deny else ''}"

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

    def phrases(self, texts: Sequence[str], predictions: TokenPredictions) -> list[Found]:
        """For each text, its allowed and its denied stretches. Empty if it has no phrases."""
        normalizer = None if self.exact_phrases else predictions.normalizer or Normalizer()
        return phrases_of(self.allow, self.deny, normalizer).find(texts) if self.allow or self.deny else []

    def posts(
        self, texts: Sequence[str], predictions: TokenPredictions, mask: MaskUnit | None = None
    ) -> list[Post]:
        """With `mask`, the texts come with stars, and the spans and scores are the same."""
        found = self.phrases(texts, predictions)
        if any(allowed for allowed, _ in found):
            predictions = predictions.without([allowed for allowed, _ in found], texts)

        def spans_of(marked: NDArray[np.bool_], joined: NDArray[np.bool_]) -> list[tuple[Span, ...]]:
            spans = predictions.spans(marked, joined)
            return (
                [_overruled(own, *each) for own, each in zip(spans, found, strict=True)] if found else spans
            )

        scopes = predictions.opens(self.scope, texts)
        spans = spans_of(*self.mark(predictions, scopes))
        scores = predictions.scores.astype(float).round(4).tolist()
        scores = [1.0 if found and found[post][1] else score for post, score in enumerate(scores)]
        if mask:
            hidden = self._hide(predictions, scopes, predictions.opens("sentence", texts))
            words = spans_of(hidden, hidden & ~predictions.opens_word)
            texts = [
                _starred(text, own, mask) if own else text for text, own in zip(texts, words, strict=True)
            ]
        return list(map(Post, texts, spans, scores))

    def mark(self, predictions: TokenPredictions, scopes: NDArray[np.bool_]) -> Tags:
        """`scopes` is `predictions.opens(self.scope, texts)`."""
        if self.kind == "paper":
            own = predictions.word_probabilities if self.whole_words else predictions.probabilities
            return self._join(own >= self.threshold, predictions, predictions.opens_post)
        top = spread_maximum(predictions.probabilities, scopes)
        marked = (predictions.word_probabilities >= self.ratio * top) & (top >= self.floor)
        return self._join(marked, predictions, scopes)

    def _hide(
        self, predictions: TokenPredictions, scopes: NDArray[np.bool_], sentences: NDArray[np.bool_]
    ) -> NDArray[np.bool_]:
        """The spans and every word that reaches the threshold, in a way that a worse insult cannot undo."""
        least: NDArray | float = self.threshold
        if self.kind == "relative":
            # Words are compared with their scope's mildest toxic sentence, which more text can only lower.
            top = spread_maximum(predictions.probabilities, sentences)
            mildest = -spread_maximum(np.where(top >= self.floor, -top, -np.inf), scopes)
            least = np.minimum(self.floor, self.ratio * mildest)
        return predictions.word_probabilities >= least

    def _join(
        self, marked: NDArray[np.bool_], predictions: TokenPredictions, apart: NDArray[np.bool_]
    ) -> Tags:
        joined = marked & np.concatenate([[False], marked])[:-1] & ~apart
        if not self.fill_gaps:
            joined &= ~predictions.opens_word | (predictions.starts == np.roll(predictions.ends, 1))
        return marked, joined


def _overruled(spans: tuple[Span, ...], allowed: Sequence[Span], denied: Sequence[Span]) -> tuple[Span, ...]:
    """The spans without the allowed characters, and with the denied ones, whose score is 1."""
    if not denied and not (spans and allowed):
        return spans
    scores = np.zeros(max(span.end for span in (*spans, *denied)) + 2)
    for own, score in ((spans, None), (allowed, 0), (denied, 1)):
        for span in own:
            scores[span.start + 1 : span.end + 1] = max(span.score or 0, 1e-9) if score is None else score
    edges = np.flatnonzero(np.diff(scores > 0)).reshape(-1, 2).tolist()
    return tuple(Span(start, end, round(float(scores[start + 1 : end + 1].max()), 4)) for start, end in edges)


def _starred(text: str, words: Sequence[Span], unit: MaskUnit) -> str:
    """A star for each character of the words, or of each sentence or post that has one. Line breaks stay."""
    hidden = np.zeros(len(text), bool)
    for word in words:
        # Punctuation is no word, unless it is denied. An emoji is one.
        is_word = any(e.isalnum() or unicodedata.category(e) == "So" for e in text[word.start : word.end])
        hidden[word.start : word.end] = is_word or word.score == 1 or unit != "word"
    for start, end in disguised_words(text):
        hidden[start:end] = hidden[start:end].any()
    if unit == "post":
        hidden[:] = True
    elif unit == "sentence":
        for start, end in pairwise([0, *breaks_of_all([text], unit), len(text)]):
            hidden[start : start + len(text[start:end].rstrip())] |= hidden[start:end].any()
    for kept in re.finditer(r"\s+" if unit == "word" else "[\n-\r\x85\u2028\u2029]+", text):
        hidden[kept.start() : kept.end()] = False
    return "".join("*" if hides else each for each, hides in zip(text, hidden.tolist(), strict=True))


def check_threshold(threshold: object) -> None:
    if isinstance(threshold, bool) or not isinstance(threshold, Real) or not 0 < float(threshold) <= 1:
        raise BertoxicError(f"The threshold is a number over 0 and up to 1, such as 0.5, not {threshold!r}.")


def spread_maximum(values: NDArray, opens_group: NDArray[np.bool_]) -> NDArray:
    """Give each entry the highest value of its group of neighbours."""
    firsts = np.flatnonzero(opens_group)
    return np.maximum.reduceat(values, firsts).repeat(np.concatenate([firsts, [len(values)]])[1:] - firsts)
