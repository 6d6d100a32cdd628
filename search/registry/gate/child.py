"""Run a registered model with its own code, in a process that gets none of the caller's secrets."""

import errno
import json
import os
import site
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from math import ceil
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from bertoxic.core.errors import BertoxicError
from bertoxic.core.spans import Post, Span
from bertoxic.detector import ONNX_FOLDER
from search.common.environment import NO_TELEMETRY
from search.registry.names import DETECTOR_IN_MODEL

ROUNDS, TIMED_POSTS = 7, 32
# What it takes to find Python, its libraries and the hardware.
INHERITED = (
    *("PATH", "LANG", "LC_ALL", "USER", "USERNAME", "SYSTEMROOT", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"),
    *("PYTHONHOME", "PYTHONPATH", "OMP_NUM_THREADS", "CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"),
)


class ModelFailedError(BertoxicError):
    """A registered model did not load, or did not predict. Other errors are no verdict on the model."""


def probe(folder: Path, texts: Sequence[str], label: str) -> list[Post]:
    # The figures of a version with an ONNX form are that form's, which a GPU would put out of use.
    has_onnx = (folder / DETECTOR_IN_MODEL / ONNX_FOLDER).is_dir()
    with _started(folder, label, hide_gpu=has_onnx) as ask:
        rows = ask("predict" if has_onnx else "predict as trained", texts)
    return [
        Post(row["text"], tuple(Span(span["start"], span["end"]) for span in row["spans"])) for row in rows
    ]


def speed_ratio(challenger: Path, champion: Path, texts: Sequence[str]) -> float:
    """How many times as fast the first is on the CPU. They take turns, so other work slows both alike."""
    step = ceil(len(texts) / TIMED_POSTS)
    sample = sorted(texts, key=len)[step // 2 :: step]
    try:
        with _started(challenger, "The challenger") as mine, _started(champion, "The champion") as theirs:
            ratios = [theirs("time", sample) / mine("time", sample) for _ in range(1 + ROUNDS)]
    except ModelFailedError as error:
        raise BertoxicError(
            f"The two versions could not be timed. {error} Try again, or decide with `--force REASON`."
        ) from None
    return median(ratios[1:])  # The first round warms them up.


@contextmanager
def _started(
    folder: Path, label: str, hide_gpu: bool = True
) -> Iterator[Callable[[str, Sequence[str]], Any]]:
    def ask(task: str, texts: Sequence[str]) -> Any:
        assert process.stdin and process.stdout
        with suppress(OSError):
            print(json.dumps([task, texts]), file=process.stdin, flush=True)
        line = process.stdout.readline()
        answer, cause = json.loads(line) if line else (None, f"exit status {process.wait()}")
        if not cause:
            return answer
        if (process.returncode or 0) < 0 or os.strerror(errno.ENOSPC) in cause:
            raise BertoxicError(f"The check of {label.lower()} was killed, or ran out of disk. Make room.")
        raise ModelFailedError(f"{label} does not run when loaded from the registry ({cause[:300]}).")

    # -B writes no bytecode into the stored model; -P keeps the script's neighbours off the import path.
    command = [sys.executable, "-B", "-P", str(Path(__file__).with_name("child_main.py")), str(folder)]
    pipe, null = subprocess.PIPE, subprocess.DEVNULL
    with TemporaryDirectory() as scratch:
        env = _environment(scratch) | ({"CUDA_VISIBLE_DEVICES": ""} if hide_gpu else {})
        process = subprocess.Popen(
            command, cwd=scratch, env=env, stdin=pipe, stdout=pipe, stderr=null, text=True
        )
        try:
            yield ask
        finally:
            process.kill()
            with suppress(OSError):
                process.communicate()


def _environment(scratch: str) -> dict[str, str]:
    """With an empty home, so that no library finds the caller's credential files."""
    return (
        {name: os.environ[name] for name in INHERITED if name in os.environ}
        | dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP"), scratch)
        | {"PYTHONUSERBASE": site.getuserbase(), "HF_HUB_OFFLINE": "1", **NO_TELEMETRY}
    )
