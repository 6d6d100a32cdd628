"""Where a network runs, and in which precision."""

import os
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Self

import torch
from numpy.typing import NDArray

from bertoxic.core.errors import BertoxicError

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}

# On a CPU, torch keeps half a megabyte for each shape that it meets, up to 1,024 of them, in two caches.
# A kernel takes a millisecond to build again, so the caches need to hold only those of one pass.
for _capacity in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_capacity, "64")


@dataclass(frozen=True)
class Device:
    """Weights stay in fp32; `precision` is that of the matrix products."""

    place: torch.device
    precision: str

    @classmethod
    def choose(cls, name: str | None = None, precision: str = "auto") -> Self:
        place = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        if place.type == "cuda" and not torch.cuda.is_available():
            raise BertoxicError("torch sees no CUDA device here. Use the device 'cpu'.")
        if precision not in {"auto", *_DTYPES}:
            raise BertoxicError(f"The precision is auto, fp32, bf16 or fp16, not '{precision}'.")
        return cls(place, _fastest_precision(place) if precision == "auto" else precision)

    def __str__(self) -> str:
        return (
            f"{torch.cuda.get_device_name(self.place) if self.is_gpu else self.place.type}, {self.precision}"
        )

    @property
    def is_gpu(self) -> bool:
        return self.place.type == "cuda"

    @property
    def dtype(self) -> torch.dtype:
        return _DTYPES[self.precision]

    def autocast(self) -> AbstractContextManager:
        return torch.autocast(self.place.type, self.dtype, enabled=self.precision != "fp32")

    def put(self, array: NDArray) -> torch.Tensor:
        """Copy to the device without making the host wait for it."""
        tensor = torch.from_numpy(array)
        return (tensor.pin_memory() if self.is_gpu else tensor).to(self.place, non_blocking=True)


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or "can't allocate memory" in str(error)


def _fastest_precision(place: torch.device) -> str:
    if place.type == "cuda":
        with torch.cuda.device(place):
            return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    # Without these instructions bf16 is emulated, and slower than fp32.
    has_bf16 = place.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")
    return "bf16" if has_bf16 else "fp32"
