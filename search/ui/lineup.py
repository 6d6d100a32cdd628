"""The models on the page of `bertoxic try`. Aliases can move while it is open."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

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
    roles: dict[str, str]
    """For each model, by a name that always means the same weights: "champion" or the like, if any."""
    detectors: dict[str, Detector]
    differences: list[Sequence[Post]]
    """Each post on which the models differ, as each of them marks it."""


def resolve(models: Sequence[str]) -> dict[str, str]:
    """`Lineup.roles` as the registry stands now."""
    [first, *others] = models
    roles: dict[str, str] = {}
    with explained():
        if not others and NAME.fullmatch(first) and not is_saved_detector(Path(first)):
            held = aliases_of(get_model(connect_registry(), first))
            models = [f"models:/{first}@{alias}" for alias in (CHAMPION, CHALLENGER) if alias in held]
            # A calibrated version has no alias until it is put to the gate.
            models.append(f"models:/{first}/latest")
        for model in models:
            name = pinned(model)
            roles[name] = roles.get(name) or ("" if name == model else _role(model))
    return roles


def _role(model: str) -> str:
    if model.endswith("/latest"):
        return "latest version"
    return CHAMPION if NAME.fullmatch(model) else model.partition("@")[2]


class LiveLineup:
    def __init__(self, models: Sequence[str], texts: Sequence[str] = ()) -> None:
        self.current, self.texts = Lineup({}, {}, []), texts
        self._models, self._refreshing = models, threading.Lock()

    def refresh(self, on_progress: Callable[[int], None] = lambda posts: None) -> None:
        """Ask the registry again, and load the versions that are new."""
        with self._refreshing:
            roles, loaded = resolve(self._models), self.current.detectors
            if roles == self.current.roles:
                return
            detectors = {name: loaded.get(name) or load_detector(name) for name in roles}
            differences: list[Sequence[Post]] = []
            for batch in in_chunks(self.texts, len, POSTS_AT_ONCE):
                with PREDICTING:
                    marked = [detector.predict(batch) for detector in detectors.values()]
                differences += filter(_differ, zip(*marked, strict=True))
                on_progress(len(batch))
            differences.sort(key=lambda posts: all(post.spans for post in posts))
            self.current = Lineup(roles, detectors, differences)


def _differ(posts: Sequence[Post]) -> bool:
    return any(post.offsets() != posts[0].offsets() for post in posts)
