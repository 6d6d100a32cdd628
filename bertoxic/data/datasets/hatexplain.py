"""HateXplain (Mathew et al. 2021): word rationales as character spans."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from bertoxic.core.spans import Post, Span, merge_spans
from bertoxic.data.datasets.downloads import damaged, data_file
from bertoxic.data.hashes import some_of
from bertoxic.recipe.schema import HateXplainSettings
from bertoxic.text.stop_words import STOP_WORDS


class RatedPost(NamedTuple):
    words: list[str]
    rationales: list[list[int]]
    toxic: bool
    """Most of its raters called it offensive or hate speech."""

    @property
    def text(self) -> str:
        return " ".join(self.words)


@dataclass(frozen=True)
class HateXplain:
    rated: list[RatedPost]
    skipped: int
    """Posts with a rationale that does not fit their words."""

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            posts = [_rated_post(entry) for entry in json.loads(path.read_bytes()).values()]
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise damaged(path, repr(error)) from None
        fitting = [post for post in posts if all(len(flags) == len(post.words) for flags in post.rationales)]
        return cls(fitting, len(posts) - len(fitting))

    def posts(self, settings: HateXplainSettings) -> list[Post]:
        if settings not in self._made:
            rated = [] if settings.filter == "none" else some_of(self.rated, settings.max_posts)
            wanted = (post for post in rated if settings.filter == "all" or post.toxic)
            self._made[settings] = [_as_post(post, settings) for post in wanted]
        return self._made[settings]

    @cached_property
    def _made(self) -> dict[HateXplainSettings, list[Post]]:
        return {}


def load_hatexplain() -> HateXplain:
    return HateXplain.read(data_file("hatexplain/dataset.json"))


def _rated_post(entry: dict[str, Any]) -> RatedPost:
    labels = [annotator["label"] for annotator in entry["annotators"]]
    return RatedPost(entry["post_tokens"], entry["rationales"], labels.count("normal") < len(labels) / 2)


def _as_post(post: RatedPost, settings: HateXplainSettings) -> Post:
    raters = len(post.rationales)
    needed = raters if settings.agreement == "intersection" else raters // 2 + 1
    spans: list[Span] = []
    start = 0
    for index, word in enumerate(post.words):
        agreed = raters and sum(flags[index] for flags in post.rationales) >= needed
        if agreed and not (settings.unmark_stop_words and word in STOP_WORDS):
            follows_toxic_word = bool(spans) and spans[-1].end == start - 1
            spans.append(Span(start - follows_toxic_word, start + len(word)))
        start += len(word) + 1
    return Post(post.text, merge_spans(spans))
