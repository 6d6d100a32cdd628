"""A text as a model should see it, with the way back to the text as given."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

_USUAL = bytes([*b"\t\n\r", *range(32, 127)])
# The characters seen so far that are their own plain form.
_KEPT: set[str] = set()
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
    links: Sequence[tuple[int, int]] = ()
    words: Sequence[tuple[int, int]] = ()
    """Where the text as given has links, and words with signs in them."""

    @classmethod
    def of(cls, text: str) -> Self:
        """Without invisible characters, with ordinary forms of letters, and with their accents composed."""
        usual = not text.encode("ascii").translate(None, _USUAL) if text.isascii() else _KEPT.issuperset(text)
        if not usual:
            _KEPT.update(each for each in set(text) - _KEPT if _form(each) == each)
        if (usual or _KEPT.issuperset(text)) and unicodedata.is_normalized("NFC", text):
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
        changes: dict[int, str] = {}
        for run in _RUN.finditer(kinds):
            # A sign at a number, as in a price, is how the encoder has learnt it.
            if "s" not in run[0] or "a" not in run[0]:
                continue
            words = [word.span() for word in _WORD.finditer(kinds, *run.span())]
            joined = len(words) > 1 and is_one_word([self.text[start:end] for start, end in words])
            for symbols in _SYMBOLS.finditer(kinds, *run.span()):
                edges = [edge for edge in symbols.span() if run.start() < edge < run.end()]
                if joined and words[0][0] < symbols.start() < words[-1][0]:
                    changes |= dict.fromkeys(range(*symbols.span()), "")
                else:
                    changes |= {edge: f" {self.text[edge]}" for edge in edges}
        return self.edited(changes)

    def edited(self, changes: Mapping[int, str], merges: bool = False) -> Self:
        """With these strings in place of the characters at their positions.

        With `merges`, a character that is taken out stays a part of the one before, so spans cover it.
        """
        if not changes:
            return self
        characters = list(self.text)
        for place, new in changes.items():
            characters[place] = new
        if set(lengths := list(map(len, changes.values()))) == {1}:
            return self._replace(text="".join(characters))
        copies = np.ones(len(characters), np.int64)
        copies[list(changes)] = lengths
        sources = np.arange(len(copies))[:, None] + (0, 1) if self.sources is None else self.sources
        new_sources = sources.repeat(copies, axis=0)
        if merges and len(kept := np.flatnonzero(copies)):
            new_sources[:, 1] = sources[np.append(kept[1:], len(copies)) - 1, 1].repeat(copies[kept])
        return self._replace(text="".join(characters), sources=new_sources)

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
