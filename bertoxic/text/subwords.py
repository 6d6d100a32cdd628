"""An encoder's tokenizer, with offsets and word boundaries that hold for any text."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Self

import numpy as np
import tokenizers
from numpy.typing import NDArray

from bertoxic.text.characters import PlainText
from bertoxic.text.normalizing import Normalizer
from bertoxic.text.scripts import UNSPACED, is_unspaced
from bertoxic.text.tokens import Tokenizer, Tokens, as_given


class SubwordTokenizer(Tokenizer):
    def __init__(self, backend: tokenizers.Tokenizer) -> None:
        backend.no_truncation()
        backend.no_padding()
        self._backend = backend
        self._remembered: dict[str, Tokens] = {}
        probe = backend.encode("a")
        own = [index for index, special in enumerate(probe.special_tokens_mask) if not special]
        self.prefix = np.array(probe.ids[: own[0]], np.int32)
        self.suffix = np.array(probe.ids[own[-1] + 1 :], np.int32)
        self._needs_space = self._find_breaks()

    @classmethod
    def of(cls, saved: bytes) -> Self:
        return cls(tokenizers.Tokenizer.from_buffer(saved))

    def to_json(self) -> bytes:
        return self._backend.to_str(pretty=True).encode()

    def using(self, normalizer: Normalizer | None) -> Self:
        other = super().using(normalizer)
        other._remembered = self._remembered if normalizer == self.normalizer else {}  # noqa: SLF001
        return other

    def words(self) -> set[str]:
        # Without the marks that stand for a space.
        pieces = (piece.lstrip("\u0120\u2581") for piece in self._backend.get_vocab())
        return {piece for piece in pieces if len(piece) > 2 and piece.isascii() and piece.isalpha()}

    def sample_pieces(self, count: int) -> list[str]:
        size = self._backend.get_vocab_size()
        pieces = self._backend.decode_batch([[number] for number in range(0, size, max(1, size // count))])
        return [piece.strip().lstrip("#") for piece in pieces]

    def remember(self, texts: Iterable[str]) -> None:
        new = [text for text in dict.fromkeys(texts) if text not in self._remembered]
        for first in range(0, len(new), 2000):
            chunk = new[first : first + 2000]
            self._remembered.update(zip(chunk, self._encode(chunk), strict=True))

    def encode(self, texts: Sequence[str]) -> list[Tokens]:
        new = [text for text in texts if text not in self._remembered]
        fresh = iter(self._encode(new) if new else ())
        return [self._remembered[text] if text in self._remembered else next(fresh) for text in texts]

    def _encode(self, texts: list[str]) -> list[Tokens]:
        # A "[SEP]" in a comment is text. Set here, because pickling forgets it.
        # But only if need be: a tokenizer cannot be changed while another thread uses it.
        if not self._backend.encode_special_tokens:
            self._backend.encode_special_tokens = True
        plain = list(map(self._spaced, self.plain(texts)))
        tables = self._encode_plain([each.text for each in plain])
        return [as_given(table, each) for table, each in zip(tables, plain, strict=True)]

    def _spaced(self, plain: PlainText) -> PlainText:
        plain = plain.without_touching_symbols(self._is_one_word)
        found = self._needs_space.finditer(plain.text) if self._needs_space else ()
        return plain.edited({each.end(): f" {plain.text[each.end()]}" for each in found})

    def _is_one_word(self, parts: list[str]) -> bool:
        """Whether the vocabulary knows the parts better together than apart."""
        return len(self._ids(" " + "".join(parts))) < len(self._ids(" " + " ".join(parts)))

    def _ids(self, text: str) -> list[int]:
        return self._backend.encode(text, add_special_tokens=False).ids

    def _find_breaks(self) -> re.Pattern[str] | None:
        """Matches that end where this tokenizer needs a space to read the text as text."""
        self._backend.encode_special_tokens = True
        # SentencePiece has its special tokens among its pieces, and finds them there whatever it is told.
        patterns = [
            f"{re.escape(token.content[0])}(?={re.escape(token.content[1:])})"
            for number, token in self._backend.get_added_tokens_decoder().items()
            if (token.special or number in self.prefix or number in self.suffix)
            and len(token.content) > 1
            and number in self._ids(token.content)
        ]
        # WordPiece gives up on a word of over 100 characters, and takes a Thai clause for a word.
        if isinstance(self._backend.model, tokenizers.models.WordPiece):
            patterns.append(rf"{UNSPACED}{{60,90}}?(?=\w)")
        return re.compile("|".join(patterns), re.IGNORECASE) if patterns else None

    def _encode_plain(self, texts: list[str]) -> list[Tokens]:
        encodings = self._backend.encode_batch(texts, add_special_tokens=False)
        counts = [len(encoding) for encoding in encodings]
        ids = np.fromiter(chain.from_iterable(encoding.ids for encoding in encodings), np.int32)
        words = np.fromiter(chain.from_iterable(encoding.word_ids for encoding in encodings), np.int32)
        pairs = chain.from_iterable(encoding.offsets for encoding in encodings)
        offsets = np.fromiter(chain.from_iterable(pairs), np.int64).reshape(-1, 2)

        # All texts are handled as one, so that NumPy does the work.
        origins = np.repeat(np.cumsum([0] + [len(text) + 1 for text in texts[:-1]]), counts)
        is_space, is_mark, is_letter, has_no_spaces = _classify("\n".join(texts) + "\n")
        starts, ends = _own_characters(offsets[:, 0] + origins, offsets[:, 1] + origins, is_space, is_mark)

        # Some tokenizers split words at spaces only, so "idiot." needs the test on letters.
        shown = np.flatnonzero(ends > starts)
        before, after = shown[:-1], shown[1:]
        within_letters = is_letter[ends[before] - 1] & is_letter[starts[after]]
        # In a script without spaces each token is a word, unless it began in the one before.
        began = (offsets[:, 0] + origins)[after]
        within_character = has_no_spaces[began] & (began < ends[before])
        opens_word = np.ones(len(ids), np.int32)
        opens_word[after] = ~(
            (origins[before] == origins[after])
            & (words[before] == words[after])
            & (within_letters | within_character)
        )
        table = np.stack([ids, starts - origins, ends - origins, opens_word], axis=1).astype(np.int32)
        return np.split(table, np.cumsum(counts)[:-1])


def _classify(text: str) -> NDArray[np.bool_]:
    """For each character: is it white space, a mark, part of a spaced word, in an unspaced script?"""
    code_points = np.frombuffer(text.encode("utf-32-le"), np.uint32)
    table = np.zeros((4, code_points.max() + 1), bool)
    for character in set(text):
        is_mark = unicodedata.category(character).startswith("M")
        is_letter = (is_mark or character.isalnum()) and not is_unspaced(character)
        table[:, ord(character)] = character.isspace(), is_mark, is_letter, is_unspaced(character)
    return table[:, code_points]


def _own_characters(
    starts: NDArray, ends: NDArray, is_space: NDArray, is_mark: NDArray
) -> tuple[NDArray, NDArray]:
    """Offsets without white space at either end, with trailing accents, and without overlap."""
    positions = np.arange(len(is_space))

    def next_not(flags: NDArray) -> NDArray:
        return np.minimum.accumulate(np.where(flags, positions[-1], positions)[::-1])[::-1]

    end_of_last_shown = np.maximum.accumulate(np.where(is_space, 0, positions + 1))
    ends = np.where(ends > starts, end_of_last_shown[next_not(is_mark)[ends] - 1], 0)
    taken = np.maximum.accumulate(np.concatenate([[0], ends]))[:-1]
    starts = next_not(is_space)[np.maximum(starts, taken)]
    return starts, np.maximum(starts, ends)
