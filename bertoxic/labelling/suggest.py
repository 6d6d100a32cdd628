"""The unlabelled posts that are most worth labelling: those with a word that the model is unsure of."""

from collections import Counter
from collections.abc import Sequence

from bertoxic.data.hashes import key_hash, post_key
from bertoxic.detector import Detector
from bertoxic.text.phrases import words_of
from bertoxic.text.predicting import POSTS_AT_ONCE, in_chunks

# Each further post that turns on the same word is worth this share of the one before.
REPEAT_WORTH = 0.5
# Posts are near-duplicates if they have this share of all their words in common.
ALIKE = 0.7


def suggest(
    texts: Sequence[str], model: Detector | None, limit: int, labelled: Sequence[str] = ()
) -> list[int]:
    """Places in `texts`, best first. Without a model the picks are random, and still unlike each other."""
    known = {"", *map(post_key, labelled)}
    firsts = {post_key(texts[place]): place for place in reversed(range(len(texts)))}
    places = [place for key, place in firsts.items() if key not in known]
    places.sort(key=lambda place: key_hash(texts[place]))
    if model:
        places = [place for place in places if not model.trained_on(texts[place])]
        worth = dict(zip(places, _worth(model, [texts[place] for place in places]), strict=True))
        places.sort(key=lambda place: -worth[place])
    picks: list[int] = []
    taken = list(map(_vocabulary, labelled))
    for place in places:
        words = _vocabulary(texts[place])
        if not any((1 + ALIKE) * len(words & other) >= ALIKE * (len(words) + len(other)) for other in taken):
            picks.append(place)
            taken.append(words)
        if len(picks) == limit:
            break
    return picks


def _worth(model: Detector, texts: Sequence[str]) -> list[float]:
    unsure: list[tuple[float, str]] = []
    for chunk in in_chunks(texts, len, POSTS_AT_ONCE):
        for post in model.words(chunk):
            scores = ((span.score or 0, post.text[span.start : span.end].lower()) for span in post.spans)
            unsure.append(max(((score * (1 - score), word) for score, word in scores), default=(0, "")))
    worth, seen = [0.0] * len(texts), Counter[str]()
    for place, (variance, word) in sorted(enumerate(unsure), key=lambda each: -each[1][0]):
        worth[place] = variance * REPEAT_WORTH ** seen[word]
        seen[word] += 1
    return worth


def _vocabulary(text: str) -> set[str]:
    return set(filter(post_key, words_of(text)))
