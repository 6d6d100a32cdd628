"""Sentence boundaries, from NLTK's Punkt with a list of abbreviations, which needs no download."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any

from bertoxic.core.spans import Post, Span

ABBREVIATIONS = (
    *("mr", "mrs", "ms", "dr", "prof", "sen", "rep", "gov", "gen", "rev", "st", "jr", "sr", "pres"),
    *("vs", "etc", "e.g", "i.e", "a.m", "p.m", "u.s", "u.s.a", "u.k", "u.n", "d.c", "b.c", "inc", "ltd"),
)
_LINE = re.compile(r"\S(?:[^\n]*\S)?")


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
        # Commenters often end a sentence with nothing but a line break.
        return [
            Span(line.start() + start, line.start() + end)
            for line in _LINE.finditer(text)
            for start, end in _punkt(tuple(self.abbreviations)).span_tokenize(line[0])
        ]

    def posts(self, post: Post) -> list[Post]:
        """Each sentence as a post of its own, with its part of the spans."""
        return [
            Post(
                post.text[sentence.start : sentence.end],
                tuple(
                    Span(
                        max(span.start, sentence.start) - sentence.start,
                        min(span.end, sentence.end) - sentence.start,
                    )
                    for span in post.spans
                    if span.start < sentence.end and span.end > sentence.start
                ),
            )
            for sentence in self.split(post.text)
        ]


@cache
def _punkt(abbreviations: tuple[str, ...]) -> Any:
    # Imported here: NLTK takes over a second to load, and most detectors never split a sentence.
    from nltk.tokenize.punkt import PunktParameters, PunktSentenceTokenizer

    parameters = PunktParameters()
    parameters.abbrev_types = set(abbreviations)
    return PunktSentenceTokenizer(parameters)
