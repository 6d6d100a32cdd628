"""Soft targets: how toxic each character is, from 0 to 1. They travel as spans whose score is that share."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import itemgetter

from bertoxic.core.spans import Post, Span

# The scored spans of each text.
SoftLabels = dict[str, tuple[Span, ...]]


def share_of(span: Span) -> float:
    """A gold span has no score, and is wholly toxic."""
    return 1.0 if span.score is None else span.score


def character_shares(post: Post) -> list[float]:
    shares = [0.0] * len(post.text)
    for span in post.spans:
        shares[span.start : span.end] = [share_of(span)] * (span.end - span.start)
    return shares


def spans_from_shares(shares: Iterable[float]) -> tuple[Span, ...]:
    """One span for each run of equal shares over zero."""
    spans, start = [], 0
    # Each run is rounded once, which is far quicker than each character.
    runs = [(round(share, 3), len(list(run))) for share, run in groupby(shares)]
    for share, equal in groupby(runs, itemgetter(0)):
        end = start + sum(length for _, length in equal)
        if share:
            spans.append(Span(start, end, None if share == 1 else share))
        start = end
    return tuple(spans)


def vote_shares(text: str, votes: Sequence[Iterable[Span]]) -> tuple[Span, ...]:
    """For each character, the share of the annotators who marked it."""
    counts = Counter(offset for spans in votes for offset in Post(text, tuple(spans)).offsets())
    return spans_from_shares(counts.get(offset, 0) / len(votes) for offset in range(len(text)))


def blend(post: Post, other: Iterable[Span], weight: float) -> Post:
    """The post with shares that lie `weight` of the way from its own to those of `other`."""
    pairs = zip(character_shares(post), character_shares(Post(post.text, tuple(other))), strict=True)
    return Post(post.text, spans_from_shares(own + weight * (theirs - own) for own, theirs in pairs))
