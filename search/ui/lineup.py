"""The models on the page of `bertoxic try`. Aliases can move while it is open."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from bertoxic.core.errors import BertoxicError
from bertoxic.core.spans import Post
from bertoxic.detector import Detector
from bertoxic.text.predicting import POSTS_AT_ONCE, in_chunks
from search.common.names import NAME
from search.registry.names import CHALLENGER, CHAMPION
from search.registry.serving.loading import is_saved_detector, load_detector, pinned
from search.registry.version.catalog import aliases_of, get_model
from search.store.connection import connect_registry, explained

# A detector predicts for one thread at a time.
PREDICTING = threading.Lock()


class Lineup(NamedTuple):
    aliases: dict[str, str]
    """For each model, by a name that always means the same weights: the alias that led to it, if any."""
    detectors: dict[str, Detector]
    differences: list[Sequence[Post]]
    """Each post on which the models differ, as each of them marks it."""


def resolve(models: Sequence[str]) -> dict[str, str]:
    """`Lineup.aliases` as the registry stands now. One name alone means its champion and its challenger."""
    [first, *others] = models
    with explained():
        if not others and NAME.fullmatch(first) and not is_saved_detector(Path(first)):
            held = aliases_of(get_model(connect_registry(), first))
            models = [f"models:/{first}@{each}" for each in (CHAMPION, CHALLENGER) if each in held] or models
        aliases: dict[str, str] = {}
        for model in models:
            name = pinned(model)
            is_alias = name != model and ("@" in model or not model.startswith("models:"))
            if not aliases.get(name):
                aliases[name] = (model.partition("@")[2] or CHAMPION) if is_alias else ""
    return aliases


class LiveLineup:
    def __init__(self, models: Sequence[str], texts: Sequence[str] = ()) -> None:
        self.current, self.texts = Lineup({}, {}, []), texts
        self._models, self._refreshing = models, threading.Lock()

    def refresh(self, on_progress: Callable[[int], None] = lambda posts: None) -> None:
        """Ask the registry again, and load the versions that are new."""
        with self._refreshing:
            aliases, loaded = resolve(self._models), self.current.detectors
            if aliases == self.current.aliases:
                return
            if self.texts and len(aliases) < 2 and not loaded:
                raise BertoxicError(
                    f"--input compares models, and there is only {next(iter(aliases))}. Add a --model."
                )
            detectors = {name: loaded.get(name) or load_detector(name) for name in aliases}
            differences: list[Sequence[Post]] = []
            for batch in in_chunks(self.texts, len, POSTS_AT_ONCE):
                with PREDICTING:
                    marked = [detector.predict(batch) for detector in detectors.values()]
                differences += filter(_differ, zip(*marked, strict=True))
                on_progress(len(batch))
            differences.sort(key=lambda posts: all(post.spans for post in posts))
            self.current = Lineup(aliases, detectors, differences)


def _differ(posts: Sequence[Post]) -> bool:
    return any(post.offsets() != posts[0].offsets() for post in posts)
