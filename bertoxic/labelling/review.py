"""The labels that a model of all the other labels believes least, and the words whose labels disagree."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from bertoxic.core.spans import Post, Span
from bertoxic.data.hashes import key_hash
from bertoxic.detector import Detector
from bertoxic.labelling.cheap_model import cheap_model
from bertoxic.text.predicting import POSTS_AT_ONCE, in_chunks

FOLDS = 4
# Where there is a span already, another toxic word is often a matter of where that should end.
BESIDE_A_SPAN = 0.5
# A model gives most true insults a modest probability, so only one near 0 speaks against a label.
STEEPNESS = 5
# A word that is marked in a smaller share of its uses mostly stands inside long spans.
LEAST_SHARE = 0.2


class Suspect(NamedTuple):
    score: float
    reason: str
    labelled: Post
    predicted: Post


class WordUse(NamedTuple):
    word: str
    marked: int
    uses: int


class _Evidence(NamedTuple):
    """What is kept of a post's out-of-fold prediction."""

    post: Post
    model: Detector
    marked_words: list[str]
    top_marked: float
    top_unmarked: float
    """The highest probability of a word inside the post's spans, and of one outside."""


def review(
    labelled: Sequence[Post], limit: int | None = None, on_progress: Callable[[int], None] = lambda _: None
) -> tuple[list[Suspect], list[WordUse]]:
    """The posts, with the likeliest mistake first, and the words, with the least consistent first."""
    rows: list[_Evidence] = []
    uses = Counter[str]()
    folds = [key_hash(post.text) % FOLDS for post in labelled]
    for fold in sorted(set(folds)):
        model = cheap_model([post for post, own in zip(labelled, folds, strict=True) if own != fold])
        held_out = (post for post, own in zip(labelled, folds, strict=True) if own == fold)
        for posts in in_chunks(held_out, lambda post: len(post.text), POSTS_AT_ONCE):
            for post, scored in zip(posts, model.words([post.text for post in posts]), strict=True):
                rows.append(_evidence(post, scored.spans, model))
                if not post.is_flagged:
                    uses.update(post.text[word.start : word.end].lower() for word in scored.spans)
            on_progress(len(posts))
    marked = Counter(word for row in rows for word in row.marked_words)

    def suspicion(row: _Evidence) -> tuple[float, str]:
        if row.post.is_flagged:
            return BESIDE_A_SPAN * (1 - row.top_unmarked) ** STEEPNESS, "seems harmless"
        if not row.marked_words:
            return row.top_unmarked, "a span seems missing"
        # The model knows nothing of a rare insult, so all of a span's words must be harmless elsewhere.
        harmless_share = min(1 - marked[word] / uses[word] for word in row.marked_words)
        needless = harmless_share * (1 - row.top_marked) ** STEEPNESS
        return max((BESIDE_A_SPAN * row.top_unmarked, "a span seems missing"), (needless, "seems harmless"))

    worst = sorted(rows, key=lambda row: -suspicion(row)[0])[:limit]
    mixed = [
        WordUse(word, count, uses[word])
        for word, count in marked.items()
        if any(map(str.isalnum, word)) and LEAST_SHARE * uses[word] <= count < uses[word]
    ]
    return (
        [Suspect(*suspicion(row), row.post, row.model.predict([row.post.text])[0]) for row in worst],
        sorted(mixed, key=lambda each: -min(each.marked, each.uses - each.marked)),
    )


def _evidence(post: Post, words: Sequence[Span], model: Detector) -> _Evidence:
    gold = post.offsets()
    inside = {word for word in words if gold and not gold.isdisjoint(range(word.start, word.end))}
    return _Evidence(
        post,
        model,
        [post.text[word.start : word.end].lower() for word in sorted(inside)],
        max((word.score or 0 for word in inside), default=0),
        max((word.score or 0 for word in words if not inside or word not in inside), default=0),
    )
