"""Seconds and memory of one comment from a cold start, beside the first release on the same weights.

    python -m benchmarks.cold_start [--encoder NAME] [--ensemble none] [--rounds 3]

The release's own code comes from git's history. It trains a model for a few steps on the bundled sample, and
each side registers that model in a home of its own. A round starts a new process; the files are in memory.
"""

import argparse
import io
import json
import os
import subprocess
import sys
import tarfile
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.ratios import print_ratio
from benchmarks.shapes import MINILM
from search.store.embedded import sqlite_uri

RELEASE = "16cd953"
ROOT = Path(__file__).parents[1]
COMMENT = "What an idiot you are."
CROWN = """
import sys, mlflow
mlflow.MlflowClient(sys.argv[1]).set_registered_model_alias("bertoxic", "champion", "1")
"""
# A child's peak counts the memory of its parent, so a small process starts each command.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--encoder", default=MINILM)
    parser.add_argument("--ensemble", default="none")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with TemporaryDirectory() as name:
        scratch = Path(name)
        archive = subprocess.check_output(
            ["git", "archive", RELEASE, "bertoxic", "search", "search_spaces"], cwd=ROOT
        )
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(scratch / "release", filter="data")

        def python(code: Path, *arguments: object) -> str:
            env = {"PYTHONPATH": str(code), "BERTOXIC_HOME": str(scratch / "homes" / code.name)}
            env |= {"MLFLOW_TRACKING_URI": "", "MLFLOW_REGISTRY_URI": "", "CUDA_VISIBLE_DEVICES": ""}
            command = [sys.executable, *map(str, arguments)]
            return subprocess.check_output(command, cwd=scratch, env=os.environ | env, text=True)

        release, command = scratch / "release", ("-m", "search.cli")
        keys = {
            "data.train": "sample:train",
            "model.encoder": options.encoder,
            "model.ensemble": options.ensemble,
        }
        keys |= {"train.max_tokens": 2000, "train.harmless_sentences": 50, "train.reports_per_epoch": 1}
        (scratch / "recipe.yaml").write_text(json.dumps(keys))
        python(release, *command, "train", "recipe.yaml", "--output", "model")
        for code in (release, ROOT):
            python(code, *command, "models", "register", "bertoxic", "model")
            python(code, "-c", CROWN, sqlite_uri(scratch / "homes" / code.name / "mlflow.db"))
        python(ROOT, *command, "export", "--format", "onnx", "--output", "exported")

        sides = {
            "the release": (release, *command, "predict"),
            "bertoxic predict": (ROOT, *command, "predict"),
            "the export's predict.py": (ROOT, "exported/predict.py"),
        }
        seconds: dict[str, list[float]] = {side: [] for side in sides}
        peaks = {}
        # The first round writes the bytecode.
        for _ in range(1 + options.rounds):
            for side, (code, *arguments) in sides.items():
                started = time.perf_counter()
                printed = python(code, "-S", "-c", PEAK, sys.executable, *arguments, COMMENT)
                seconds[side].append(time.perf_counter() - started)
                peaks[side] = int(printed.split()[-1]) / (1e6 if sys.platform == "darwin" else 1e3)
    print("Seconds, the release's / today's = median ratio (lowest to highest round)")
    for side in list(sides)[1:]:
        print_ratio(side, seconds["the release"][1:], seconds[side][1:])
    for side in sides:
        print(f"{side:<44} {median(seconds[side][1:]):>9,.2f} s {peaks[side]:>7,.0f} MB at the peak")


if __name__ == "__main__":
    main()
