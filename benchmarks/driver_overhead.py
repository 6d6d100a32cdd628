"""What a long search costs its driver: 500 near-empty trials against 50.

python -m benchmarks.driver_overhead [--trials 50 500]
"""

import argparse
import json
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import yaml

from search.api import Launch, search_space
from search.store.connection import connect
from search.store.runs import Run
from search.store.search import Search
from search.tracking.observer import Observer
from tests.encoders import make_encoder

POSTS = [{"text": f"Idiot number {number}.", "spans": [[0, 5]]} for number in range(8)]


class Meter(Observer):
    """From the end of the first trial, so that the fixed costs of starting flatter no long search."""

    def __init__(self) -> None:
        self.figures: dict[str, float] = {}
        self._began: float | None = None

    def on_start(self, search: Search) -> None:
        self._search = search

    def on_run(self, run: Run) -> None:
        if run.ended and self._began is None:
            self._began = time.process_time()

    def on_closing(self) -> None:
        import ray  # Only after `search`, which switches its telemetry off.

        assert self._began
        search, trials = self._search, len(self._search.runs)
        while connect().get_run(search.record.run_id).data.metrics.get("trials_done") != trials:
            time.sleep(1)  # Writing to MLflow is the driver's work too.
        session = Path(ray._private.worker.global_worker.node.get_session_dir_path())
        home, folder = Path(os.environ["BERTOXIC_HOME"]), Path(search.folder.uri)
        self.figures = {
            "driver CPU per trial, ms": 1000 * (time.process_time() - self._began) / (trials - 1),
            "driver memory, MB": psutil.Process().memory_info().rss / 1e6,
            "weights and checkpoints, MB": (size(folder / "models") + size(folder / "checkpoints")) / 1e6,
            "Ray's temporary folder, MB": size(session) / 1e6,
            "home folder in all, MB": size(home) / 1e6,
        }
        raise KeyboardInterrupt  # Registering the winner is no cost of the trials.


def size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def measure(trials: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["BERTOXIC_HOME"] = str(folder / "home")
        for name in ("MLFLOW_TRACKING_URI", "BERTOXIC_STORAGE"):
            os.environ.pop(name, None)
        for name, posts in {"train": POSTS[:4], "dev": POSTS[4:]}.items():
            (folder / f"{name}.jsonl").write_text("".join(f"{json.dumps(post)}\n" for post in posts))
        (folder / "harmless.txt").write_text("Good morning.\nThank you.\n")
        space = {
            "budget": {"trials": trials},
            "resources": {"max_concurrent": 1, "cpus_per_trial": 1, "gpus_per_trial": 0},
            "confirm": {"seeds": 0},
            "data": {"train": "train.jsonl", "dev": "dev.jsonl", "harmless": "harmless.txt", "holdout": 0},
            "space": {
                "model.encoder": str(make_encoder("bert", folder / "encoder")),
                "train.epochs": 1,
                "train.batch_size": 2,
                "train.learning_rate": {"log_uniform": [1e-4, 1e-1]},
                "train.weight_decay": {"uniform": [0, 0.1]},
                "train.warmup": {"uniform": [0, 0.5]},
            },
        }
        (folder / "space.yaml").write_text(yaml.safe_dump(space))
        meter = Meter()
        with suppress(KeyboardInterrupt):
            search_space(folder / "space.yaml", "overhead", {}, None, Launch("local", None, meter))
        return meter.figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, nargs=2, default=[50, 500])
    few, many = parser.parse_args().trials
    # A fresh process for each, or the second would inherit the first one's memory.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        short, long = pool.map(measure, [few, many])
    print(f"{'trials':<30}{few:>10}{many:>10}{'ratio':>8}")
    for label in short:
        print(f"{label:<30}{short[label]:>10.1f}{long[label]:>10.1f}{long[label] / short[label]:>8.2f}")


if __name__ == "__main__":
    main()
