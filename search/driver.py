"""The stages of a search, in order. Nothing else sets `record.stage`.

Each stage is stored before it begins and can be repeated, so a search goes on from wherever it stopped.
"""

from collections.abc import Iterator
from functools import partial

from bertoxic.core.errors import BertoxicError
from search.execution.tune.tuner import Executor
from search.scheduling import next_runs
from search.scheduling.next_runs import NextRun
from search.scheduling.retention import worth_keeping
from search.scheduling.trials import TrialScheduler
from search.selection.finalists import pick_finalists, with_refits
from search.selection.voting import choose_vote, pick_winner
from search.space.space import with_budget
from search.store.lease import Lease
from search.store.search import Search, Stage
from search.store.weights import discard_all_but
from search.tracking.naming import adopt_parent_run
from search.tracking.observer import Observer
from search.tracking.publishing import try_to_publish
from search.tracking.tracker import tracking
from search.tracking.winner import register_winner


def drive(search: Search, lease: Lease, executor: Executor | None, observer: Observer) -> None:
    """`executor` is None when nothing is left to train."""
    if adopt_parent_run(search, observer.on_notice):
        # This MLflow has not seen the search before, so its registry lacks the winner.
        _enter(search, "registering" if search.record.is_finished else search.record.stage)
    with tracking(search, observer) as tracker:
        if executor:
            for notice in executor.placement.notices(search):
                observer.on_notice(notice)
            trials = TrialScheduler(search)
            executor.train(
                search,
                training_stages(search, trials),
                trials.should_prune,
                lease,
                tracker.on_run,
                observer.on_notice,
            )
        if search.record.stage == "registering":
            lease.check()
            observer.on_finalizing()
            register_winner(search, tracker)
            try_to_publish(search, observer.on_notice)
            discard_all_but(search, worth_keeping(search))
            _enter(search, "finished")
        elif search.record.is_finished:
            try_to_publish(search, observer.on_notice)


def training_stages(search: Search, trials: TrialScheduler) -> Iterator[NextRun]:
    """Yields each stage's rule for what to train next, and goes on when all its runs have ended."""
    record = search.record
    if record.stage == "searching":
        yield trials.next_trial
        record.finalists = pick_finalists(search)
        _enter(search, "confirming" if record.finalists else "registering")
    if record.stage == "confirming":
        yield next_runs.next_confirmation
        yield next_runs.next_refit
        record.finalists = with_refits(search)
        _enter(search, "voting")
    if record.stage == "voting":
        choice = choose_vote(search)
        yield partial(next_runs.next_vote, choice)
        record.set_winner(pick_winner(search, choice))
        _enter(search, "measuring")
    if record.stage == "measuring":
        yield next_runs.next_measurement
        _enter(search, "registering")


def extend(search: Search, trials: int | None, time_budget: str | None) -> None:
    """Change the budget. It is stored by `search_again`, once the cluster has accepted it."""
    done = len(search.runs_for("trial"))
    if trials is not None and trials < done:
        raise BertoxicError(
            f"Search '{search.name}' already has {done} trials. --trials counts them all, so give more."
        )
    search.space = search.space.with_overrides(with_budget({}, trials, time_budget))
    search.record.space = search.space.content


def search_again(search: Search) -> None:
    """Go back to the first stage. If all trials failed they run again, as the set-up may be mended."""
    blank = {"state": "running", "ended": None, "error": None, "traceback": None}
    for run in search.runs_for("trial") if search.record.has_failed else []:
        if run.state == "failed":
            search.save_run(run.model_copy(update=blank))
    _enter(search, "searching")


def _enter(search: Search, stage: Stage) -> None:
    search.record.stage = stage
    search.save()
