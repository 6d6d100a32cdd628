"""Recall by kind of abuse, such as threats. One F1 hides a rare kind that a model misses."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from bertoxic.core.spans import Post
from bertoxic.metrics.rates import Rate

# The kinds of each toxic post that has any, by its text.
Kinds = Mapping[str, Sequence[str]]


def indices_by_kind(posts: Sequence[Post], kinds: Kinds) -> dict[str, list[int]]:
    """Which of the posts are of each kind. The commonest kind comes first."""
    found = defaultdict(list)
    for index, post in enumerate(posts):
        for kind in kinds.get(post.text, ()):
            found[kind].append(index)
    return dict(sorted(found.items(), key=lambda item: (-len(item[1]), item[0])))


def recall_by_kind(predicted: Sequence[Post], kinds: Kinds) -> dict[str, Rate]:
    """The share of each kind's posts that get a span."""
    return {
        kind: Rate.of([predicted[index] for index in indices])
        for kind, indices in indices_by_kind(predicted, kinds).items()
    }
