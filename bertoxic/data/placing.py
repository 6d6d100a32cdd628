"""Where a post falls among the splits. All its forms fall together, and stay there as a file grows."""

from collections.abc import Iterable, Mapping, Set
from functools import cache
from typing import TypeVar

from bertoxic.core.spans import Post, PostLabel
from bertoxic.data.hashes import hash_position, is_among, post_key, text_hash

P = TypeVar("P", bound=Post | PostLabel)


class Placer:
    def __init__(
        self,
        by_exact_text: bool = False,
        learned: Set[int] = frozenset(),
        texts: Iterable[str] = (),
        public: Iterable[str] = (),
        templates: Mapping[str, str] = {},
    ) -> None:
        """`by_exact_text` gives the splits of stored models and searches that were made without keys.

        `learned` has the hashes of what an earlier model trained on, and `texts` every form that is at hand.
        The `public` sets never grow, so their posts keep the places that all stored models gave them.
        `templates` names, by its key, the template of each post that has one. Its posts fall together too.
        """
        self.by_exact_text, self._hashes, self._templates = by_exact_text, learned, templates
        self.key = str if by_exact_text else cache(post_key)
        self._learned = {self.group(text) for text in texts if self._is_hashed(text)} if learned else set()
        self._public = {self.key(text): text for text in reversed(list(public))}

    def group(self, text: str) -> str:
        return self._templates.get(key := self.key(text), key)

    def position(self, text: str) -> float:
        """From 0 to 1."""
        return hash_position(self._public.get(self.key(text), self.group(text)))

    def is_learned(self, text: str) -> bool:
        return self.group(text) in self._learned or self._is_hashed(text)

    def _is_hashed(self, text: str) -> bool:
        return text_hash(text) in self._hashes if self.by_exact_text else is_among(text, self._hashes)

    def keys(self, posts: Iterable[Post | PostLabel]) -> set[str]:
        return {self.key(post.text) for post in posts}

    def without(self, posts: Iterable[P], keys: Set[str]) -> list[P]:
        return [post for post in posts if self.key(post.text) not in keys]

    def once(self, posts: list[Post]) -> list[Post]:
        """Each post in its first form, so that copies neither weigh on a score nor narrow its interval."""
        first: dict[str, Post] = {}
        for post in posts:
            first.setdefault(self.key(post.text), post)
        return posts if self.by_exact_text else list(first.values())
