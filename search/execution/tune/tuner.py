"""Ray Tune runs the dispatcher's tasks, stops those that it ends early, and tells it whose worker died."""

import gc
import logging
import pickle
import shutil
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from bertoxic.core.errors import BertoxicError
from bertoxic.models.backbones.encoders import load_tokenizer
from bertoxic.text.tokens import Tokenizer
from bertoxic.training.corpus import Corpus
from bertoxic.training.inputs import Inputs
from search.common.environment import environment
from search.common.internals import change_idle_workers
from search.common.scratch import scratch_folder
from search.execution.cluster.nodes import MOST_WORKERS
from search.execution.cluster.placement import Placement
from search.execution.cluster.session import has_died, own_raylet, ray_session
from search.execution.tune.dispatcher import Dispatcher
from search.execution.tune.entry import request, start
from search.execution.tune.trainable import ship
from search.scheduling.next_runs import NextRun
from search.space.space import Space
from search.store.lease import Lease
from search.store.runs import Run
from search.store.search import Search
from search.store.storage import Storage

LONGEST_START_SECONDS = 30
_TUNE_SETTINGS = {
    # The search keeps its own state. Tune's snapshots and log files would only grow with every trial.
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    # The newer output prints a banner at every verbosity.
    "RAY_AIR_NEW_OUTPUT": "0",
    # The searcher limits how many trials wait; Tune's default would start workers one by one.
    "TUNE_MAX_PENDING_TRIALS_PG": "1000",
}


@dataclass(frozen=True)
class Executor:
    """A cluster that has been found fit for a search."""

    corpus: Future[Corpus]
    placement: Placement

    def train(
        self,
        search: Search,
        stages: Iterator[NextRun],
        should_prune: Callable[[Run], bool],
        lease: Lease,
        on_change: Callable[[Run], None],
        on_notice: Callable[[str], None],
    ) -> None:
        """One Tune experiment serves all the stages, so that its workers stay warm."""
        dispatcher = Dispatcher(search, stages, should_prune, self.placement, lease, on_change, on_notice)
        _run_tune(dispatcher, self.corpus.result(), keeps_workers=not self.placement.autoscaler.workers)


@contextmanager
def executor_for(
    space: Space,
    inputs: Inputs,
    storage: Storage,
    address: str | None,
    tokenizers: dict[str, Tokenizer] | None = None,
) -> Iterator[Executor]:
    """`tokenizers` are those of a plan that was made in this process."""
    tokenizers = {name: (tokenizers or {}).get(name) or load_tokenizer(name) for name in space.encoders}
    with ray_session(address), ThreadPoolExecutor(1) as meanwhile:
        corpus = meanwhile.submit(Corpus.prepare, inputs, tokenizers, space.possible("head.layers"))
        placement = Placement.plan(space)
        placement.check_storage(storage)
        yield Executor(corpus, placement)


def _run_tune(dispatcher: Dispatcher, corpus: Corpus, keeps_workers: bool) -> None:
    link = _Link(dispatcher)
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    try:
        with scratch_folder() as scratch, environment(_TUNE_SETTINGS):
            _tuner(link, corpus, str(scratch), _Scheduler(keeps_workers)).fit()
    except KeyboardInterrupt:
        link.halt = KeyboardInterrupt()
    except _RayDied:
        link.halt = BertoxicError("Ray has died on this machine, most often for want of memory.")
    # An interrupted Tune frees its workers only when it is collected, which its traceback would prevent.
    gc.collect()
    if link.tune_folder:
        shutil.rmtree(link.tune_folder, ignore_errors=True)
    if link.halt:
        raise link.halt
    if not dispatcher.is_done:
        raise BertoxicError("Ray Tune was told to stop, probably by the signal USR1.")


class _RayDied(BaseException):
    """Skips Tune's cleanup, which needs a live raylet."""


class _Link:
    """Tune's way to the dispatcher. An error stops the search; Tune would blame it on a trial."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self.dispatcher = dispatcher
        self.halt: BaseException | None = None
        self.tune_folder: Path | None = None
        self.raylet = own_raylet()

    def __reduce__(self) -> tuple[type, tuple]:
        # Tune pickles its callbacks for a restore, which is never used here.
        return object, ()

    def call(self, action: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return None if self.halt else action(*arguments)
        except Exception as error:
            self.halt = error
            return None


def _tuner(link: _Link, corpus: Corpus, scratch: str, scheduler: FIFOScheduler) -> tune.Tuner:
    function = tune.with_parameters(partial(start, corpus=[ship(corpus)]))
    return tune.Tuner(
        tune.with_resources(function, request),
        tune_config=tune.TuneConfig(
            search_alg=_Searcher(link),
            scheduler=scheduler,
            num_samples=-1,
            reuse_actors=True,
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            name=link.dispatcher.search.name,
            storage_path=scratch,
            callbacks=[_Listener(link)],
            stop=_Stopper(link),
            verbose=0,
        ),
    )


class _Searcher(Searcher):
    def __init__(self, link: _Link) -> None:
        super().__init__()
        self._link = link

    def suggest(self, trial_id: str) -> Any:
        dispatcher = self._link.dispatcher
        if task := self._link.call(dispatcher.next_task):
            return {"run": task.run_id, "task": pickle.dumps(task)}
        return Searcher.FINISHED if self._link.halt or dispatcher.is_done else None

    def on_trial_complete(self, trial_id: str, result: dict | None = None, error: bool = False) -> None:
        """The dispatcher has already heard of it."""


class _Scheduler(FIFOScheduler):
    """Keeps idle workers for later runs, as a new one takes longer to start than a GPU takes to train."""

    def __init__(self, keeps_workers: bool) -> None:
        super().__init__()
        self._keeps_workers = keeps_workers
        self._waiting: dict[Trial, float] = {}
        self._kept: set[tune.PlacementGroupFactory | None] = set()

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        self._waiting[trial] = time.monotonic()

    def choose_trial_to_run(self, tune_controller: Any) -> None:
        """With none chosen, Tune gives a free worker to the new trial.

        It would otherwise give it to the oldest that waits, and end the worker that is starting for that one.
        With short trials, most workers would never get past their start.
        """
        self._waiting = {trial: at for trial, at in self._waiting.items() if trial.status == Trial.PENDING}
        # Idle workers may hold what a trial is waiting for.
        is_starved = any(time.monotonic() - at > LONGEST_START_SECONDS for at in self._waiting.values())
        wanted = self._kept | {trial.placement_group_factory for trial in self._waiting}
        wanted = wanted if self._keeps_workers and not is_starved else set()
        for each in wanted ^ self._kept:
            change_idle_workers(tune_controller, each, MOST_WORKERS if each in wanted else -MOST_WORKERS)
        self._kept = wanted


class _Listener(tune.Callback):
    def __init__(self, link: _Link) -> None:
        self._link = link

    def on_step_begin(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        if self._link.raylet and has_died(self._link.raylet):
            raise _RayDied

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        if trials and not self._link.tune_folder:
            # In Ray's own temporary folder, which lasts as long as the cluster.
            self._link.tune_folder = Path(trials[0].local_experiment_path).parent

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._link.call(self._on_lost_worker, trial)

    def _on_lost_worker(self, trial: Trial) -> None:
        # Not `trial.get_error()`: that reads a copy which is made only with a snapshot.
        traceback = Path(trial.error_file).read_text()
        self._link.dispatcher.on_lost_worker(trial.config["run"], traceback)


class _Stopper(tune.Stopper):
    """Tune shows it every message of a worker, and stops the trial if the dispatcher has ended its run."""

    def __init__(self, link: _Link) -> None:
        self._link = link

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        has_ended = self._link.call(self._link.dispatcher.on_message, result)
        # Tune holds every trial's last result until the end.
        for bulky in ("outcome", "traceback"):
            result.pop(bulky, None)
        return bool(has_ended)

    def stop_all(self) -> bool:
        return self._link.halt is not None
