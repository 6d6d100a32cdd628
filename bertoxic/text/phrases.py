"""Find plain phrases in a text: as whole words, whatever their case, spacing or Unicode form."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from functools import lru_cache
from itertools import accumulate
from typing import Any, ClassVar

from bertoxic.core.errors import BertoxicError
from bertoxic.core.spans import Span, merge_spans
from bertoxic.text.characters import PlainText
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


class Phrases:
    """The phrases lie in a tree of words, so a search takes no longer for there being more of them."""

    def __init__(self, allow: tuple[str, ...], deny: tuple[str, ...]) -> None:
        self._tree: dict[str, Any] = {}
        for is_denied, phrases in enumerate((allow, deny)):
            for phrase in phrases:
                node = self._tree
                for word in words_of(phrase):
                    node = node.setdefault(word, {})
                if node.setdefault(_END, is_denied) != is_denied:
                    raise BertoxicError(f"{phrase!r} is both allowed and denied. Take it off one list.")

    def find(self, text: str) -> tuple[tuple[Span, ...], tuple[Span, ...]]:
        """The allowed and the denied stretches. Denial wins, unless an allowed phrase holds all of it."""
        words, found = [*words_of(text), " "], []
        for first, node in enumerate(map(self._tree.get, words)):
            last = first
            while node:
                if _END in node:
                    found.append((first, last, node[_END]))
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
        for first, last, is_denied in sorted(found, key=lambda each: (each[0], -each[1])):
            span = Span(
                bisect_right(sources, edges[2 * first]), bisect_left(sources, edges[2 * last + 1]) + 1
            )
            if last > allowed_to:
                (denied if is_denied else allowed).append(span)
                allowed_to = allowed_to if is_denied else last
        return merge_spans(allowed), merge_spans(denied)


phrases_of = lru_cache(maxsize=8)(Phrases)
