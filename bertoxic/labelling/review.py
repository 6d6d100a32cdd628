"""The labels that a model of all the other labels believes least, and the words whose labels disagree."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from bertoxic.core.spans import Post
from bertoxic.data.hashes import key_hash
from bertoxic.labelling.cheap_model import cheap_model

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


class _Word(NamedTuple):
    text: str
    probability: float
    is_marked: bool


def review(labelled: Sequence[Post]) -> tuple[list[Suspect], list[WordUse]]:
    """All the posts, with the likeliest mistake first, and the words, with the least consistent first."""
    rows: list[tuple[Post, Post, list[_Word]]] = []
    folds = [key_hash(post.text) % FOLDS for post in labelled]
    for fold in sorted(set(folds)):
        model = cheap_model([post for post, own in zip(labelled, folds, strict=True) if own != fold])
        posts = [post for post, own in zip(labelled, folds, strict=True) if own == fold]
        texts = [post.text for post in posts]
        rows += zip(posts, model.predict(texts), map(_words, posts, model.words(texts)), strict=True)
    known = [word for post, _, words in rows if not post.is_flagged for word in words]
    uses = Counter(word.text for word in known)
    marked = Counter(word.text for word in known if word.is_marked)

    def suspect(post: Post, predicted: Post, words: list[_Word]) -> Suspect:
        if post.is_flagged:
            return Suspect(
                BESIDE_A_SPAN * (1 - (predicted.score or 0)) ** STEEPNESS, "seems harmless", post, predicted
            )
        inside = [word for word in words if word.is_marked]
        missed = max((word.probability for word in words if not word.is_marked), default=0)
        # The model knows nothing of a rare insult, so all of a span's words must be harmless elsewhere.
        usual = min((1 - marked[word.text] / uses[word.text] for word in inside), default=0)
        needless = usual * (1 - max((word.probability for word in inside), default=1)) ** STEEPNESS
        score, reason = max(
            (missed * (BESIDE_A_SPAN if inside else 1), "a span seems missing"), (needless, "seems harmless")
        )
        return Suspect(score, reason, post, predicted)

    mixed = [
        WordUse(word, count, uses[word]) for word, count in marked.items() if any(map(str.isalnum, word))
    ]
    mixed = [each for each in mixed if LEAST_SHARE * each.uses <= each.marked < each.uses]
    return (
        sorted((suspect(*row) for row in rows), key=lambda each: -each.score),
        sorted(mixed, key=lambda each: -min(each.marked, each.uses - each.marked)),
    )


def _words(post: Post, scored: Post) -> list[_Word]:
    gold = post.offsets()
    return [
        _Word(
            post.text[span.start : span.end].lower(),
            span.score or 0,
            not gold.isdisjoint(range(span.start, span.end)),
        )
        for span in scored.spans
    ]
