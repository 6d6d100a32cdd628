"""CPU time of a search until a trial reaches a dev F1, beside `Trainer.hyperparameter_search`.

    python -m benchmarks.searching [--seeds 3] [--target 0.67] [--cap 900]

Both sides search one space of the tiny encoder with Ray Tune, Optuna and ASHA, on the same posts, with the
same decoder and as many looks at dev. The time is that of all their processes, from the interpreter's start.
"""

import argparse
import json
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
from bertoxic.models.devices import Device
from bertoxic.models.encoders import load_encoder, load_tokenizer

POLL_SECONDS = 0.25


class Lap(NamedTuple):
    seconds: float
    reached: bool
    best_f1: float
    trials: int
    first_look: float
    """Seconds until the first score on dev."""

    def __str__(self) -> str:
        return (
            f"{'' if self.reached else 'over '}{self.seconds:.0f} s, F1 {self.best_f1:.4f}, "
            f"{self.trials} trials scored, the first after {self.first_look:.0f} s"
        )


def race(side: str, seed: int, target: float, cap: float) -> Lap:
    with tempfile.TemporaryDirectory() as scratch:
        scores, log = Path(scratch, "scores.jsonl"), Path(scratch, "log")
        scores.touch()
        command = [sys.executable, "-m", "benchmarks.searching_sides", side, str(seed), scratch]
        with log.open("w") as output:
            process = psutil.Popen(command, stdout=output, stderr=subprocess.STDOUT)
        spent: dict[psutil.Process, float] = {}
        first_look = float("inf")
        try:
            while process.poll() is None:
                for member in [process, *process.children(recursive=True)]:
                    with suppress(psutil.NoSuchProcess):
                        spent[member] = sum(member.cpu_times()[:2])
                seconds = sum(spent.values())
                looks = [json.loads(line) for line in scores.read_text().split("\n")[:-1]]
                first_look = min(seconds, first_look) if looks else first_look
                best = max((look["f1"] for look in looks), default=0)
                if best >= target or seconds >= cap:
                    trials = len({look["trial"] for look in looks})
                    return Lap(seconds, best >= target, best, trials, first_look)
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
    parser.add_argument("--target", type=float, default=0.67)
    parser.add_argument("--cap", type=float, default=900, help="CPU seconds for each search")
    options = parser.parse_args()
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    print_setting(Device.choose("cpu"))
    load_tokenizer(ENCODER), load_encoder(ENCODER)  # So that neither side pays for the download.

    laps: dict[str, list[Lap]] = {side: [] for side in SIDES}
    for seed in range(options.seeds):
        for side, own in laps.items():
            own.append(race(side, seed, options.target, options.cap))
            print(f"seed {seed}, {side:<8}{own[-1]}", flush=True)
    ours, theirs = ([lap.seconds for lap in laps[side]] for side in SIDES)
    ratios = [other / mine for mine, other in zip(ours, theirs, strict=True)]
    print(
        f"Median CPU seconds to dev F1 {options.target}, theirs / ours: "
        f"{median(theirs):.0f} / {median(ours):.0f} = {median(theirs) / median(ours):.2f}"
        f"  (by seed, {min(ratios):.2f} to {max(ratios):.2f})"
    )
    if not all(lap.reached for own in laps.values() for lap in own):
        print("A search that did not get there counts with the cap, which flatters it.")


if __name__ == "__main__":
    main()
