"""Several annotators' spans for one post, as one set of spans and as shares."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from bertoxic.core.spans import Agreement, Span, merge_spans


class Annotation(NamedTuple):
    spans: tuple[Span, ...]
    member: str = ""
    """The annotator's file in doccano's archive."""


def agreed_spans(votes: Sequence[Annotation], agreement: Agreement) -> tuple[Span, ...]:
    """As in SemEval, a majority is more than half."""
    if len(votes) == 1:
        return votes[0].spans
    needed = len(votes) // 2 + 1 if agreement == "majority" else 1
    return merge_spans(Span(start, end) for start, end, count in _counts(votes) if count >= needed)


def shares(votes: Sequence[Annotation]) -> tuple[Span, ...]:
    """Spans whose score is the share of annotators who marked them."""
    return tuple(
        Span(start, end, None if count == len(votes) else round(count / len(votes), 3))
        for start, end, count in _counts(votes)
    )


def absentees(posts: Sequence[Sequence[Annotation]]) -> set[str]:
    """The members of a doccano project whose empty rows say nothing.

    Each member's file lists every post, also those that they never opened. Someone who marked fewer than
    half of the posts in their file that others marked has not read them all.
    """
    listed: Counter[str] = Counter()
    marked: Counter[str] = Counter()
    for votes in posts:
        marking = sum(bool(vote.spans) for vote in votes)
        for vote in votes:
            if vote.member and marking > bool(vote.spans):
                listed[vote.member] += 1
                marked[vote.member] += bool(vote.spans)
    return {member for member in listed if 2 * marked[member] < listed[member]}


def _counts(votes: Sequence[Annotation]) -> Iterator[tuple[int, int, int]]:
    changes: Counter[int] = Counter()
    for vote in votes:
        for span in vote.spans:
            changes[span.start] += 1
            changes[span.end] -= 1
    count = 0
    for start, end in pairwise(sorted(edge for edge in changes if changes[edge])):
        count += changes[start]
        if count:
            yield start, end, count
