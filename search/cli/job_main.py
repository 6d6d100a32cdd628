"""The program of a submitted search: `search` or `resume` on the cluster's head, as its order says."""

import os
import sys
import time
from pathlib import Path

from search import api
from search.cli.commands.jobs import STARTED
from search.cli.failures import one_line_errors
from search.cli.output.console import notice
from search.cli.output.progress import SearchProgress
from search.cli.output.summary import show_result
from search.common.environment import collect_garbage_less
from search.common.scratch import temporary_files_in_scratch
from search.execution.cluster.orders import Order, Start
from search.space.space import Space
from search.store.connection import is_server, shown_uri
from search.store.search import Search


class _JobProgress(SearchProgress):
    def on_start(self, search: Search) -> None:
        super().on_start(search)
        if not is_server():
            notice(f"The head has no tracking server: runs and models go to its own {shown_uri()}.")
        notice(STARTED)


def run(order: Order) -> None:
    for name, value in order.defaults.items():
        os.environ.setdefault(name, value)
    task = order.task
    with _JobProgress() as progress:
        launch = api.Launch(None, order.storage, progress)
        if isinstance(task, Start):
            space = Space.load(task.space)
            done = api.start(order.name, space, task.inputs, task.earlier_name, launch, time.time())
        else:
            done = api.resume(order.name, task.trials, task.time_budget, launch)
    show_result(done, as_json=False)


def main() -> None:
    collect_garbage_less()
    try:
        with one_line_errors(), temporary_files_in_scratch():
            order = Order.read(Path.cwd())
            # A second node on this machine would unpack the working folder anew, under this process.
            os.chdir(Path.home())
            run(order)
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
