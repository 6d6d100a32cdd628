"""Harmless posts to train on, as every post of a toxic-span data set is a toxic one."""

from collections.abc import Sequence
from random import Random

from bertoxic.spans import Post

LONGEST_FRAGMENT = 8


def roughen(sentence: Post, noise: float, words: Sequence[str], random: Random) -> Post:
    """The sentence with a share `noise` of its words replaced at random, and half the time cut short.

    A small encoder otherwise learns that any unfamiliar word in a short post is the toxic one.
    """
    kept = sentence.text.split()
    if random.random() < 0.5:
        length = random.randint(1, LONGEST_FRAGMENT)
        start = random.randint(0, max(0, len(kept) - length))
        kept = kept[start : start + length]
    return Post(
        " ".join(random.choice(words) if words and random.random() < noise else word for word in kept)
    )
