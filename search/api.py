"""The Python side of `bertoxic search` and `bertoxic resume`."""

import re
import secrets
import time as wall
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from search import driver
from search.driver import Launch, Observer
from search.results import SearchResult
from search.spaces.inputs import load_space, read_inputs
from search.spaces.space import with_budget
from search.state.search import Search
from search.tracking.naming import check_name_is_free


def run_search(
    space: str | Path,
    *,
    name: str | None = None,
    trials: int | None = None,
    time: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    start_from: str | None = None,
    address: str | None = None,
    storage: str | None = None,
) -> SearchResult:
    """Search a shipped space or a space file, register the winner, and promote it if it passes the gate."""
    launch = Launch(address, storage, Observer())
    return SearchResult.of(
        search_space(space, name, with_budget(overrides, trials, time), start_from, launch)
    )


def resume_search(
    name: str,
    *,
    trials: int | None = None,
    time: str | None = None,
    address: str | None = None,
    storage: str | None = None,
) -> SearchResult:
    """Go on with a search that was stopped, or extend one to `trials` trials in all."""
    return SearchResult.of(driver.resume(name, trials, time, Launch(address, storage, Observer())))


def search_space(
    source: str | Path,
    name: str | None,
    overrides: Mapping[str, Any],
    start_from: str | None,
    launch: Launch,
    started: float | None = None,
) -> Search:
    started = started or wall.time()
    space = load_space(source, overrides, launch.observer.on_notice)
    name = default_name(source) if name is None else name
    check_name_is_free(name, launch.storage)
    return driver.start(
        name, space, read_inputs(space, launch.observer.on_notice), start_from, launch, started
    )


def default_name(source: str | Path) -> str:
    stem = re.sub(r"[^A-Za-z0-9]+", "-", Path(source).stem).strip("-")[:40] or "search"
    return f"{stem}-{datetime.now():%m%d-%H%M}-{secrets.token_hex(2)}"
