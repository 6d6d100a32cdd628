"""Overlapping windows, for passages that are longer than a network can read at once."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bertoxic.text.tokens import Tokenizer, Tokens


class Windows(NamedTuple):
    """Many, end to end, so that NumPy does the work."""

    ids: NDArray
    """With the tokenizer's special tokens."""
    is_own: NDArray[np.bool_]
    """Whether an id is answered for, or is only context. Each token is owned once, in order."""
    edges: NDArray[np.int64]
    """Where each window begins among the ids, and then where the last one ends."""
    firsts: NDArray[np.int64]
    """The first token that each owns."""

    def each(self, values: NDArray) -> list[NDArray]:
        """Each window's part of these values, of which there is one for each id."""
        return [values[first:last] for first, last in pairwise(self.edges.tolist())]


def windows(tokens: Tokens, tokenizer: Tokenizer, size: int, passages: NDArray | None = None) -> Windows:
    """Of at most `size` ids. `passages` has the tokens at which one begins, and none reaches over those."""
    before, after = len(tokenizer.prefix), len(tokenizer.suffix)
    room = size - before - after
    bounds = np.unique(np.concatenate([[0, len(tokens)], () if passages is None else passages])).astype(
        np.int64
    )
    # Three rows: the first token that a window owns, and where the tokens that it reads start and end.
    table = np.stack([bounds[:-1], bounds[:-1], bounds[1:]])
    if (is_long := np.diff(bounds) > room).any():
        pieces = [each for _, start, end in table.T[is_long].tolist() for each in _pieces(start, end, room)]
        table = np.concatenate([table[:, ~is_long], np.transpose(pieces)], axis=1)
        table = table[:, table[0].argsort()]
    firsts, starts, ends = table
    lengths, ids = ends - starts + before + after, tokenizer.ids(tokens)
    edges = np.concatenate([[0], lengths.cumsum()])
    if edges[-1] == len(tokens):
        return Windows(ids, np.ones(len(ids), bool), edges, firsts)
    places = np.arange(edges[-1]) + np.repeat(starts - before - edges[:-1], lengths)
    ids = ids.take(places, axis=0, mode="clip")
    ids[edges[:-1, None] + np.arange(before)] = tokenizer.prefix
    ids[edges[1:, None] + np.arange(-after, 0)] = tokenizer.suffix
    lasts = np.append(firsts[1:], len(tokens))
    return Windows(ids, (places >= firsts.repeat(lengths)) & (places < lasts.repeat(lengths)), edges, firsts)


def _pieces(first: int, last: int, room: int) -> Iterator[tuple[int, int, int]]:
    done, context = first, room // 8
    while done < last:
        start = max(first, min(done - context, last - room))
        yield done, start, (end := start + room)
        done = end if end == last else end - context
