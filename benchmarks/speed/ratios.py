"""Ratios of figures that were measured side by side, round after round."""

import gc
import platform
import time
from collections.abc import Sequence
from statistics import median

import torch
import transformers

from bertoxic.models.hardware.devices import Device


def print_ratio(label: str, ours: Sequence[float], theirs: Sequence[float]) -> None:
    ratios = [mine / other for mine, other in zip(ours, theirs, strict=True)]
    print(
        f"{label:<44} {median(ours):>11,.1f} / {median(theirs):>11,.1f} = "
        f"{median(ratios):5.2f}  ({min(ratios):.2f} to {max(ratios):.2f})",
        flush=True,
    )


def print_setting(device: Device) -> None:
    threads = "" if device.is_gpu else f", one core of {platform.machine()}"
    print(
        f"{device}{threads}; torch {torch.__version__}, transformers {transformers.__version__}", flush=True
    )


def reset_peak_memory(device: Device) -> None:
    if device.is_gpu:
        gc.collect()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()


def now(device: Device) -> float:
    """On a CPU, the time of this process, which other programs do not stretch."""
    if not device.is_gpu:
        return time.process_time()
    torch.cuda.synchronize()
    return time.perf_counter()
