"""What makes two texts the same post, and the stable hash that decides where a post goes."""

import hashlib
import string
import unicodedata
from collections.abc import Set
from random import Random
from typing import TypeVar

from bertoxic.core.spans import Post

T = TypeVar("T")


class _Ignored(dict[int, int | None]):
    """A table for `str.translate` that drops spaces and punctuation, and keeps accents and emoji."""

    def __missing__(self, code: int) -> int | None:
        category = unicodedata.category(chr(code))
        drops = category[0] in "PZ" or category in {"Cc", "Cf"} or chr(code) in string.punctuation
        return self.setdefault(code, None if drops else code)


_IGNORED = _Ignored()


def post_key(text: str) -> str:
    """Equal for texts that differ only in case, spaces or punctuation, which leak as much as copies do."""
    return unicodedata.normalize("NFKC", text).casefold().translate(_IGNORED)


def text_hash(text: str) -> int:
    """64 bits that are the same on every machine and in every release."""
    return int.from_bytes(hashlib.sha256(text.encode("utf-8", "surrogatepass")).digest()[:8], "big")


def key_hash(text: str) -> int:
    return text_hash(post_key(text))


def hash_position(text: str) -> float:
    return text_hash(text) / 2**64


def some_of(items: list[T], count: int | None) -> list[T]:
    """The same for every trial, and a larger count only adds to them."""
    return items if count is None else Random(0).sample(items, len(items))[:count]


def first_by_hash(posts: list[Post], count: int | None) -> list[Post]:
    """Unlike `some_of`, it picks nearly the same from a part of the posts, such as a fold's."""
    return posts if count is None else sorted(posts, key=lambda post: text_hash(post.text))[:count]


def is_among(text: str, hashes: Set[int]) -> bool:
    """A stored detector's hashes may be those of keys or of whole texts, and they cannot be converted."""
    return bool(hashes) and any(text_hash(form) in hashes for form in {post_key(text), text, text.strip()})
