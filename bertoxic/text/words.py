"""Texts as words with their spellings, in any script and without a vocabulary."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from bertoxic.text.scripts import is_unspaced
from bertoxic.text.tokens import ID, OPENS_WORD, Tokenizer, Tokens, as_given

# All that is saved of a tokenizer without a vocabulary.
WORDS_FILE = b'{"type": "words", "format": 1}'
# A spelling is this many characters of 16 bits: a word between two brackets, and then zeros.
SPELLING = 16
_OPEN, _CLOSE = 1, 2
_SPACE, _LETTER, _MARK, _UNSPACED, _SIGN = range(5)
# In a script without spaces, a character is spelt as the text up to it, and then as the text from it on.
_AROUND = np.array([-2, -1, 0, 0, 0, 0, 1, 2])
_SYMBOL_BEFORE_LETTER = re.compile("[\u2190-\u2bff\ufe0f\U0001f000-\U0001faff][A-Za-z]")
# They turn a spelling into one number, which sorts far quicker.
_MIXERS = np.random.default_rng(0).integers(2**64, size=SPELLING, dtype=np.uint64)


class WordTokenizer(Tokenizer):
    """A token is a word, a sign, or a character of a script without spaces. A long word is several."""

    prefix = suffix = np.zeros((0, SPELLING), np.uint16)

    def to_json(self) -> bytes:
        return WORDS_FILE

    def ids(self, tokens: Tokens) -> NDArray:
        """Their spellings, which the table holds in its further columns."""
        return tokens[:, OPENS_WORD + 1 :].view(np.uint16)

    def encode(self, texts: Sequence[str]) -> list[Tokens]:
        plain = self.plain(texts, blank=" ")
        for number, each in enumerate(plain if self.normalizer else ()):
            if not each.text.isascii() and _SYMBOL_BEFORE_LETTER.search(each.text):
                # Without a vocabulary, only their lengths tell "id★iot" from "stupid★and".
                plain[number] = each.without_touching_symbols(
                    lambda parts: all(len(part) <= 3 and part.isascii() for part in parts)
                )
        # All texts are handled as one, so that NumPy does the work. No spelling reaches over the gaps.
        gap = " " * SPELLING
        origins = np.cumsum([SPELLING] + [len(each.text) + SPELLING for each in plain])
        kinds, codes = _read(gap.join(["", *(each.text for each in plain), ""]))
        starts, ends, opens_word = _cut(kinds)
        table = np.zeros((len(starts), OPENS_WORD + 1 + SPELLING // 2), np.int32)
        self.ids(table)[:] = _spell(codes, starts, ends, kinds[starts] == _UNSPACED)
        firsts = np.searchsorted(starts, origins)
        shifts = np.repeat(origins[:-1], np.diff(firsts))
        table[:, ID + 1 : OPENS_WORD + 1] = np.stack([starts - shifts, ends - shifts, opens_word], axis=1)
        places = firsts.tolist()
        return [
            as_given(table[first:last], each)
            for first, last, each in zip(places, places[1:], plain, strict=False)
        ]


def distinct(spellings: NDArray) -> tuple[NDArray, NDArray]:
    """The different ones, so that each is embedded once, and which of them each word has."""
    keys, words = np.unique(spellings @ _MIXERS, return_inverse=True)
    places = np.empty(len(keys), np.int64)
    places[words] = np.arange(len(words))
    return spellings[places], words


def _read(text: str) -> NDArray[np.uint16]:
    """Two rows: each character's kind, and its code."""
    points = np.frombuffer(text.encode("utf-32-le"), np.uint32)
    table = np.zeros((2, points.max() + 1), np.uint16)
    table[0, points] = 1
    used = np.flatnonzero(table[0])
    table[:, used] = np.transpose(list(map(_kind_and_code, used.tolist())))
    return table.take(points, axis=1)


@lru_cache(maxsize=1 << 16)
def _kind_and_code(point: int) -> tuple[int, int]:
    character = chr(point)
    if character.isspace():
        return _SPACE, ord(" ")
    code = max(ord(character.lower()[0]) % 2**16, _CLOSE + 1)
    if unicodedata.category(character)[0] == "M":
        return _MARK, code
    return _UNSPACED if is_unspaced(character) else _LETTER if character.isalnum() else _SIGN, code


def _cut(kinds: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Where the tokens start and end, and whether each opens a word."""
    is_mark = kinds == _MARK
    # A mark belongs to the character before it.
    bases = kinds[np.maximum.accumulate(~is_mark * np.arange(len(kinds)))] if is_mark.any() else kinds
    follows = np.zeros(len(kinds), bool)
    follows[1:] = (kinds[1:] == _LETTER) & (bases[:-1] == _LETTER) | is_mark[1:] & (kinds[:-1] != _SPACE)
    edges, longest = (~follows).nonzero()[0], SPELLING - 2
    if long := (edges[1:] - edges[:-1] > longest).nonzero()[0].tolist():
        cuts = [cut for at in long for cut in range(edges[at] + longest, edges[at + 1], longest)]
        edges = np.insert(edges, edges.searchsorted(cuts), cuts)
    is_token = kinds[edges[:-1]] != _SPACE
    starts = edges[:-1][is_token]
    return starts, edges[1:][is_token], ~follows[starts]


def _spell(codes: NDArray, starts: NDArray, ends: NDArray, is_unspaced: NDArray) -> NDArray[np.uint16]:
    lengths = ends - starts
    spellings = np.lib.stride_tricks.sliding_window_view(codes, SPELLING)[starts - 1]
    spellings[:, 0], spellings[np.arange(len(starts)), lengths + 1] = _OPEN, _CLOSE
    spellings *= np.arange(SPELLING) < lengths[:, None] + 2
    spellings[is_unspaced] = 0
    spellings[is_unspaced, : len(_AROUND)] = codes[starts[is_unspaced, None] + _AROUND]
    spellings[is_unspaced, len(_AROUND) // 2 - 1 : len(_AROUND) // 2 + 1] = _CLOSE, _OPEN
    return spellings
