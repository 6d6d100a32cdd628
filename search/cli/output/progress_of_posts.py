"""Progress through many posts: a bar on a terminal, and a line now and then in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from search.cli.output.console import messages, notice

SECONDS_BETWEEN_LINES = 10.0


@contextmanager
def post_progress(total: int | None, shown: bool = True) -> Iterator[Callable[[int], None]]:
    """Gives a function that counts that many more posts as done."""
    done, last_line = 0, time.monotonic()

    def log(posts: int) -> None:
        nonlocal done, last_line
        done += posts
        if shown and time.monotonic() - last_line >= SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            notice(f"{done:,} of {total:,} posts" if total else f"{done:,} posts")

    if shown and messages.is_terminal:
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

        columns = BarColumn(), MofNCompleteColumn(), "posts", TimeRemainingColumn()
        with Progress(*columns, console=messages, transient=True, redirect_stdout=False) as bar:
            yield partial(bar.advance, bar.add_task("", total=total))
    else:
        yield log
