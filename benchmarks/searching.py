"""The best dev F1 against CPU time: `quick`, random search in its space, and `Trainer.hyperparameter_search`.

    python -m benchmarks.searching [--seeds 3] [--target 0.685] [--cap 200] [--longest 2000]

All sides have the same encoder, posts and decoder, and no bound on false alarms. Ours start with an empty
cache. The time is that of all their processes, from the interpreter's start. A search runs until `--cap`, and
then on until it reaches the target or `--longest`.
"""

import argparse
import json
import math
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

from benchmarks.ratios import print_setting
from benchmarks.searching_sides import ENCODER, SIDES
from bertoxic.models.backbones.encoders import load_encoder, load_tokenizer
from bertoxic.models.hardware.devices import Device

POLL_SECONDS = 0.25


class Lap(NamedTuple):
    curve: list[tuple[float, float]]
    """CPU seconds, and the best dev F1 by then."""
    trials: int

    def best_by(self, seconds: float) -> float:
        return max((f1 for spent, f1 in self.curve if spent <= seconds), default=0)

    def seconds_to(self, target: float) -> float:
        """Infinite if it did not get there."""
        return next((spent for spent, f1 in self.curve if f1 >= target), math.inf)


def race(side: str, seed: int, target: float, cap: float, longest: float) -> Lap:
    with tempfile.TemporaryDirectory() as scratch:
        scores, log = Path(scratch, "scores.jsonl"), Path(scratch, "log")
        scores.touch()
        command = [sys.executable, "-m", "benchmarks.searching_sides", side, str(seed), scratch]
        with log.open("w") as output:
            process = psutil.Popen(command, stdout=output, stderr=subprocess.STDOUT)
        spent: dict[psutil.Process, float] = {}
        curve = []
        try:
            while process.poll() is None:
                for member in [process, *process.children(recursive=True)]:
                    with suppress(psutil.NoSuchProcess):
                        spent[member] = sum(member.cpu_times()[:2])
                seconds = sum(spent.values())
                looks = [json.loads(line) for line in scores.read_text().split("\n")[:-1]]
                curve.append((seconds, max((look["f1"] for look in looks), default=0)))
                if seconds >= (cap if curve[-1][1] >= target else longest):
                    return Lap(curve, len({look["trial"] for look in looks}))
                time.sleep(POLL_SECONDS)
            sys.exit(f"{side} ended before the target or the cap:\n{log.read_text()}")
        finally:
            stop(process, list(spent))


def stop(process: psutil.Popen, family: list[psutil.Process]) -> None:
    """Ctrl-C first, so that Ray tidies up."""
    with suppress(psutil.NoSuchProcess):
        process.send_signal(signal.SIGINT)
    for straggler in psutil.wait_procs(family, timeout=30)[1]:
        with suppress(psutil.NoSuchProcess):
            straggler.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--target", type=float, default=0.685)
    parser.add_argument("--cap", type=float, default=200, help="CPU seconds that each search runs")
    parser.add_argument("--longest", type=float, default=2000, help="and at most, to reach the target")
    parser.add_argument("--sides", nargs="+", choices=SIDES, default=list(SIDES))
    options = parser.parse_args()
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    print_setting(Device.choose("cpu"))
    load_tokenizer(ENCODER), load_encoder(ENCODER)  # So that neither side pays for the download.

    laps: dict[str, list[Lap]] = {side: [] for side in options.sides}
    marks = [options.cap * share for share in (0.5, 0.75, 1)]
    for seed in range(options.seeds):
        for side, own in laps.items():
            own.append(lap := race(side, seed, options.target, options.cap, options.longest))
            curve = ", ".join(
                f"{lap.best_by(mark):.4f} by {mark:.0f} s" for mark in [*marks, lap.curve[-1][0]]
            )
            reached = lap.seconds_to(options.target)
            print(
                f"seed {seed}, {side:<8}target at {reached:.0f} s; {curve}; {lap.trials} trials", flush=True
            )
    medians = {side: median(lap.seconds_to(options.target) for lap in own) for side, own in laps.items()}
    print(f"Median CPU seconds to dev F1 {options.target}, where inf is over {options.longest:.0f}:")
    for side, seconds in medians.items():
        print(f"{side:<8}{seconds:6.0f}, which is {seconds / medians[options.sides[0]]:.2f} times the first")


if __name__ == "__main__":
    main()
