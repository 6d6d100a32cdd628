"""Start or resume a search, and see it through to a registered winner."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from bertoxic.errors import BertoxicError
from bertoxic.models.encoders import load_tokenizer
from bertoxic.tokens import Tokenizer
from bertoxic.training.corpus import Corpus
from bertoxic.training.inputs import Inputs
from search.closing import SERVER_PATIENCE_SECONDS, SearchFailedError, close
from search.cluster.resources import Placement
from search.cluster.session import ray_session
from search.spaces.space import Space, with_budget
from search.state.lease import Lease, LeaseError
from search.state.runs import Run
from search.state.search import Search, SearchRecord, locate, write_stored
from search.state.storage import Storage
from search.tracking.naming import NameInUseError, check_name_is_free, claim_name
from search.tracking.store import explained, shown_uri
from search.tracking.tracker import Tracker
from search.trials.agenda import Agenda
from search.trials.clock import Clock
from search.trials.dispatcher import Dispatcher
from search.trials.runner import train_all

PARTING_PATIENCE_SECONDS = 10


class Observer:
    """Hears how a search goes. This one says nothing."""

    def on_notice(self, message: str) -> None: ...
    def on_start(self, search: Search) -> None: ...
    def on_run(self, run: Run) -> None: ...
    def on_closing(self) -> None: ...


@dataclass(frozen=True)
class Launch:
    """Where a search runs, and who watches."""

    address: str | None
    storage: str | None
    observer: Observer


@dataclass(frozen=True)
class _Means:
    tokenizers: dict[str, Tokenizer]
    placement: Placement


def start(
    name: str, space: Space, inputs: Inputs, earlier_name: str | None, launch: Launch, started: float
) -> Search:
    """Whatever can be refused is refused before the name is taken."""
    record = SearchRecord(name=name, space=space.content, run_id="", created=started)
    if earlier_name:
        earlier = Search.open(earlier_name)
        record.earlier = [run for run in earlier.of_kind("trial") if run.state in {"complete", "pruned"}]
        record.earlier_storage = earlier.folder.uri
    with _means(space, Storage.root(launch.storage), launch.address) as means:
        search = Search(check_name_is_free(name, launch.storage), record)
        search.inputs = inputs
        with Lease(search.folder, name) as lease:
            check_name_is_free(name, launch.storage)  # Again, as the lease may have been waited for.
            lease.started = started
            write_stored(search.folder / "inputs.json", inputs)
            # From here on the search exists, and can be resumed.
            search.save()
            try:
                _drive(search, lease, launch.observer, means)
            except NameInUseError:
                search.folder.delete()
                raise
    return search


def resume(name: str, trials: int | None, time_budget: str | None, launch: Launch) -> Search:
    folder = locate(name, launch.storage)
    with Lease(folder, name) as lease:
        search = Search.read(folder)
        record, extended = search.record, trials is not None or time_budget is not None
        all_failed = record.stage == "registering" and not record.winner
        if extended:
            _extend(search, trials, time_budget)
        elif record.stage in {"registering", "finished"} and not all_failed:
            _drive(search, lease, launch.observer, None)
            return search
        resumed = time.time()
        with _means(search.space, folder, launch.address) as means:
            if all_failed:
                _try_again(search)
            if extended or all_failed:
                record.stage, lease.started = "searching", resumed
                search.save()
            _drive(search, lease, launch.observer, means)
    return search


def _extend(search: Search, trials: int | None, time_budget: str | None) -> None:
    done = len(search.of_kind("trial"))
    if trials is not None and trials < done:
        raise BertoxicError(
            f"Search '{search.name}' already has {done} trials. --trials counts them all, so give more."
        )
    search.space = search.space.with_overrides(with_budget({}, trials, time_budget))
    search.record.space = search.space.content


def _try_again(search: Search) -> None:
    """When every trial failed, the set-up was probably at fault, and may have been mended."""
    blank = {"state": "running", "ended": None, "error": None, "traceback": None}
    for run in search.of_kind("trial"):
        if run.state == "failed":
            search.save_run(run.model_copy(update=blank))


@contextmanager
def _means(space: Space, storage: Storage, address: str | None) -> Iterator[_Means]:
    tokenizers = {encoder: load_tokenizer(encoder) for encoder in space.possible("model.encoder")}
    with ray_session(address):
        placement = Placement.plan(space)
        placement.check_storage(storage)
        yield _Means(tokenizers, placement)


def _drive(search: Search, lease: Lease, observer: Observer, means: _Means | None) -> None:
    """`means` to train with are None when only the closing is left."""
    with _resumable(search.name, observer), _tracked(search, observer) as tracker:
        observer.on_start(search)
        if means:

            def on_change(run: Run) -> None:
                tracker.touch(run)
                observer.on_run(run)

            corpus = Corpus.prepare(search.inputs, means.tokenizers)
            agenda = Agenda(search, Clock(search, lease.started))
            train_all(Dispatcher(agenda, means.placement, lease.check, on_change), corpus)
        if search.record.stage != "finished":
            lease.check()
            observer.on_closing()
            close(search, tracker, observer.on_notice)


@contextmanager
def _tracked(search: Search, observer: Observer) -> Iterator[Tracker]:
    record, parent = search.record, claim_name(search)
    if parent != record.run_id:
        if record.run_id:
            observer.on_notice(f"This search was tracked elsewhere. It is now copied to {shown_uri()}.")
        record.run_id, record.verdict = parent, None
        record.stage = "registering" if record.stage == "finished" else record.stage
        search.save()
    tracker = Tracker(search, observer.on_notice)
    try:
        yield tracker
        tracker.close("FINISHED", SERVER_PATIENCE_SECONDS)
    except LeaseError:
        raise  # The runs are the other driver's now.
    except BaseException as error:
        with suppress(BertoxicError):
            tracker.close("FAILED" if isinstance(error, Exception) else "KILLED", PARTING_PATIENCE_SECONDS)
        raise
    finally:
        tracker.stop()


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
    except BaseException:
        observer.on_notice(f"Stopped. {advice}")
        raise
