"""Live progress of a search. Outside a terminal, a line for each run that ends, and for each long wait."""

import threading
import time
from types import TracebackType
from typing import Self

from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

from search.cli.output.console import messages, notice
from search.cli.output.summary import describe
from search.common.durations import duration
from search.common.interrupts import interrupt_on_sigterm
from search.store.runs import Run
from search.store.search import Search
from search.tracking.observer import Observer

# A log that has been silent for this long gets a line on what is running.
QUIET_SECONDS = 60


class SearchProgress(Observer):
    def __init__(self) -> None:
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(20),
            TimeElapsedColumn(),
            TextColumn("{task.fields[note]}", markup=False),
            console=messages,
            transient=True,
            refresh_per_second=2,
            disable=not messages.is_terminal,
        )
        self._overall = self._bars.add_task("preparing", total=None, note="")
        self._rows: dict[str, TaskID] = {}
        self._has_warned = False
        self._running: dict[str, tuple[float, Run]] = {}
        self._doing, self._last_line, self._done = "preparing", time.monotonic(), threading.Event()

    def __enter__(self) -> Self:
        self._bars.start()
        if not messages.is_terminal:
            threading.Thread(target=self._show_life, daemon=True).start()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._done.set()
        self._bars.stop()

    def on_notice(self, message: str) -> None:
        self._last_line = time.monotonic()
        notice(message)

    def on_start(self, search: Search) -> None:
        interrupt_on_sigterm()  # Only now, as Ray sets its own handler when it starts.
        self._search = search
        splits, budget = search.inputs.splits, search.space.settings.budget
        limit = "1 trial" if budget.trials == 1 else f"{budget.trials} trials"
        limit += f" or {budget.time}" if budget.time else ""
        self._doing = "waiting for workers"
        self.on_notice(
            f"Search {search.name}: up to {limit}, on {len(splits.train):,} training posts, "
            f"with {len(splits.dev):,} for dev and {len(splits.holdout):,} held out."
        )

    def on_run(self, run: Run) -> None:
        score = _scores(run)
        if run.outcome and run.outcome.cache_was_full and not self._has_warned:
            self._has_warned = True
            notice(
                "The feature cache has no room, so trials encode their posts again and again. "
                "Free some disk, raise BERTOXIC_CACHE_GB, or move it with BERTOXIC_CACHE_DIR."
            )
        if run.ended:
            self._bars.remove_task(self._rows.pop(run.id))
            del self._running[run.id]
            state = "cut short" if run.was_cut_short else run.state
            self.on_notice(
                f"{run.id}  {state:<9}  {score:<13}  {run.seconds:4.0f} s  {describe(self._search, run)}"
            )
        else:
            if run.id not in self._rows:
                self._rows[run.id] = self._bars.add_task(run.id, total=1, note="")
            self._running[run.id] = self._running.get(run.id, (time.monotonic(),))[0], run
            self._bars.update(
                self._rows[run.id],
                completed=0.99 * run.reports[-1].progress if run.reports else 0,
                note=score,
            )
        index, planned = self._search.runs.index(), self._search.space.settings.budget.trials
        best = f", best {_scores(index.best)}" if index.best else ""
        # One more than the trials, or the clock would stop while the finalists are still retrained.
        self._bars.update(
            self._overall,
            description=self._search.record.stage,
            total=planned + 1,
            completed=index.ended,
            note=f"{index.ended}/{planned} trials{best}",
        )

    def on_finalizing(self) -> None:
        self._bars.update(self._overall, description="registering")
        self._doing = "registering"
        if self._search.record.winner:
            self.on_notice("Scoring the holdout, registering the winner and checking it.")

    def _show_life(self) -> None:
        while not self._done.wait(self._last_line + QUIET_SECONDS - time.monotonic()):
            if time.monotonic() >= self._last_line + QUIET_SECONDS:
                lines = [_sign_of_life(*running) for running in list(self._running.values())]
                self.on_notice("\n".join(lines) or f"Still {self._doing}.")


def _scores(run: Run) -> str:
    on_folds = "" if run.folds_f1 is None else f"cross-validated F1 {run.folds_f1:.4f}, "
    if run.selection_f1 not in (run.folds_f1, run.dev_f1):
        on_folds = f"balanced F1 {run.selection_f1:.4f}, {on_folds}"
    return "" if run.dev_f1 is None else f"{on_folds}dev F1 {run.dev_f1:.4f}"


def _sign_of_life(since: float, run: Run) -> str:
    line = f"{run.id}  running for {duration(time.monotonic() - since)}"
    if not run.reports:
        return f"{line}, before its first look at dev"
    last, score = run.reports[-1], "" if run.dev_f1 is None else f", best {_scores(run)}"
    return f"{line}, {last.part} past {last.progress:.0%} of its steps{score}"
