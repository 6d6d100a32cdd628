"""Ray Tune runs the dispatcher's jobs, stops the poor ones early, and restarts those whose worker dies."""

import gc
import logging
import re
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.experiment import Trial
from ray.tune.search import Searcher

from bertoxic.errors import BertoxicError
from bertoxic.training.corpus import Corpus
from search.environment import environment
from search.trials.dispatcher import Dispatcher
from search.trials.pruning import Pruner
from search.trials.trainable import ship, trainable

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


def train_all(dispatcher: Dispatcher, corpus: Corpus) -> None:
    """Return when the agenda is done."""
    link = _Link(dispatcher)
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    try:
        with tempfile.TemporaryDirectory(prefix="bertoxic-tune-") as scratch, environment(_TUNE_SETTINGS):
            _tuner(link, corpus, scratch).fit()
    except KeyboardInterrupt:
        link.halt = KeyboardInterrupt()
    # An interrupted Tune frees its workers only when it is collected, which its traceback would prevent.
    gc.collect()
    if link.tune_folder:
        shutil.rmtree(link.tune_folder, ignore_errors=True)
    if link.halt:
        raise link.halt
    if not dispatcher.agenda.is_done:
        raise BertoxicError("Ray Tune was told to stop, probably by the signal USR1.")


class _Link:
    """Tune's way to the dispatcher. An error stops the search; Tune would blame it on a trial."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self.dispatcher = dispatcher
        self.halt: BaseException | None = None
        self.tune_folder: Path | None = None

    def __reduce__(self) -> tuple[type, tuple]:
        # Tune pickles its callbacks for a restore, which is never used here.
        return object, ()

    def call(self, action: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return None if self.halt else action(*arguments)
        except Exception as error:
            self.halt = error
            return None


def _tuner(link: _Link, corpus: Corpus, scratch: str) -> tune.Tuner:
    search = link.dispatcher.search
    function = tune.with_parameters(partial(trainable, corpus=[ship(corpus)]))
    return tune.Tuner(
        tune.with_resources(function, link.dispatcher.placement.request()),
        tune_config=tune.TuneConfig(
            search_alg=_AgendaSearcher(link),
            scheduler=Pruner(search.runs) if search.space.settings.pruning else None,
            num_samples=-1,
            reuse_actors=True,
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            name=search.name,
            storage_path=scratch,
            callbacks=[_Listener(link)],
            stop=_Brake(link),
            failure_config=tune.FailureConfig(max_failures=RESTARTS),
            verbose=0,
        ),
    )


class _AgendaSearcher(Searcher):
    def __init__(self, link: _Link) -> None:
        super().__init__()
        self._link = link

    def suggest(self, trial_id: str) -> Any:
        dispatcher = self._link.dispatcher
        if job := self._link.call(dispatcher.next_job):
            return {"run": job.run_id, "job": job}
        return Searcher.FINISHED if self._link.halt or dispatcher.agenda.is_done else None

    def on_trial_complete(self, trial_id: str, result: dict | None = None, error: bool = False) -> None:
        """The listener has already heard of it."""


class _Listener(tune.Callback):
    def __init__(self, link: _Link) -> None:
        self._link = link

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        if trials and not self._link.tune_folder:
            # In Ray's own temporary folder, which lasts as long as the cluster.
            self._link.tune_folder = Path(trials[0].local_experiment_path).parent

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict, **info: Any
    ) -> None:
        self._link.call(self._link.dispatcher.on_message, trial.config["run"], result)
        # Tune holds every trial's last result until the end.
        for bulky in ("outcome", "traceback"):
            result.pop(bulky, None)

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._link.call(self._on_lost_worker, trial)

    def _on_lost_worker(self, trial: Trial) -> None:
        # Not `trial.get_error()`: that reads a copy which is made only with a snapshot.
        story = Path(trial.error_file).read_text()
        raised = re.findall(r"^[\w.]*Error: .+", story, re.MULTILINE)
        cause = raised[-1] if raised else "memory may be short"
        message = {"error": f"its worker died {RESTARTS + 1} times; {cause}", "traceback": story}
        self._link.dispatcher.on_message(trial.config["run"], message)


class _Brake(tune.Stopper):
    def __init__(self, link: _Link) -> None:
        self._link = link

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self._link.halt is not None
