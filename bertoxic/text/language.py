"""Whether posts, or an encoder's vocabulary, are English. No other language needs to be told apart."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from bertoxic.text.scripts import UNSPACED
from bertoxic.text.stop_words import STOP_WORDS

if TYPE_CHECKING:
    from bertoxic.text.tokens import Tokenizer

# Nearly half of the words in English comments are stop words. Other languages spell a few of theirs alike.
ENGLISH_STOP_WORD_SHARE = 0.25
# A list of insults, or a handful of posts, says too little.
MIN_DIFFERENT_WORDS = 100
SAMPLED = 2000
FOREIGN_PIECE_SHARE = 0.05

_WORD = re.compile(rf"{UNSPACED}|(?:(?!{UNSPACED})[^\W\d_])+")
_LONG_STOP_WORDS = sorted(word for word in STOP_WORDS if len(word) > 4 and word.isalpha())


def is_english(texts: Sequence[str]) -> bool:
    """False only if the texts show that much of them is in another language."""
    return has_english_stop_words(texts) or len(set(_words(texts))) < MIN_DIFFERENT_WORDS


def has_english_stop_words(texts: Sequence[str]) -> bool:
    words = _words(texts)
    return sum(word in STOP_WORDS for word in words) >= ENGLISH_STOP_WORD_SHARE * len(words)


def _words(texts: Sequence[str]) -> list[str]:
    return _WORD.findall(" ".join(text[:1000] for text in texts[:: max(1, len(texts) // SAMPLED)]).lower())


def knows_only_english(tokenizer: "Tokenizer") -> bool:
    """It has most English stop words whole, and hardly a piece of a word with other letters than A to Z."""
    whole = sum(len(tokens) == 1 for tokens in tokenizer.encode([f" {word}" for word in _LONG_STOP_WORDS]))
    pieces = [piece for piece in tokenizer.sample_pieces(SAMPLED) if len(piece) > 1 and piece.isalpha()]
    foreign = sum(not piece.isascii() for piece in pieces)
    return whole > len(_LONG_STOP_WORDS) / 2 and foreign < FOREIGN_PIECE_SHARE * len(pieces)
