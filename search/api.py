"""The Python side of `bertoxic search` and `bertoxic resume`."""

import time as wall
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bertoxic.core.errors import BertoxicError
from bertoxic.models.backbones.hub import encoders_at
from bertoxic.training.inputs import Inputs
from search import driver
from search.analysis.results import SearchResult
from search.common.names import default_name
from search.execution.tune.tuner import executor_for
from search.planning.plan import make_plan
from search.registry.gate.ledger import check_registry
from search.space.space import Space, with_budget
from search.store.connection import explained
from search.store.lease import Lease, LeaseError
from search.store.search import Search, SearchRecord, locate, open_earlier, write_stored
from search.store.storage import Storage
from search.tracking.naming import NameInUseError, check_name_is_free
from search.tracking.observer import Observer
from search.tracking.winner import SearchFailedError


@dataclass(frozen=True)
class Launch:
    """Where a search runs, and who watches."""

    address: str | None
    storage: str | None
    observer: Observer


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
    """Search a space, register the winner, and promote it if it passes the gate.

    Args:
        space: The name of a shipped space, or a space file.
        name: A name for the search. Unset: a new one.
        trials: The number of trials.
        time: A time budget, such as `30m`.
        overrides: Dotted keys and their values, as in `--set`.
        start_from: The name of an earlier search to build on.
        address: A running Ray cluster. Unset: `RAY_ADDRESS`, or this machine.
        storage: A folder or `s3://` address for searches. Unset: `BERTOXIC_STORAGE`, or the home.

    Example:
        result = search.run_search("quick", time="5m", overrides={"data.train": "comments.csv"})
    """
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
    """Go on with a search that was stopped, or extend one.

    Args:
        name: The name of the search.
        trials: The new number of trials in all.
        time: A new time budget, which starts now.
        address: As in `run_search`.
        storage: As in `run_search`.

    Example:
        search.resume_search("first", trials=48)
    """
    return SearchResult.of(resume(name, trials, time, Launch(address, storage, Observer())))


def search_space(
    source: str | Path,
    name: str | None,
    overrides: Mapping[str, Any],
    start_from: str | None,
    launch: Launch,
    started: float | None = None,
) -> Search:
    started = started or wall.time()
    name = default_name(source) if name is None else name
    check_name_is_free(name, launch.storage)
    plan = make_plan(source, overrides, on_cluster=bool(launch.address and launch.address != "local"))
    for notice in plan.notices():
        launch.observer.on_notice(notice)
    _check_registry(plan.space)  # Already now, as a teacher may take long to label the posts.
    return start(name, plan.space, plan.data.with_teacher_labels(), start_from, launch, started)


def start(
    name: str, space: Space, inputs: Inputs, earlier_name: str | None, launch: Launch, started: float
) -> Search:
    """Whatever can be refused is refused before the name is taken."""
    _check_registry(space)
    record = SearchRecord(name=name, space=space.content, run_id="", created=started)
    if earlier_name:
        earlier = open_earlier(earlier_name, launch.storage)
        record.earlier = [run for run in earlier.of_kind("trial") if run.state in {"complete", "pruned"}]
        record.earlier_storage = earlier.folder.uri
    inputs = inputs.pinning(space.possible("model.encoder"))
    with (
        encoders_at(inputs.revisions),
        executor_for(space, Storage.root(launch.storage), launch.address) as executor,
    ):
        executor.placement.check_budget(space, inputs)
        search = Search(check_name_is_free(name, launch.storage), record)
        search.inputs = inputs
        with Lease(search.folder, name) as lease:
            check_name_is_free(name, launch.storage)  # Again, as the lease may have been waited for.
            lease.started = started
            search.folder.discard_drafts()
            write_stored(search.folder / "inputs.json", inputs)
            # From here on the search exists, and can be resumed.
            search.save()
            try:
                with _resumable(name, launch.observer):
                    driver.drive(search, lease, executor, launch.observer)
            except NameInUseError:
                search.folder.delete()
                raise
    return search


def resume(name: str, trials: int | None, time_budget: str | None, launch: Launch) -> Search:
    folder, is_extended = locate(name, launch.storage), trials is not None or time_budget is not None
    with Lease(folder, name) as lease, ExitStack() as cleanup:
        folder.discard_drafts()
        search, resumed, executor = Search.read(folder), wall.time(), None
        if is_extended:
            driver.extend(search, trials, time_budget)
        goes_back = is_extended or search.record.has_failed
        if goes_back or not search.record.is_trained:
            _check_registry(search.space)
            cleanup.enter_context(encoders_at(search.inputs.revisions))
            executor = cleanup.enter_context(executor_for(search.space, folder, launch.address))
        if goes_back:
            lease.started = resumed
            driver.search_again(search)
        with _resumable(name, launch.observer):
            driver.drive(search, lease, executor, launch.observer)
    return search


def _check_registry(space: Space) -> None:
    with explained():
        check_registry(space.settings.registry_name)


@contextmanager
def _resumable(name: str, observer: Observer) -> Iterator[None]:
    advice = f"Nothing that had finished is lost: go on with `bertoxic resume {name}`."
    try:
        with explained():
            yield
    except (SearchFailedError, NameInUseError, LeaseError):
        raise
    except (BertoxicError, OSError) as error:
        raise BertoxicError(f"{str(error).rstrip('.')}. {advice}") from None
    except Exception as error:
        error.add_note(advice)
        raise
    except BaseException:
        observer.on_notice(f"Stopped. {advice}")
        raise
