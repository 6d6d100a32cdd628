"""Progress through many posts: a bar on a terminal, and a line now and then in a log."""

import time
from typing import Self

from search.cli.output.console import messages, notice

SECONDS_BETWEEN_LINES = 10.0


class PostProgress:
    def __init__(self, total: int | None, shown: bool = True) -> None:
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

        self.done = 0
        self._total, self._logs = total, shown and not messages.is_terminal
        self._last_line = time.monotonic()
        self._bar = Progress(
            BarColumn(),
            MofNCompleteColumn(),
            "posts",
            TimeRemainingColumn(),
            console=messages,
            transient=True,
            redirect_stdout=False,
            disable=not (shown and messages.is_terminal),
        )
        self._task = self._bar.add_task("", total=total)

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def advance(self, posts: int) -> None:
        self.done += posts
        self._bar.update(self._task, completed=self.done)
        if self._logs and time.monotonic() - self._last_line >= SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            notice(f"{self.done:,} of {self._total:,} posts" if self._total else f"{self.done:,} posts")
