"""A shipped space, on posts that are not English."""

from collections.abc import Callable, Mapping
from typing import Any

from bertoxic.core.data_settings import UNMARKED, DataSettings, is_built_in
from bertoxic.core.spans import Post
from bertoxic.data.layout import Layout
from bertoxic.data.sources import read_source
from bertoxic.data.splits import DEV_SHARE
from bertoxic.text.language import is_english
from bertoxic.training.english import NOT_ENGLISH, english_parts
from search.space.space import Space

# In dev and in the holdout. On fewer, one post moves the rate by more than a usual bound.
MIN_UNMARKED = 20


def without_english(
    space: Space, overrides: Mapping[str, Any], notify: Callable[[str], None]
) -> dict[str, Any]:
    """The keys that leave its English parts out. Whatever the user asked for by name is not replaced."""
    data = space.base.data
    posts = [] if is_built_in(data.train) else read_source(data.train, Layout.of(data)).posts
    if is_english([post.text for post in posts]):
        return {}
    changes: dict[str, Any] = {}
    # A listed recipe is named after what it holds, so it stays whole, and gets a notice.
    parts = (
        [] if space.grid else [part for part in english_parts(space.possible) if part.key not in overrides]
    )
    for key, _, off in parts:
        changes[key] = {"subset": off} if key == "eda.operations" and off else off
    if parts:
        notify(f"{NOT_ENGLISH}, so these are left out: {'; '.join(part.what for part in parts)}.")
    if "data.harmless" in overrides:
        return changes
    bound = "decoder.max_false_alarms"
    if _has_unmarked_posts(data, posts):
        notify(f"{NOT_ENGLISH}, so false alarms are counted on your dev and holdout posts without a span.")
        changes["data.harmless"] = UNMARKED
    elif bound not in overrides and any(value is not None for value in space.possible(bound)):
        notify(f"{NOT_ENGLISH}, and too few of them have no span, so false alarms get no bound.")
        changes[bound] = None
    return changes


def _has_unmarked_posts(data: DataSettings, posts: list[Post]) -> bool:
    def count(posts: list[Post]) -> int:
        return len({post.text for post in posts if not post.spans})

    in_dev = count(read_source(data.dev, Layout.of(data)).posts) if data.dev else DEV_SHARE * count(posts)
    return min(in_dev, data.holdout * count(posts)) >= MIN_UNMARKED
