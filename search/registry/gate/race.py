"""Time two registered models against each other, in turns, each in a process of its own."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from math import ceil
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from bertoxic.core.errors import BertoxicError

ROUNDS = 7
TIMED_POSTS = 32


def speed_ratio(challenger: Path, champion: Path, texts: Sequence[str]) -> float:
    """How many times as fast the first is. Both feel other work on the machine alike, as they take turns."""
    step = ceil(len(texts) / TIMED_POSTS)
    sample = json.dumps(sorted(texts, key=len)[step // 2 :: step])
    with _started(challenger) as mine, _started(champion) as theirs:
        ratios = [_seconds(theirs, sample) / _seconds(mine, sample) for _ in range(1 + ROUNDS)]
    # The first round warms them up.
    return median(ratios[1:])


@contextmanager
def _started(folder: Path) -> Iterator["subprocess.Popen[str]"]:
    # -B writes no bytecode into the stored model; -P keeps the script's neighbours off the import path.
    command = [sys.executable, "-B", "-P", str(Path(__file__).with_name("race_main.py")), str(folder)]
    with (
        TemporaryDirectory() as scratch,
        subprocess.Popen(
            command,
            cwd=scratch,
            env=os.environ | {"HF_HUB_OFFLINE": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        ) as process,
    ):
        try:
            yield process
        finally:
            process.kill()
            with suppress(OSError):
                process.communicate()


def _seconds(process: "subprocess.Popen[str]", texts: str) -> float:
    assert process.stdin and process.stdout
    with suppress(OSError):
        print(texts, file=process.stdin, flush=True)
    answer = process.stdout.readline().strip()
    try:
        return float(answer)
    except ValueError:
        # No verdict on the model, which would stand in its history.
        raise BertoxicError(
            f"The two versions could not be timed ({answer or 'a process was killed'}). Both must run on "
            "this machine, and fit its memory together. Try again, or decide with `--force REASON`."
        ) from None
