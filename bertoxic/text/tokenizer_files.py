"""A tokenizer's file. Its alphabet has the first line, so a large vocabulary is not parsed to find it."""

import json
from pathlib import Path

from bertoxic.text.normalizing import Normalizer
from bertoxic.text.tokens import Tokenizer
from bertoxic.text.words import WORDS_FILE, WordTokenizer

_ALPHABET = b'{"alphabet": '


def write_tokenizer(tokenizer: Tokenizer, path: Path) -> None:
    opening = b"{"
    if tokenizer.normalizer:
        opening = _ALPHABET + json.dumps(tokenizer.normalizer.alphabet).encode() + b",\n"
    path.write_bytes(opening + tokenizer.to_json()[1:])


def read_tokenizer(path: Path) -> Tokenizer:
    normalizer = None
    if (content := path.read_bytes()).startswith(_ALPHABET):
        first, _, rest = content.partition(b",\n")
        normalizer, content = Normalizer(**json.loads(first + b"}")), b"{" + rest
    if content == WORDS_FILE:
        return WordTokenizer().using(normalizer)
    from bertoxic.text.subwords import SubwordTokenizer  # An n-gram model needs no `tokenizers` package.

    return SubwordTokenizer.of(content).using(normalizer)
