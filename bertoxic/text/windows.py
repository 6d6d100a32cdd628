"""Overlapping windows, for posts that are longer than an encoder can read at once."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bertoxic.text.tokens import Tokenizer, Tokens


class Window(NamedTuple):
    ids: NDArray
    """With the tokenizer's special tokens."""
    own: slice
    """The positions in `ids` that this window answers for; the rest is context."""
    tokens: slice
    """The same tokens' positions in the post."""


def windows(tokens: Tokens, tokenizer: Tokenizer, size: int) -> Iterator[Window]:
    """Windows of at most `size` ids, in which each token of the post is owned exactly once."""
    count, room = len(tokens), size - len(tokenizer.prefix) - len(tokenizer.suffix)
    context = room // 8
    done = 0
    while done < count:
        start = max(0, min(done - context, count - room))
        end = min(count, start + room)
        own_end = end if end == count else end - context
        shift = len(tokenizer.prefix) - start
        ids = np.concatenate([tokenizer.prefix, tokenizer.ids(tokens[start:end]), tokenizer.suffix])
        yield Window(ids, slice(done + shift, own_end + shift), slice(done, own_end))
        done = own_end


def answers_by_post(
    posts: Sequence[Tokens], tokenizer: Tokenizer, size: int, answer: Callable[[list[Window]], list[NDArray]]
) -> list[NDArray[np.float32]]:
    """Have the windows of all posts answered at once, and join each post's answers."""
    owned = [(post, each) for post, tokens in enumerate(posts) for each in windows(tokens, tokenizer, size)]
    by_post: list[list[NDArray]] = [[np.empty(0, np.float32)] for _ in posts]
    for (post, _), found in zip(owned, answer([each for _, each in owned]), strict=True):
        by_post[post].append(found)
    return [np.concatenate(answers) for answers in by_post]
