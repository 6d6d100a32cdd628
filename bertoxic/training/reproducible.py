"""The same seed and machine give the same result."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

from bertoxic.models.hardware.devices import Device


@contextmanager
def reproducible(device: Device, threads: int | None) -> Iterator[None]:
    """Fix what changes the rounding, and leave the caller's generators and settings as they were."""
    with torch.random.fork_rng([device.place] if device.is_gpu else []), ExitStack() as restore:
        if threads:
            restore.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
        if device.is_gpu and not torch.are_deterministic_algorithms_enabled():
            restore.callback(torch.use_deterministic_algorithms, False)
            torch.use_deterministic_algorithms(True)
            # That mode would fill each new tensor, a kernel apiece, although we read none before writing it.
            flags, name = torch.utils.deterministic, "fill_uninitialized_memory"
            restore.callback(setattr, flags, name, getattr(flags, name))
            setattr(flags, name, False)
        yield
