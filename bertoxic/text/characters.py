"""A text as a model should see it, with the way back to the text as given."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

_USUAL = {"\n", *map(chr, range(32, 127))}
# Besides the control and format characters: fillers and variation selectors, which show nothing either.
_INVISIBLE = re.compile("[\u034f\u115f\u1160\u180b-\u180f\u3164\ufe00-\ufe0f\uffa0\U000e0000-\U000e0fff]")
# What belongs to the emoji before it: a joiner, a variation selector, or the letters of a flag.
_EMOJI_PART = re.compile("[\u200d\ufe0e\ufe0f\U000e0020-\U000e007f]")
# Thai and Lao are always typed with these vowels, although Unicode can take them apart.
_KEPT_WHOLE = "\u0e33\u0eb3"
# Normalising takes quadratic time in the number of marks on one letter.
_MOST_MARKS = 32
# In the terms of `_kind`: letters, digits and symbols with nothing else between them.
_RUN = re.compile("[adsm]+")
_WORD, _SYMBOLS = re.compile("[ad][adm]*"), re.compile("s[sm]*")


class PlainText(NamedTuple):
    text: str
    sources: NDArray[np.int64] | None = None
    """For each character, where it starts and ends in the text as given. None: nothing has moved."""

    @classmethod
    def of(cls, text: str) -> Self:
        """Without invisible characters, with ordinary forms of letters, and with their accents composed."""
        unusual = () if text.isascii() and text.isprintable() else set(text) - _USUAL
        if all(_form(each) == each for each in unusual) and unicodedata.is_normalized("NFC", text):
            return cls(text)
        letters: list[str] = []
        sources: list[list[int]] = []
        for index, character in enumerate(text):
            form = _form(character)
            if not form and letters and _kind(letters[-1][0]) == "s" and _EMOJI_PART.match(character):
                form = character
            if not form:
                continue
            if letters and _kind(form[0]) == "m" and not letters[-1].isspace():
                letters[-1] = (letters[-1] + form)[:_MOST_MARKS]
                sources[-1][1] = index + 1
            else:
                letters.append(form)
                sources.append([index, index + 1])
        letters = [unicodedata.normalize("NFC", letter) for letter in letters]
        table = np.array(sources, np.int64).reshape(-1, 2)
        return cls("".join(letters), np.repeat(table, [len(letter) for letter in letters], axis=0))

    def without_touching_symbols(self, is_one_word: Callable[[list[str]], bool]) -> Self:
        """A symbol that touches a word is set off by a space. One inside a word is taken out.

        `is_one_word` tells the parts of "id★iot" from the words of "stupid★and".
        """
        if self.text.isascii() or all(_kind(each) != "s" for each in set(self.text)):
            return self
        kinds = "".join(map(_kind, self.text))
        spaces: list[int] = []
        inside: list[int] = []
        for run in _RUN.finditer(kinds):
            # A sign at a number, as in a price, is how the encoder has learnt it.
            if "s" not in run[0] or "a" not in run[0]:
                continue
            words = [word.span() for word in _WORD.finditer(kinds, *run.span())]
            joined = len(words) > 1 and is_one_word([self.text[start:end] for start, end in words])
            for symbols in _SYMBOLS.finditer(kinds, *run.span()):
                edges = [edge for edge in symbols.span() if run.start() < edge < run.end()]
                if joined and words[0][0] < symbols.start() < words[-1][0]:
                    inside += range(*symbols.span())
                else:
                    spaces += edges
        return self.edited(spaces, inside)

    def edited(self, spaces: list[int], removed: Iterable[int] = ()) -> Self:
        """With a space before each of the first positions, and without the characters at the second."""
        copies = np.ones(len(self.text), np.int64)
        copies[spaces] = 2
        copies[list(removed)] = 0
        if (copies == 1).all():
            return self
        code_points = np.repeat(np.frombuffer(self.text.encode("utf-32-le"), np.uint32), copies)
        code_points[np.cumsum(copies)[spaces] - 2] = ord(" ")
        sources = np.arange(len(copies))[:, None] + np.arange(2) if self.sources is None else self.sources
        return type(self)(code_points.tobytes().decode("utf-32-le"), np.repeat(sources, copies, axis=0))

    def as_given(self, start: int, end: int) -> tuple[int, int]:
        """Where some of these characters stand in the text as given."""
        if self.sources is None:
            return start, end
        return int(self.sources[start, 0]), int(self.sources[end - 1, 1])


@lru_cache(maxsize=1 << 16)
def _form(character: str) -> str:
    category = unicodedata.category(character)
    if character in "\t\n\r" or character in _KEPT_WHOLE:
        return character
    if character in "\v\f\x85":
        return " "
    if category in ("Cc", "Cf") or _INVISIBLE.match(character):
        return ""
    if category == "Cs":
        return "\ufffd"
    form = unicodedata.normalize("NFKC", character)
    # A ligature stands for its letters. An ellipsis or a trade mark sign is a token of its own.
    is_letters = category[0] in "LMN" and all(unicodedata.category(each)[0] in "LMN" for each in form)
    return form if len(form) == 1 or is_letters else character


@lru_cache(maxsize=1 << 16)
def _kind(character: str) -> str:
    """A letter (a), a digit (d), a symbol (s), a part of the character before (m), or none of these."""
    category = unicodedata.category(character)
    is_end_of_hangul_syllable = "\u1161" <= character <= "\u11ff"
    if category[0] == "M" or is_end_of_hangul_syllable or _EMOJI_PART.match(character):
        return "m"
    if category[0] in "LN":
        return "a" if category[0] == "L" else "d"
    # Tokenizers take $ and + for punctuation. An emoji that is newer than this Python is unassigned.
    is_symbol = (category[0] == "S" and not character.isascii()) or category in ("Cn", "Co")
    return "s" if is_symbol else " "
