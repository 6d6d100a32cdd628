"""Live progress of a search. Outside a terminal, a line for each run that ends, and for each long wait."""

import threading
import time
from datetime import timedelta
from typing import Self

from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from search.cli.output.console import messages, notice
from search.cli.output.summary import describe
from search.common.durations import duration
from search.common.interrupts import interrupt_on_sigterm
from search.store.lease import clock_start
from search.store.runs import Run
from search.store.search import Search
from search.tracking.observer import Observer

# A log that has been silent for this long gets a line on what is running.
QUIET_SECONDS = 60


class SearchProgress(Observer):
    def __init__(self) -> None:
        self._search: Search | None = None
        self._started, self._has_warned = time.time(), False
        self._running: dict[str, tuple[float, Run]] = {}
        self._last_line, self._done = time.monotonic(), threading.Event()
        self._live = Live(console=messages, transient=True, refresh_per_second=2, get_renderable=self._bars)

    def __enter__(self) -> Self:
        if messages.is_terminal:
            self._live.start()
        else:
            threading.Thread(target=self._log_long_waits, daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self._done.set()
        self._live.stop()

    def on_notice(self, message: str) -> None:
        self._last_line = time.monotonic()
        notice(message)

    def on_start(self, search: Search) -> None:
        interrupt_on_sigterm()  # Only now, as Ray sets its own handler when it starts.
        self._search, splits, budget = search, search.inputs.splits, search.space.settings.budget
        limit = f"{budget.time} or {_trials(budget.trials)}" if budget.time else _trials(budget.trials)
        self.on_notice(
            f"Search {search.name}: up to {limit}, on {len(splits.train):,} training posts, "
            f"with {len(splits.dev):,} for dev and {len(splits.holdout):,} held out."
        )

    def on_run(self, run: Run) -> None:
        assert self._search
        if not self._running:  # The search's clock counts earlier attempts, and no wait for a node.
            self._started = clock_start(self._search.folder) or self._started
        if run.outcome and run.outcome.cache_was_full and not self._has_warned:
            self._has_warned = True
            notice(
                "The feature cache has no room, so trials encode their posts again and again. "
                "Free some disk, raise BERTOXIC_CACHE_GB, or move it with BERTOXIC_CACHE_DIR."
            )
        since, _ = self._running.get(run.id, (time.time(), run))
        self._running[run.id] = since, run
        if run.ended:
            del self._running[run.id]
            state, recipe = "cut short" if run.was_cut_short else run.state, describe(self._search, run)
            self.on_notice(f"{run.id}  {state:<9}  {self._score(run):<13}  {run.seconds:4.0f} s  {recipe}")

    def on_finalizing(self) -> None:
        if self._search and self._search.record.winner:
            self.on_notice("Scoring the holdout, registering the winner and checking it.")

    def _rows(self) -> list[tuple[str, float, str]]:
        """The search and each run in progress: its name, the share that is done, and a note."""
        if not (search := self._search):
            return [("preparing", 0, _since(self._started))]
        budget, index = search.space.settings.budget, search.runs.index()
        share, note = index.ended / budget.trials, f"{index.ended} of {_trials(budget.trials)}"
        # Of two limits, the one that is nearer to its end is shown.
        if budget.seconds and (spent := (time.time() - self._started) / budget.seconds) >= share:
            share, note = spent, _trials(index.ended)
        note = f"{_since(self._started)}{f' of {budget.time}' if budget.time else ''}, {note}"
        note += f", best {self._score(index.best)}" if index.best else ""
        rows = [(str(search.record.stage), share, note)]
        for since, run in list(self._running.values()):
            share = run.reports[-1].progress if run.reports else 0
            # An encoder on a CPU may take half an hour to its first report.
            whole = f" of about {duration(run.estimated_seconds)}" * (run.estimated_seconds >= QUIET_SECONDS)
            rows.append((run.id, share, f"{_since(since)}{whole}  {self._score(run)}".rstrip()))
        return rows

    def _score(self, run: Run) -> str:
        assert self._search
        return "" if run.selection_f1 is None else f"{self._search.f1_name} {run.selection_f1:.4f}"

    def _bars(self) -> Table:
        table = Table.grid(padding=(0, 1))
        for name, share, note in self._rows():
            table.add_row(name, ProgressBar(1, min(share, 0.99), width=12), note)
        return table

    def _log_long_waits(self) -> None:
        while not self._done.wait(self._last_line + QUIET_SECONDS - time.monotonic()):
            if time.monotonic() >= self._last_line + QUIET_SECONDS:
                lines = (f"{name}  {min(share, 0.99):.0%}  {note}" for name, share, note in self._rows())
                self.on_notice("\n".join(lines))


def _trials(count: int) -> str:
    return "1 trial" if count == 1 else f"{count:,} trials"


def _since(moment: float) -> str:
    return str(timedelta(seconds=max(0, int(time.time() - moment)))).removeprefix("0:")
