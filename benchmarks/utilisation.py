"""The share of core time that a search spends inside its runs, from the first one's start to the last's end.

    python -m benchmarks.utilisation [--space quick]

The time is the clock's, so the machine should be otherwise idle.
"""

import argparse
import os
import tempfile
from contextlib import suppress

from bertoxic.core.settings import data_dir
from search.api import Launch, search_space
from search.store.search import Search
from search.tracking.observer import Observer


class Meter(Observer):
    def on_start(self, search: Search) -> None:
        self._search = search

    def on_closing(self) -> None:
        import ray  # Only after `search`, which switches its telemetry off.

        runs, cores = self._search.runs.values(), ray.cluster_resources()["CPU"]
        span = max(run.ended or 0 for run in runs) - min(run.started for run in runs)
        busy = sum(run.seconds * run.recipe["train.threads"] for run in runs)
        print(f"{len(runs)} runs on {cores:.0f} cores in {span:.0f} s")
        print(f"Core seconds in runs / in all: {busy:.0f} / {cores * span:.0f} = {busy / (cores * span):.0%}")
        raise KeyboardInterrupt  # Registering the winner comes after the last run.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--space", default="quick")
    space = parser.parse_args().space
    with tempfile.TemporaryDirectory() as home, suppress(KeyboardInterrupt):
        os.environ |= {"BERTOXIC_DATA_DIR": str(data_dir()), "BERTOXIC_HOME": home}
        for name in ("MLFLOW_TRACKING_URI", "BERTOXIC_STORAGE"):
            os.environ.pop(name, None)
        search_space(space, "use", {"resources.gpus_per_trial": 0}, None, Launch("local", None, Meter()))


if __name__ == "__main__":
    main()
