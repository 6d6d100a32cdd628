"""A stable hash of its text decides where a post goes."""

import hashlib


def text_hash(text: str) -> int:
    """64 bits that are the same on every machine and in every release."""
    return int.from_bytes(hashlib.sha256(text.encode("utf-8", "surrogatepass")).digest()[:8], "big")


def hash_position(text: str) -> float:
    return text_hash(text) / 2**64
