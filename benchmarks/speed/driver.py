"""How many trials one driver can feed, with the real Ray and MLflow and trials that only wait.

    python -m benchmarks.speed.driver --trials 5000 --workers 8 --seconds 0
    python -m benchmarks.speed.driver --trials 600 --workers 30 --seconds 5

A trial counts once MLflow has it. The time is the clock's, so the machine should be otherwise idle.
"""

import argparse
import json
import os
import tempfile
import time
from contextlib import suppress
from functools import partial
from unittest.mock import patch

import psutil

# First, as `search` switches off the telemetry of what follows.
from search.api import Launch, search_space  # isort: skip

from benchmarks.speed.waiting_trial import wait
from search.common.environment import collect_garbage_less
from search.store.runs import Run
from search.store.search import Search
from search.tracking.mirror import Mirror
from search.tracking.observer import Observer

SPACE = {
    "confirm.seeds": 0,
    "resources.cpus_per_trial": 1,
    "data.train": "sample:train",
    "model.kind": "ngram",
    "model.ensemble": {"choice": ["none", "late_fusion", "multi_task"]},
    "ngram.learning_rate": {"log_uniform": [3e-3, 1.5e-2]},
    "train.dropout": {"uniform": [0.1, 0.5]},
    "train.epochs": {"choice": [2, 3]},
    "eda.operations": {"subset": ["rs", "rd"]},
    "eda.alpha": {"uniform": [0.05, 0.7]},
}


class Meter(Observer):
    def __init__(self, workers: int) -> None:
        self.workers = workers
        self.logged: dict[str, tuple[float, float]] = {}
        """For each ended run: the clock's time and this process's, when MLflow had it."""

    def on_start(self, search: Search) -> None:
        self.search = search

    def on_written(self, write, mirror: Mirror, run: Run, *others) -> None:
        write(mirror, run, *others)
        if run.ended:
            self.logged.setdefault(run.id, (time.time(), time.process_time()))

    def on_finalizing(self) -> None:
        while len(self.logged) < len(self.search.runs):
            time.sleep(0.1)
        runs, moments = self.search.runs_for("trial"), list(self.logged.values())
        tenth = len(runs) // 10
        print("| Trials | Trials a second | The driver's CPU for each, ms | Workers busy |")
        for last in (2 * tenth, 5 * tenth, 9 * tenth):
            (began, cpu_began), (ended, cpu_ended) = moments[last - tenth], moments[last]
            own = runs[last - tenth : last + 1]
            busy = sum(run.seconds for run in own[1:]) / self.workers / (own[-1].started - own[0].started)
            rate, cost = tenth / (ended - began), 1000 * (cpu_ended - cpu_began) / tenth
            print(f"| {last - tenth:,} to {last:,} | {rate:.1f} | {cost:.0f} | {busy:.0%} |")
        whole = (len(runs) - tenth) / (moments[-1][0] - runs[tenth].started)
        print(f"From trial {tenth:,} until MLflow had all: {whole:.1f} trials a second.")
        lag = moments[-1][0] - max(run.ended for run in runs)
        pruned, memory = sum(run.state == "pruned" for run in runs), psutil.Process().memory_info().rss
        print(f"{pruned:,} were pruned. MLflow ended {lag:.0f} s behind. Memory: {memory / 1e6:,.0f} MB.")
        raise KeyboardInterrupt  # There is no model to register.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--trials", type=int, default=5000)
    parser.add_argument("--workers", type=int, default=8)
    parser.add_argument("--seconds", type=float, default=0, help="that a whole trial waits")
    parser.add_argument("--pruner", default="median")
    options = parser.parse_args()
    collect_garbage_less()  # As the command does.
    meter, write = Meter(options.workers), Mirror.write_run
    with (
        tempfile.TemporaryDirectory() as home,
        patch("search.execution.tune.tuner.start", partial(wait, options.seconds)),
        patch.object(Mirror, "write_run", lambda *arguments: meter.on_written(write, *arguments)),
        suppress(KeyboardInterrupt),
    ):
        logical = {"CPU": options.workers, "memory": 2e9 * options.workers}
        os.environ |= {"BERTOXIC_HOME": home, "RAY_OVERRIDE_RESOURCES": json.dumps(logical)}
        for name in ("MLFLOW_TRACKING_URI", "BERTOXIC_STORAGE"):
            os.environ.pop(name, None)
        keys = {"budget.trials": options.trials, "pruner": options.pruner}
        search_space(SPACE, "driver", keys, None, Launch("local", None, meter))


if __name__ == "__main__":
    main()
