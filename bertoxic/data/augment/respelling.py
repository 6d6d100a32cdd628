"""Toxic words as people write them to get past a filter."""

import re
from collections.abc import Callable
from random import Random

from bertoxic.core.soft_labels import character_shares, spans_from_shares
from bertoxic.core.spans import Post
from bertoxic.text.normalizing import Normalizer
from bertoxic.text.stop_words import STOP_WORDS

LOOKALIKES = {"a": "4@", "b": "8", "e": "3", "g": "9", "i": "1!", "l": "1", "o": "0", "s": "5$", "t": "7"}
_WORD = re.compile(r"[^\W\d_]{3,}")


def toxic_words(post: Post) -> list[re.Match[str]]:
    """The words that can be respelt."""
    return [
        word
        for span in post.spans
        for word in _WORD.finditer(post.text, span.start, span.end)
        if word[0].lower() not in STOP_WORDS
    ]


def respell(post: Post, random: Random) -> Post:
    """A copy with one of its `toxic_words` respelt. The word stays as toxic as it was."""
    word, shares = random.choice(toxic_words(post)), character_shares(post)
    start, end = word.span()
    ways = random.sample(_WAYS, len(_WAYS))
    # A form that the model reads as the word itself would teach it to doubt that word.
    plain, *read = Normalizer().normalize([word[0], *(forms := [way(word[0], random) for way in ways])])
    new = next(form for form, own in zip(forms, read, strict=True) if own.text.lower() != plain.text.lower())
    shares[start:end] = [max(shares[start:end])] * len(new)
    return Post(post.text[:start] + new + post.text[end:], spans_from_shares(shares))


def _lookalikes(word: str, random: Random) -> str:
    places = [place for place, letter in enumerate(word) if letter.lower() in LOOKALIKES]
    letters = list(word)
    for place in random.sample(places, min(len(places), random.randint(1, 3))):
        letters[place] = random.choice(LOOKALIKES[word[place].lower()])
    return "".join(letters)


def _starred(word: str, random: Random) -> str:
    start = _inside(word, random)
    end = min(len(word) - 1, start + random.randint(1, 2))
    return word[:start] + "*" * (end - start) + word[end:]


def _spaced(word: str, random: Random) -> str:
    return random.choice("   .-").join(word)


def _split(word: str, random: Random) -> str:
    place = _inside(word, random)
    return f"{word[:place]} {word[place:]}"


def _swapped(word: str, random: Random) -> str:
    place = _inside(word, random)
    return word[:place] + word[place + 1] + word[place] + word[place + 2 :]


def _shortened(word: str, random: Random) -> str:
    place = _inside(word, random)
    return word[:place] + word[place + 1 :]


def _stretched(word: str, random: Random) -> str:
    place = _inside(word, random)
    return word[:place] + word[place] * random.randint(1, 3) + word[place:]


def _inside(word: str, random: Random) -> int:
    """People keep the first and the last letter, so that the word can still be read."""
    return random.randint(1, len(word) - 2)


_WAYS: list[Callable[[str, Random], str]] = [
    *(_lookalikes, _lookalikes, _starred, _spaced),
    *(_split, _swapped, _shortened, _stretched),
]
