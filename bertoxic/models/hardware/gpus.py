"""Whether there is a GPU, without the seconds that torch takes to load on a machine that has none."""

import ctypes
import os
import sys
from importlib.util import find_spec
from pathlib import Path


def sees_gpu() -> bool:
    if os.environ.get("CUDA_VISIBLE_DEVICES") == "" or not _has_driver() or not find_spec("torch"):
        return False
    from bertoxic.models.hardware.devices import Device

    return Device.choose().is_gpu


def _has_driver() -> bool:
    """NVIDIA's library, or AMD's device."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return Path("/dev/kfd").exists()
    return True
