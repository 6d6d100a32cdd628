"""The list of checks. One that fails does not keep the others from running."""

import sys
import time
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

from benchmarks.gpu_check import agreement, recovery, searching, speed
from benchmarks.gpu_check.setting import HALF_PRECISIONS, SIZES, CheckFailedError, Setting, expect
from benchmarks.ratios import print_setting
from bertoxic import BertoxicError
from bertoxic.models.hardware.devices import Device

MOST_SECONDS = 8 * 60

Check = Callable[[], str]
"""Returns what it measured, or raises."""


def run_checks(place: str, size: str, folder: Path, started: float) -> int:
    """Returns the exit status."""
    try:
        device = Device.choose(place)
    except BertoxicError as error:
        print(f"{error} Here, that is --device cpu.", file=sys.stderr)
        return 2
    torch.set_num_threads(1)  # As a trial has.
    print_setting(device)
    checks = all_checks(Setting(device, SIZES[size], folder))
    checks["within eight minutes"] = partial(_is_in_time, started)
    failed = [name for name, check in checks.items() if not passes(name, check)]
    if failed:
        print(f"{len(failed)} of {len(checks)} checks FAILED on {device}: {'; '.join(failed)}.")
        return 1
    print(f"All {len(checks)} checks passed on {device}.")
    return 0


def all_checks(setting: Setting) -> dict[str, Check]:
    checks: dict[str, Check] = {
        f"{name} agrees with the CPU": partial(agreement.agrees_with_the_cpu, setting, keys)
        for name, keys in agreement.variants(setting).items()
    }
    for precision in HALF_PRECISIONS:
        checks[f"a full memory splits the batch in {precision}"] = partial(
            recovery.splits, setting, precision
        )
        checks[f"a run resumes in {precision}"] = partial(recovery.resumes, setting, precision)
    checks["MPNet keeps to its share"] = partial(recovery.reads_long_beside_short, setting)
    checks["features are cached"] = partial(recovery.caches_features, setting)
    checks["training benchmark"] = partial(speed.training_benchmark, setting)
    checks["prediction benchmark"] = partial(speed.prediction_benchmark, setting)
    checks["trials share the device"] = partial(speed.sharing_benchmark, setting)
    checks["a whole search"] = partial(searching.whole_search, setting)
    return checks


def passes(name: str, check: Check) -> bool:
    started = time.monotonic()
    try:
        verdict, found = "ok", check()
    except Exception as error:
        verdict, found = "FAILED", str(error)
        if not isinstance(error, CheckFailedError):
            traceback.print_exc()
    print(f"{verdict:<6} {time.monotonic() - started:3.0f} s  {name}: {found}", flush=True)
    return verdict == "ok"


def _is_in_time(started: float) -> str:
    seconds = time.monotonic() - started
    expect(seconds < MOST_SECONDS, f"it took {seconds:.0f} s")
    return f"it took {seconds:.0f} s"
