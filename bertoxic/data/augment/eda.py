"""Easy Data Augmentation (Wei and Zou 2019), with labels that follow their words."""

import re
from collections.abc import Callable, Iterable
from itertools import pairwise
from random import Random
from typing import NamedTuple

from bertoxic.core.soft_labels import character_shares, spans_from_shares
from bertoxic.core.spans import Post
from bertoxic.data.augment.thesaurus import Thesaurus
from bertoxic.text.stop_words import STOP_WORDS

_WORD = re.compile(r"(\S+)(\s*)")
_LETTERS_IN_PUNCTUATION = re.compile(r"\W*([A-Za-z]+(?:['-][A-Za-z]+)*)\W*")


class Word(NamedTuple):
    text: str
    labels: list[float]
    """How toxic each character of the text is."""
    space: str


def augment(post: Post, operation: str, alpha: float, thesaurus: Thesaurus, random: Random) -> Post:
    """A copy of the post in which the operation has changed `alpha` of the words, and at least one."""
    words = _split(post)
    if not words:
        return post
    count = max(1, int(alpha * len(words)))
    return _join(_OPERATIONS[operation](words, count, thesaurus, random))


def vocabulary(posts: Iterable[Post]) -> set[str]:
    """The words that `augment` may look up."""
    words = {word for post in posts for word in post.text.split()}
    return {
        match[1].lower() for word in words if (match := _LETTERS_IN_PUNCTUATION.fullmatch(word))
    } - STOP_WORDS


def _replace(words: list[Word], count: int, thesaurus: Thesaurus, random: Random) -> list[Word]:
    sources = _with_synonyms(words, thesaurus)
    for index, match in random.sample(sources, min(count, len(sources))):
        word, (start, end) = words[index], match.span(1)
        synonym = _synonym(word, match, thesaurus, random)
        words[index] = Word(
            word.text[:start] + synonym.text + word.text[end:],
            word.labels[:start] + synonym.labels + word.labels[end:],
            word.space,
        )
    return words


def _insert(words: list[Word], count: int, thesaurus: Thesaurus, random: Random) -> list[Word]:
    sources = [(words[index], match) for index, match in _with_synonyms(words, thesaurus)]
    for _ in range(count if sources else 0):
        words.insert(random.randint(0, len(words)), _synonym(*random.choice(sources), thesaurus, random))
    return words


def _swap(words: list[Word], count: int, thesaurus: Thesaurus, random: Random) -> list[Word]:
    for _ in range(count if len(words) > 1 else 0):
        first, second = random.sample(range(len(words)), 2)
        words[first], words[second] = words[second], words[first]
    return words


def _delete(words: list[Word], count: int, thesaurus: Thesaurus, random: Random) -> list[Word]:
    deleted = set(random.sample(range(len(words)), min(count, len(words) - 1)))
    return [word for index, word in enumerate(words) if index not in deleted]


_OPERATIONS: dict[str, Callable[[list[Word], int, Thesaurus, Random], list[Word]]] = {
    "sr": _replace,
    "ri": _insert,
    "rs": _swap,
    "rd": _delete,
}


def _with_synonyms(words: list[Word], thesaurus: Thesaurus) -> list[tuple[int, re.Match[str]]]:
    matches = enumerate(_LETTERS_IN_PUNCTUATION.fullmatch(word.text) for word in words)
    return [
        (index, match)
        for index, match in matches
        if match and match[1].lower() in thesaurus and match[1].lower() not in STOP_WORDS
    ]


def _synonym(source: Word, match: re.Match[str], thesaurus: Thesaurus, random: Random) -> Word:
    text = random.choice(thesaurus[match[1].lower()])
    if match[1].istitle():
        text = text.capitalize()
    return Word(text, [max(source.labels[match.start(1) : match.end(1)])] * len(text), " ")


def _split(post: Post) -> list[Word]:
    labels = character_shares(post)
    return [
        Word(match[1], labels[match.start() : match.end(1)], match[2] or " ")
        for match in _WORD.finditer(post.text)
    ]


def _join(words: list[Word]) -> Post:
    text, labels = [words[0].text], list(words[0].labels)
    for before, word in pairwise(words):
        text += [before.space, word.text]
        labels += [min(before.labels[-1], word.labels[0])] * len(before.space) + word.labels
    return Post("".join(text), spans_from_shares(labels))
