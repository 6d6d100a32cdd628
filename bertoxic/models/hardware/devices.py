"""Where a network runs, and in which precision."""

import os
import platform
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Self, TypeVar

import torch
from numpy.typing import NDArray

from bertoxic.core.errors import BertoxicError
from bertoxic.core.internals import cpu_has_bf16

T = TypeVar("T")
_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16, "int8": torch.float32}
# torch's own allocators on Linux, Windows and GPUs, and those of cuBLAS, cuDNN and their AMD counterparts.
_NO_MEMORY = re.compile(r"can't allocate memory|not enough memory|out of memory|_ALLOC(ATION)?_FAILED")
_CUDA_ERROR = re.compile(r"(CUDA|HIP|cuDNN)( driver)? error|CUBLAS_STATUS_|no CUDA device that torch can use")

# On a CPU, torch keeps half a megabyte for each shape that it meets, up to 1,024 of them, in two caches.
# A kernel takes a millisecond to build again, so the caches need to hold only those of one pass.
for _capacity in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_capacity, "64")
# Without it, torch 2.9 refuses a GPU's matrix products under deterministic algorithms.
os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")


@dataclass(frozen=True)
class Device:
    """Weights stay in fp32; `precision` is that of the matrix products.

    With int8, only those of a frozen encoder are in int8, and all others in fp32.
    """

    place: torch.device
    precision: str

    @classmethod
    def choose(cls, name: str | None = None, precision: str = "auto") -> Self:
        place = torch.device(name or ("cpu" if cuda_problem() else "cuda"))
        if place.type == "cuda" and (problem := cuda_problem(place.index)):
            raise BertoxicError(
                f"There is no CUDA device that torch can use here: {problem}. "
                "Use the device 'cpu', or see docs/how-to/install.md."
            )
        if precision not in {"auto", *_DTYPES}:
            raise BertoxicError(f"The precision is auto, fp32, bf16, fp16 or int8, not '{precision}'.")
        # So that a stored recipe or score in int8 opens on any machine.
        is_open = precision == "auto" or (precision == "int8" and not runs_int8(place))
        return cls(place, _fastest_precision(place) if is_open else precision)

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

    @contextmanager
    def autocast(self) -> Iterator[None]:
        with self.attention(), torch.autocast(self.place.type, self.dtype, self.dtype != torch.float32):
            yield

    @contextmanager
    def attention(self) -> Iterator[None]:
        """Without cuDNN's kernels, which plan anew for each shape. Nearly every batch has a new one."""
        if not (self.is_gpu and torch.backends.cuda.cudnn_sdp_enabled()):
            yield
            return
        torch.backends.cuda.enable_cudnn_sdp(False)
        try:
            yield
        finally:
            torch.backends.cuda.enable_cudnn_sdp(True)

    def put(self, array: NDArray) -> torch.Tensor:
        """Copy to the device without making the host wait for it."""
        tensor = torch.from_numpy(array)
        return (tensor.pin_memory() if self.is_gpu else tensor).to(self.place, non_blocking=True)


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or bool(_NO_MEMORY.search(str(error)))


def is_cuda_error(error: BaseException) -> bool:
    """Whether it lasts until the process ends, as every CUDA error does but one of memory."""
    return bool(_CUDA_ERROR.search(str(error))) and not is_out_of_memory(error)


def within_memory(run: Callable[[list[int]], T], groups: list[list[int]]) -> Iterator[tuple[list[int], T]]:
    """Each group with its result. One for which memory runs out is halved."""
    waiting = groups[::-1]
    while waiting:
        group = waiting.pop()
        try:
            result = run(group)
        except (RuntimeError, MemoryError) as error:
            if len(group) == 1 or not is_out_of_memory(error):
                raise
            waiting += [group[len(group) // 2 :], group[: len(group) // 2]]
        else:
            yield group, result


@cache
def cuda_problem(index: int | None = None) -> str | None:
    """Why torch cannot compute on this GPU, or on the current one. Its ROCm builds count as CUDA."""
    if not torch.backends.cuda.is_built():
        if platform.system() == "Darwin":
            return "torch has no CUDA for a Mac"
        return f"torch {torch.__version__} is built for the CPU alone"
    build = f"torch {torch.__version__} is built for " + (
        f"ROCm {torch.version.hip}" if torch.version.hip else f"CUDA {torch.version.cuda}"
    )
    # torch tells of an old driver only in a warning, and of an old GPU only once a kernel runs.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            if not torch.cuda.is_available():
                if caught:
                    return f"{build}, and reports: {_first_sentence(caught[0].message)}"
                return f"{build}, and finds no GPU or driver of that kind"
            torch.ones(1, device="cuda" if index is None else f"cuda:{index}").item()
        except RuntimeError as error:
            if not is_out_of_memory(error):
                return f"{build}, and reports: {_first_sentence(error)}"
    return None


def _first_sentence(message: object) -> str:
    return re.split(r"\.\s|\n", str(message).strip())[0].rstrip(".")


def _fastest_precision(place: torch.device) -> str:
    if place.type == "cuda":
        with torch.cuda.device(place):
            return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return "bf16" if place.type == "cpu" and cpu_has_bf16() else "fp32"


def runs_int8(place: torch.device) -> bool:
    return place.type == "cpu" and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
