"""Start or resume a search, and see it through to a registered winner."""

import time
from contextlib import suppress
from dataclasses import dataclass

from bertoxic.errors import BertoxicError
from bertoxic.models.encoders import load_tokenizer
from bertoxic.tokens import Tokenizer
from bertoxic.training.corpus import Corpus
from search import lease
from search.agenda import Agenda
from search.clock import Clock
from search.closing import SERVER_PATIENCE_SECONDS, SearchFailedError, close
from search.cluster import ray_session
from search.inputs import Inputs
from search.resources import Placement
from search.runner import train_all
from search.runs import Run
from search.space import Space, with_budget
from search.state import Search, SearchRecord, write_stored
from search.storage import Storage
from search.store import connect
from search.tags import check_search_name, experiment_name
from search.tracking import Tracker, claim_name, name_in_use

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


def check_name_is_free(name: str, storage: str | None) -> Storage:
    folder = Storage.root(storage) / check_search_name(name)
    if connect().get_experiment_by_name(experiment_name(name)) or (folder / "search.json").exists():
        raise name_in_use(name)
    return folder


def start(
    name: str, space: Space, inputs: Inputs, earlier_name: str | None, launch: Launch, started: float
) -> Search:
    """Whatever can be refused is refused before the name is taken."""
    folder = check_name_is_free(name, launch.storage)
    earlier = Search.open(earlier_name) if earlier_name else None
    tokenizers = _tokenizers(space)
    with ray_session(launch.address):
        placement = Placement.plan(space)
        placement.check_storage(Storage.root(launch.storage))
        record = SearchRecord(
            name=name, space=space.content, run_id=claim_name(name, folder, space), created=started
        )
        if earlier:
            record.earlier = [run for run in earlier.of_kind("trial") if run.state in {"complete", "pruned"}]
            record.earlier_storage = earlier.folder.uri
        search = Search(folder, record)
        search.inputs = inputs
        write_stored(folder / "inputs.json", inputs)
        search.save()
        _drive(search, launch.observer, started, (tokenizers, placement))
    return search


def resume(name: str, trials: int | None, time_budget: str | None, launch: Launch) -> Search:
    lease.refuse_if_running(Search.open(name, launch.storage))
    search = Search.open(name, launch.storage)
    driver = lease.last_driver(search)
    used = driver.seconds_used if driver else 0
    if trials is not None or time_budget is not None:
        _extend(search, trials, time_budget)
        used = 0
    started = time.time() - used
    if search.record.stage in {"registering", "finished"}:
        _drive(search, launch.observer, started, None)
        return search
    tokenizers = _tokenizers(search.space)
    with ray_session(launch.address):
        placement = Placement.plan(search.space)
        placement.check_storage(search.folder)
        search.save()
        _drive(search, launch.observer, started, (tokenizers, placement))
    return search


def _extend(search: Search, trials: int | None, time_budget: str | None) -> None:
    done = len(search.of_kind("trial"))
    if trials is not None and trials < done:
        raise BertoxicError(
            f"Search '{search.name}' already has {done} trials. --trials counts them all, so give more."
        )
    search.space = search.space.with_overrides(with_budget({}, trials, time_budget))
    search.record.space = search.space.content
    search.record.stage = "searching"


def _drive(
    search: Search, observer: Observer, started: float, means: tuple[dict[str, Tokenizer], Placement] | None
) -> None:
    """`means` to train with are None when only the closing is left."""
    tracker = Tracker(search)

    def on_change(run: Run) -> None:
        tracker.touch(run)
        observer.on_run(run)

    try:
        with lease.hold(search, started, tracker.touch):
            observer.on_start(search)
            if means:
                tokenizers, placement = means
                inputs = search.inputs
                corpus = Corpus.prepare(inputs.splits, inputs.hatexplain, inputs.thesaurus, tokenizers)
                train_all(Agenda(search, Clock(search, started)), corpus, placement, on_change)
            if search.record.stage != "finished":
                observer.on_closing()
                close(search, tracker)
        tracker.close("FINISHED", SERVER_PATIENCE_SECONDS)
    except BaseException as error:
        with suppress(BertoxicError):
            tracker.close("FAILED" if isinstance(error, Exception) else "KILLED", PARTING_PATIENCE_SECONDS)
        advice = f"Nothing that had finished is lost: go on with `bertoxic resume {search.name}`."
        if isinstance(error, BertoxicError | OSError) and not isinstance(error, SearchFailedError):
            raise BertoxicError(f"{error} {advice}") from None
        if not isinstance(error, SearchFailedError):
            observer.on_notice(f"Stopped. {advice}")
        raise


def _tokenizers(space: Space) -> dict[str, Tokenizer]:
    return {encoder: load_tokenizer(encoder) for encoder in space.possible("model.encoder")}
