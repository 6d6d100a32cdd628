"""Sentence boundaries, from NLTK's Punkt with a list of abbreviations, which needs no download."""

import re
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from itertools import pairwise
from threading import Lock
from types import ModuleType
from typing import Any

from bertoxic.core.spans import Post, Span
from bertoxic.text.characters import PlainText

ABBREVIATIONS = (
    *("mr", "mrs", "ms", "dr", "prof", "sen", "rep", "gov", "gen", "rev", "st", "jr", "sr", "pres"),
    *("vs", "etc", "e.g", "i.e", "a.m", "p.m", "u.s", "u.s.a", "u.k", "u.n", "d.c", "b.c", "inc", "ltd"),
)
_IMPORTING = Lock()
_LINE = re.compile(r"\S(?:[^\n]*\S)?")
_PIECE, _CONTEXT = 2000, 200


class SentenceSplitter:
    def __init__(self, abbreviations: Iterable[str] = ABBREVIATIONS) -> None:
        self.abbreviations = sorted(abbreviations)
        self._remembered: dict[str, list[Span]] = {}

    def remember(self, texts: Iterable[str]) -> None:
        """Split now, once, texts that will be asked for again."""
        self._remembered.update({text: self.split(text) for text in texts})

    def split(self, text: str) -> list[Span]:
        if text in self._remembered:
            return self._remembered[text]
        plain = PlainText.of(text)
        # Commenters often end a sentence with nothing but a line break.
        return [
            Span(*plain.as_given(line.start() + start, line.start() + end))
            for line in _LINE.finditer(plain.text)
            for start, end in self._split_line(line[0])
        ]

    def posts(self, post: Post) -> list[Post]:
        """Each sentence as a post of its own, with its part of the spans."""
        if post.is_flagged:
            return [Post(post.text, (Span(0, len(post.text)),))]  # Any of its sentences may be the toxic one.
        sentences = self.split(post.text)
        starts, ends = [each.start for each in sentences], [each.end for each in sentences]
        parts: list[list[Span]] = [[] for _ in sentences]
        for span in post.spans:
            for index in range(bisect_right(ends, span.start), bisect_left(starts, span.end)):
                start, end = starts[index], ends[index]
                parts[index].append(Span(max(span.start, start) - start, min(span.end, end) - start))
        return [
            Post(post.text[start:end], tuple(spans))
            for start, end, spans in zip(starts, ends, parts, strict=True)
        ]

    def _split_line(self, line: str) -> Iterator[tuple[int, int]]:
        """Punkt gets a long line in pieces, since it gives up after five seconds."""
        punkt = _punkt(tuple(self.abbreviations))
        opened = done = 0
        while done < len(line):
            # Whether a sentence ends depends on the words around, so the pieces overlap.
            first = max(0, done - _CONTEXT)
            found = list(punkt.span_tokenize(line[first : done + _PIECE + _CONTEXT]))
            for (_, end), (following, _) in pairwise(found):
                if done < first + end <= done + _PIECE and first + end > opened:
                    yield opened, first + end
                    opened = first + following
            done += _PIECE
        yield opened, len(line)


@cache
def _punkt_module() -> ModuleType:
    """NLTK's `__init__` loads all of NLTK and SciPy, which takes over a second. Punkt needs little."""
    if "nltk" in sys.modules:
        return import_module("nltk.tokenize.punkt")
    try:
        for package in ("nltk", "nltk.tokenize"):
            if spec := find_spec(package):
                sys.modules[package] = module_from_spec(spec)
        return import_module("nltk.tokenize.punkt")
    finally:
        # Whoever imports NLTK later gets all of it.
        for name in [name for name in sys.modules.copy() if name.partition(".")[0] == "nltk"]:
            del sys.modules[name]


@cache
def _punkt(abbreviations: tuple[str, ...]) -> Any:
    with _IMPORTING:
        punkt = _punkt_module()
    parameters = punkt.PunktParameters()
    parameters.abbrev_types = set(abbreviations)
    return punkt.PunktSentenceTokenizer(parameters)
