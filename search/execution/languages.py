"""A shipped space, on posts that are not English."""

from collections.abc import Callable, Mapping
from typing import Any

from bertoxic.data.sources import read_source
from bertoxic.data.splits import load_splits
from bertoxic.recipe.data_settings import UNMARKED
from bertoxic.text.language import is_english
from bertoxic.training.english import NOT_ENGLISH, english_parts
from search.space.space import Space


def without_english(
    space: Space, overrides: Mapping[str, Any], notify: Callable[[str], None]
) -> dict[str, Any]:
    """The keys that leave its English parts out. Whatever the user asked for by name is not replaced."""
    data = space.base.data
    sources = () if data.is_built_in else data.train_sources
    if is_english([post.text for source in sources for post in read_source(source, data).posts]):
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
    bound = "decoder.max_false_alarms"
    is_bounded = bound not in overrides and any(value is not None for value in space.possible(bound))
    if is_bounded and not data.harmless and load_splits(data).harmless_source != UNMARKED:
        notify(f"{NOT_ENGLISH}, and too few of them have no span, so false alarms get no bound.")
        changes[bound] = None
    return changes
