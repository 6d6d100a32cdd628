"""The Python side of `bertoxic search` and `bertoxic resume`."""

import time as wall
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import optuna
from optuna.pruners import BasePruner
from optuna.samplers import BaseSampler

from bertoxic.core.errors import BertoxicError
from bertoxic.models.backbones.hub import encoders_at
from bertoxic.text.tokens import Tokenizer
from bertoxic.training.inputs import Inputs
from search import driver
from search.common.names import default_name
from search.execution.cluster.session import ray_address
from search.execution.tune.domains import as_written
from search.execution.tune.tuner import executor_for
from search.planning.plan import make_plan
from search.planning.reach import out_of_reach
from search.registry.gate.ledger import check_registry
from search.report.results import SearchResult
from search.scheduling.study import whole_study
from search.space.space import Space, with_budget
from search.space.space_file import Source
from search.store.connection import explained
from search.store.json_files import write_stored
from search.store.lease import Lease, LeaseError
from search.store.search import Search, SearchRecord, locate, open_earlier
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
    own: Mapping[str, Any] = field(default_factory=dict)
    """The user's own `sampler` and `pruner`."""


def run_search(
    space: Source,
    *,
    name: str | None = None,
    trials: int | None = None,
    time: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    start_from: str | None = None,
    sampler: BaseSampler | str | None = None,
    pruner: BasePruner | str | None = None,
    address: str | None = None,
    storage: str | None = None,
) -> SearchResult:
    """Search a space, register the winner, and promote it if it passes the gate.

    Args:
        space: The name of a shipped space, a space file, or a dict. A dict is like a file, or simply holds
            dotted keys. Its values may be Optuna's or Tune's distributions.
        name: A name for the search. Unset: a new one.
        trials: The number of trials.
        time: A time budget, such as `30m`.
        overrides: Dotted keys and their values, as in `--set`.
        start_from: The name of an earlier search to build on.
        sampler: Any Optuna sampler, or the name of a built-in one. Unset: the space's.
        pruner: Any Optuna pruner, or the name of a built-in one. A step is a percentage of a trial's run.
        address: A running Ray cluster. Unset: `RAY_ADDRESS`, or this machine.
        storage: A folder or `s3://` address for searches. Unset: `BERTOXIC_STORAGE`, or the home.

    Example:
        result = search.run_search("quick", time="5m", overrides={"data.train": "comments.csv"})
    """
    own = _own_objects(sampler, pruner)
    named = {key: own.pop(key) for key in list(own) if isinstance(own[key], str)}
    keys = as_written(with_budget(overrides, trials, time)) | named
    space = as_written(space) if isinstance(space, Mapping) else space
    return SearchResult.of(
        search_space(space, name, keys, start_from, Launch(address, storage, Observer(), own))
    )


def resume_search(
    name: str,
    *,
    trials: int | None = None,
    time: str | None = None,
    sampler: BaseSampler | str | None = None,
    pruner: BasePruner | str | None = None,
    address: str | None = None,
    storage: str | None = None,
) -> SearchResult:
    """Go on with a search that was stopped, or extend one.

    Args:
        name: The name of the search.
        trials: The new number of trials in all.
        time: A new time budget, which starts now.
        sampler: As in `run_search`. An object is not stored, so a search that had one needs one again. It may
            be new, as it is told of all the trials so far.
        pruner: Likewise.
        address: As in `run_search`.
        storage: As in `run_search`.

    Example:
        search.resume_search("first", trials=48)
    """
    launch = Launch(address, storage, Observer(), _own_objects(sampler, pruner))
    return SearchResult.of(resume(name, trials, time, launch))


def load_study(name: str, *, storage: str | None = None) -> optuna.Study:
    """A search's trials as an Optuna study in memory, for Optuna's plots and importances.

    A trial's value is the F1 by which the search chose, and its user attribute `id` names its run. A trial
    that broke a bound breaks the constraint `bounds`.

    Args:
        name: The name of the search.
        storage: Where it is stored, if MLflow does not know.

    Example:
        optuna.importance.get_param_importances(search.load_study("first"))
    """
    return whole_study(Search.open(name, storage))


def search_space(
    source: Source,
    name: str | None,
    overrides: Mapping[str, Any],
    start_from: str | None,
    launch: Launch,
    started: float | None = None,
) -> Search:
    started = started or wall.time()
    name = default_name(source) if name is None else name
    check_name_is_free(name, launch.storage)
    plan = make_plan(source, overrides, on_cluster=ray_address(launch.address) != "local")
    for notice in plan.notices():
        launch.observer.on_notice(notice)
    # Already now, as a teacher may take long to label the posts.
    _check_registry(plan.space)
    _check_own_objects(plan.space, launch)
    inputs = plan.data.with_teacher_labels()
    return start(
        name, plan.space, inputs, start_from, launch, started, plan.data.tokenizers, plan.out_of_reach
    )


def start(
    name: str,
    space: Space,
    inputs: Inputs,
    earlier_name: str | None,
    launch: Launch,
    started: float,
    tokenizers: dict[str, Tokenizer] | None = None,
    skipped: dict[str, float] | None = None,
) -> Search:
    """Whatever can be refused is refused before the name is taken.

    `tokenizers` and the `skipped` families are those of a plan that was made in this process.
    """
    _check_registry(space)
    record = SearchRecord(name=name, space=space.content, run_id="", created=started)
    if earlier_name:
        earlier = open_earlier(earlier_name, launch.storage)
        record.earlier = [run for run in earlier.runs_for("trial") if run.state in {"complete", "pruned"}]
        record.earlier_storage = earlier.folder.uri
    inputs = inputs.pinning(space.encoders)
    record.out_of_reach = skipped or {}
    reached = space.without(record.out_of_reach)
    with (
        encoders_at(inputs.revisions),
        executor_for(reached, inputs, Storage.root(launch.storage), launch.address, tokenizers) as executor,
    ):
        executor.placement.check_budget(space, inputs)
        search = Search(check_name_is_free(name, launch.storage), record)
        search.inputs = inputs
        _adopt_own_objects(search, launch.own)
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
        if goes_back or search.record.is_searching:
            _adopt_own_objects(search, launch.own)
            _check_own_objects(search.space, launch)
        if goes_back or not search.record.is_trained:
            _check_registry(search.space)
            cleanup.enter_context(encoders_at(search.inputs.revisions))
            on_cluster = ray_address(launch.address) != "local"
            search.record.out_of_reach = out_of_reach(search.space, search.inputs, on_cluster)
            reached = search.space.without(search.record.out_of_reach)
            executor = cleanup.enter_context(executor_for(reached, search.inputs, folder, launch.address))
        if goes_back:
            lease.started = resumed
            driver.search_again(search)
        with _resumable(name, launch.observer):
            driver.drive(search, lease, executor, launch.observer)
    return search


def _own_objects(sampler: object, pruner: object) -> dict[str, Any]:
    for key, given, kind in (("sampler", sampler, BaseSampler), ("pruner", pruner, BasePruner)):
        if given is not None and not isinstance(given, kind | str):
            raise BertoxicError(f"The {key} is an object from optuna.{key}s, or a name, not {given!r}.")
    return {key: given for key, given in (("sampler", sampler), ("pruner", pruner)) if given is not None}


def _check_own_objects(space: Space, launch: Launch) -> None:
    if isinstance(launch.own.get("pruner"), BasePruner) and len(space.settings.objectives) > 1:
        raise BertoxicError("Optuna prunes only with one objective. Leave out the pruner, or the others.")
    if isinstance(launch.own.get("sampler"), BaseSampler) and space.grid:
        raise BertoxicError("A space that lists its recipes runs them in order. Leave out the sampler.")


def _adopt_own_objects(search: Search, own: Mapping[str, Any]) -> None:
    record = search.record
    for key in record.own_objects.keys() - own.keys():
        raise BertoxicError(
            f"Search '{search.name}' began with a {record.own_objects[key]} of your own, which is not "
            f'stored. Go on in Python, with search.resume_search("{search.name}", {key}=...), and give such '
            f"an object or the name of a built-in {key}."
        )
    if named := {key: value for key, value in own.items() if isinstance(value, str)}:
        search.space = search.space.with_overrides(named)
        record.space = search.space.content
    record.own_objects = {key: type(value).__name__ for key, value in own.items() if key not in named}
    for key in record.own_objects:
        setattr(search, key, own[key])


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
