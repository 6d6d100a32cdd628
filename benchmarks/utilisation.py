"""How long a search takes from an empty cache, and the share of core time that it spends inside its runs.

    python -m benchmarks.utilisation [--space quick]

The time is the clock's, so the machine should be otherwise idle.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import psutil

from bertoxic import Detector
from bertoxic.core.settings import data_dir
from bertoxic.recipe.schema import DecoderSettings
from bertoxic.training.evaluation import evaluate
from search.api import Launch, search_space
from search.policy.baseline import describe_gain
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--space", default="quick")
    space = parser.parse_args().space
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {"BERTOXIC_DATA_DIR": str(data_dir()), "BERTOXIC_HOME": home}
        for name in ("MLFLOW_TRACKING_URI", "BERTOXIC_STORAGE", "BERTOXIC_CACHE_DIR"):
            os.environ.pop(name, None)
        launch = Launch("local", None, Meter())
        search = search_space(space, "use", {"resources.gpus_per_trial": 0}, None, launch)
        seconds = time.time() - psutil.Process().create_time()
        print(f"{len(search.of_kind('trial'))} trials, and {seconds:.0f} s in all. {describe_gain(search)}")
        assert search.record.winner
        detector = Detector.load(search.download_model(search.record.winner.weights, Path(home, "winner")))
        free = evaluate(detector.model.predict_tokens, search.inputs, DecoderSettings())
        print(f"Dev F1 {detector.record.dev.f1:.4f}, and {free.scores.f1:.4f} with no bound on false alarms")


if __name__ == "__main__":
    main()
