"""Ray Tune trains what the agenda asks for, and every piece of news goes into the stored search."""

import logging
import math
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from ray import tune
from ray.tune.experiment import Trial
from ray.tune.search import Searcher

from bertoxic.errors import BertoxicError
from bertoxic.recipe import Recipe
from bertoxic.record import Report
from bertoxic.training.corpus import Corpus
from search.agenda import Agenda
from search.environment import environment
from search.pruning import Pruner
from search.resources import Placement
from search.runs import Run, State
from search.storage import Storage, StorageError
from search.trainable import Job, ship, trainable
from search.weights import checkpoint_interval, discard_weights, worth_keeping

# A run whose process or node dies goes on from its checkpoint, this many times.
RESTARTS = 3

_TUNE_SETTINGS = {
    # The search keeps its own state. Tune's snapshots and log files would only grow with every trial.
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    # The pruner takes its figures out of our reports.
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    # The newer output prints a banner at every verbosity.
    "RAY_AIR_NEW_OUTPUT": "0",
    # The searcher limits how many trials wait; Tune's default would start workers one by one.
    "TUNE_MAX_PENDING_TRIALS_PG": "1000",
}


def train_all(agenda: Agenda, corpus: Corpus, placement: Placement, on_change: Callable[[Run], None]) -> None:
    """Return when the agenda is done."""
    dispatcher = _Dispatcher(agenda, placement, on_change)
    function = partial(trainable, corpus=[ship(corpus)])
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    with tempfile.TemporaryDirectory(prefix="bertoxic-tune-") as scratch, environment(_TUNE_SETTINGS):
        tune.Tuner(
            tune.with_resources(tune.with_parameters(function), placement.request()),
            tune_config=tune.TuneConfig(
                search_alg=_AgendaSearcher(dispatcher),
                scheduler=Pruner(agenda.search.runs) if agenda.search.space.settings.pruning else None,
                num_samples=-1,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name=agenda.search.name,
                storage_path=scratch,
                callbacks=[_Listener(dispatcher)],
                stop=_Brake(dispatcher),
                failure_config=tune.FailureConfig(max_failures=RESTARTS),
                verbose=0,
            ),
        ).fit()
    if dispatcher.halt:
        raise dispatcher.halt


class _Dispatcher:
    def __init__(self, agenda: Agenda, placement: Placement, on_change: Callable[[Run], None]) -> None:
        self._agenda, self._placement, self._on_change = agenda, placement, on_change
        self._search = agenda.search
        self._active: set[str] = set()
        self._with_weights = {run.id for run in self._search.runs.values() if run.outcome}
        self._slots, self._slots_checked = 1, 0.0
        self.halt: BertoxicError | None = None

    def __reduce__(self) -> tuple[type, tuple]:
        # Tune pickles its callbacks for a restore, which is never used here.
        return object, ()

    def next_config(self) -> dict[str, Any] | str | None:
        if time.monotonic() > self._slots_checked + 2:
            self._slots, self._slots_checked = self._placement.slots(), time.monotonic()
        if len(self._active) >= self._slots:
            return None
        run = self._agenda.next_run(self._slots)
        if run is None:
            return Searcher.FINISHED if self._agenda.is_done else None
        run.recipe["train.threads"] = run.recipe["train.threads"] or self._placement.cpus
        self._active.add(run.id)
        self._save(run)
        deadline, earlier = self._agenda.deadline(run, self._slots), self._search.record.earlier_storage
        job = Job(
            run.id,
            Recipe.from_keys(run.recipe),
            deadline if math.isfinite(deadline) else None,
            self._search.folder,
            Storage(earlier) if earlier else None,
            checkpoint_interval(),
            "cuda" if self._placement.gpus else "cpu",
            self._placement.workers,
        )
        return {"run": run.id, "job": job}

    def on_message(self, run_id: str, message: dict[str, Any]) -> None:
        run = self._search.runs[run_id]
        run.seconds += message.get("seconds", 0)
        if "storage_error" in message:
            raise StorageError(message["storage_error"])
        if "outcome" in message:
            run.outcome = message["outcome"]
            self._add_reports(run, *message["outcome"].record.reports)
            self._end(run, "complete")
        elif "error" in message:
            run.error, run.traceback = message["error"], message["traceback"]
            self._end(run, "failed")
        else:
            self._add_reports(run, message["report"])
            # Tune marks as done the report at which ASHA stops a trial.
            self._end(run, "pruned") if message["done"] else self._save(run)

    def _add_reports(self, run: Run, *reports: Report) -> None:
        # A run that goes on from a checkpoint repeats its earlier reports.
        known = {(report.part, report.step) for report in run.reports}
        run.reports = run.reports + [report for report in reports if (report.part, report.step) not in known]

    def _end(self, run: Run, state: State) -> None:
        run.state, run.ended = state, time.time()
        self._save(run)
        self._active.discard(run.id)
        self._agenda.on_end(run)
        (self._search.folder / "checkpoints" / run.id).delete()
        if run.outcome:
            self._with_weights.add(run.id)
            unwanted = self._with_weights - worth_keeping(self._search)
            discard_weights(self._search, unwanted)
            self._with_weights -= unwanted

    def _save(self, run: Run) -> None:
        self._search.save_run(run)
        self._on_change(run)

    def guarded(self, action: Callable[..., Any], *arguments: Any) -> Any:
        """Tune would turn an error in a hook into a failed trial or a traceback."""
        try:
            return None if self.halt else action(*arguments)
        except BertoxicError as error:
            self.halt = error
            return None


class _AgendaSearcher(Searcher):
    def __init__(self, dispatcher: _Dispatcher) -> None:
        super().__init__()
        self._dispatcher = dispatcher

    def suggest(self, trial_id: str) -> Any:
        config = self._dispatcher.guarded(self._dispatcher.next_config)
        return Searcher.FINISHED if self._dispatcher.halt else config

    def on_trial_complete(self, trial_id: str, result: dict | None = None, error: bool = False) -> None:
        """The listener has already heard of it."""


class _Listener(tune.Callback):
    def __init__(self, dispatcher: _Dispatcher) -> None:
        self._dispatcher = dispatcher

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict, **info: Any
    ) -> None:
        self._dispatcher.guarded(self._dispatcher.on_message, trial.config["run"], result)
        # Tune holds every trial's last result until the end.
        for bulky in ("outcome", "traceback"):
            result.pop(bulky, None)

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        cause = f"its worker died {RESTARTS + 1} times; memory may be short"
        message = {"error": cause, "traceback": str(trial.get_error())}
        self._dispatcher.guarded(self._dispatcher.on_message, trial.config["run"], message)


class _Brake(tune.Stopper):
    def __init__(self, dispatcher: _Dispatcher) -> None:
        self._dispatcher = dispatcher

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self._dispatcher.halt is not None
