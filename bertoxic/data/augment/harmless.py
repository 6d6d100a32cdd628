"""Harmless posts to train on, as every post of a toxic-span data set is a toxic one."""

import re
from collections.abc import Sequence
from random import Random

from bertoxic.core.spans import Post
from bertoxic.text.stop_words import STOP_WORDS

LONGEST_FRAGMENT = 10
ENDINGS = (".", ".", "!", "?", "")
_WORD = re.compile(r"[A-Za-z']{3,}")


def roughen(sentence: Post, noise: float, words: Sequence[str], random: Random) -> Post:
    """The sentence with a share `noise` of its content words replaced at random, and half the time cut short.

    A small encoder otherwise learns that any unfamiliar word in a short post is the toxic one.
    Stop words and punctuation stay, or it would learn only that gibberish is harmless.
    """
    text = sentence.text
    if random.random() < 0.5:
        pieces, length = text.split(), random.randint(1, LONGEST_FRAGMENT)
        start = random.randint(0, max(0, len(pieces) - length))
        text = " ".join(pieces[start : start + length]).rstrip(".,;:!?") + random.choice(ENDINGS)

    def replace(word: re.Match[str]) -> str:
        is_drawn = word[0].lower() not in STOP_WORDS and random.random() < noise
        return random.choice(words) if is_drawn and words else word[0]

    return Post(_WORD.sub(replace, text))
