"""Find phrases in a text: as whole words, whatever their case, spacing or disguise."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, groupby
from typing import Any, ClassVar

from bertoxic.core.errors import BertoxicError
from bertoxic.core.spans import Span, merge_spans
from bertoxic.text.characters import PlainText
from bertoxic.text.normalizing import Normalizer
from bertoxic.text.scripts import is_unspaced


class _Folded(dict[int, str]):
    """A table for `str.translate`. Signs, and the letters of scripts without spaces, become words."""

    lengths: ClassVar[dict[int, int]] = {}
    """Of the forms so far."""

    def __missing__(self, code: int) -> str:
        plain = PlainText.of(chr(code)).text.replace("\u2019", "'").replace("\u2026", "...")
        form = "".join(
            each if unicodedata.category(each)[0] in "LMNZ" and not is_unspaced(each) else f" {each} "
            for each in unicodedata.normalize("NFD", plain.casefold())
        )
        self.lengths[code] = len(form)
        return self.setdefault(code, form)


_FOLDED = _Folded()
# In the tree of phrases, the key under which a phrase ends. No word is empty.
_END = ""


def words_of(text: str) -> list[str]:
    """Equal for all the ways to write one phrase."""
    return unicodedata.normalize("NFD", text.translate(_FOLDED)).split()


Found = tuple[tuple[Span, ...], tuple[Span, ...]]


class Phrases:
    """The phrases lie in a tree of words, so a search takes no longer for there being more of them."""

    def __init__(self, allow: tuple[str, ...], deny: tuple[str, ...], normalizer: Normalizer | None) -> None:
        """Without a `normalizer`, no disguise is seen through."""
        self._of_model = self._normalizer = normalizer
        if normalizer and normalizer.alphabet is not None:
            # A denied "coño" must not mark "cono", whatever the model's language.
            own = set(unicodedata.normalize("NFC", "".join(allow + deny).lower()))
            self._normalizer = Normalizer(normalizer.alphabet + "".join(sorted(own)))
        self._tree: dict[str, Any] = {}
        self._words: set[str] = set()
        self._denied: dict[str, dict[str, str]] = {}
        self._meant = lru_cache(maxsize=1 << 16)(self._word_meant)
        kinds: dict[tuple[str, ...], bool] = {}
        for is_denied, phrases in ((False, allow), (True, deny)):
            for phrase, plain in zip(phrases, self._plain(phrases), strict=True):
                if kinds.setdefault(tuple(words_of(phrase)), is_denied) != is_denied:
                    raise BertoxicError(f"{phrase!r} is both allowed and denied. Take it off one list.")
                node = self._tree
                for word in words_of(plain.text):
                    node = node.setdefault(word, {})
                    self._words.add(word)
                    if is_denied and normalizer:
                        self._denied.setdefault(_skeleton(word), {})[word] = _variants(word, "I" in phrase)
                node[_END] = is_denied, bool(plain.links)

    def find(self, texts: Sequence[str]) -> list[Found]:
        """The allowed and the denied stretches. Denial wins, unless an allowed phrase holds all of it."""
        return list(map(self._find, self._plain(texts)))

    def _plain(self, texts: Sequence[str]) -> list[PlainText]:
        if not self._normalizer:
            return list(map(PlainText, texts))
        # Case folding would keep the dot of a Turkish capital.
        return self._normalizer.normalize([text.replace("\u0130", "i") for text in texts], keeps_links=True)

    def _word_meant(self, word: str) -> str:
        """The denied word of which this is another spelling, or else itself."""
        if word in self._words:
            return word
        forms = [word]
        if self._of_model and not word.isascii():
            forms += words_of(self._of_model.normalize([word])[0].text)[:1]
        for form in forms:
            for denied, pattern in self._denied.get(_skeleton(form), {}).items():
                if re.fullmatch(pattern, form):
                    return denied
        return word

    def _find(self, plain: PlainText) -> Found:
        text = plain.text
        words, found = [*map(self._meant, words_of(text)), " "], []
        for first, node in enumerate(map(self._tree.get, words)):
            last = first
            while node:
                if _END in node:
                    found.append((first, last, *node[_END]))
                last += 1
                node = node.get(words[last])
        if not found:
            return (), ()
        # Where each character ends in the folded text, and where each word starts and ends there.
        sources = list(accumulate(text.translate(_FOLDED.lengths).encode("latin-1")))
        edges = list(accumulate(map(len, re.split(r"(\S+)", text.translate(_FOLDED)))))
        allowed: list[Span] = []
        denied: list[Span] = []
        allowed_to = -1
        for first, last, is_denied, has_link in sorted(found, key=lambda each: (each[0], -each[1])):
            start, end = plain.as_given(
                bisect_right(sources, edges[2 * first]), bisect_left(sources, edges[2 * last + 1]) + 1
            )
            link = bisect_left(plain.links, (end,))
            if last > allowed_to and (has_link or not link or plain.links[link - 1][1] <= start):
                (denied if is_denied else allowed).append(Span(start, end))
                allowed_to = allowed_to if is_denied else last
        return merge_spans(allowed), merge_spans(denied)


def _skeleton(word: str) -> str:
    return "".join(letter for letter, _ in groupby(word.replace("\u0131", "i")))


def _variants(word: str, has_capital_i: bool) -> str:
    """A pattern for a denied word with letters repeated, and with an I for a dotless one or the reverse."""
    pattern = ""
    for letter in word:
        is_either = letter == "\u0131" or (letter == "i" and has_capital_i)
        # "good" is no form of "god".
        repeats = letter.isalpha() and (len(word) > 3 or letter not in "bcdefglmnoprstz")
        pattern += ("[i\u0131]" if is_either else re.escape(letter)) + ("+" if repeats else "")
    # Nor is "assess" one of "asses".
    return f"{pattern}(?<!ess)" if word.endswith("es") else pattern


phrases_of = lru_cache(maxsize=8)(Phrases)
