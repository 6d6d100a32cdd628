import os
import re
import subprocess
import sys
import warnings

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from bertoxic import BertoxicError, Recipe, train
from bertoxic.models.hardware.devices import Device, cuda_problem, is_out_of_memory
from bertoxic.training.reproducible import reproducible

GPU = Device(torch.device("cuda"), "fp32")
OLD_DRIVER = (
    "CUDA initialization: The NVIDIA driver on your system is too old (found version 12020). Please update"
)
NO_KERNEL = "CUDA error: no kernel image is available for execution on the device\nSearch for it"
# What torch's deterministic mode refuses on CUDA, of the operations that a text model might use.
REFUSED = {"median.dim", "nanmedian.dim", "nll_loss_forward.default", "nll_loss2d_forward.default"}
REFUSED |= {"histc.default", "put_.default", "cumsum.default", "bincount.default"}

MANY_SHAPES = """
import torch
import bertoxic.models.hardware.devices

for rows in [*range(2, 202), 201, 2]:
    torch.nn.functional.gelu(torch.ones(rows, 8))
"""


def test_the_kernels_of_old_shapes_are_let_go_and_recent_ones_kept():
    environment = {name: value for name, value in os.environ.items() if "CACHE_CAPACITY" not in name}
    log = subprocess.check_output(
        [sys.executable, "-c", MANY_SHAPES], env=environment | {"ONEDNN_VERBOSE": "profile_create"}, text=True
    )
    assert re.findall(r"create:cache_(\w+)", log)[-2:] == ["hit", "miss"]


@pytest.fixture
def machine(monkeypatch):
    """Makes torch answer as it does on another machine."""

    def simulate(system="Linux", cuda="13.0", hip=None, sees=False, warning=None, error=None):
        def is_available():
            if warning:
                warnings.warn(warning, stacklevel=1)
            return sees

        def ones(size, device):
            if error:
                raise RuntimeError(error)
            return torch.zeros(size)

        monkeypatch.setattr("platform.system", lambda: system)
        monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: bool(cuda or hip))
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch.version, "hip", hip)
        monkeypatch.setattr(torch.cuda, "is_available", is_available)
        monkeypatch.setattr(torch, "ones", ones)
        cuda_problem.cache_clear()

    yield simulate
    cuda_problem.cache_clear()


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ({"system": "Darwin", "cuda": None}, "no CUDA for a Mac"),
        ({"cuda": None}, "built for the CPU alone"),
        ({}, "built for CUDA 13.0, and finds no GPU or driver of that kind"),
        ({"warning": OLD_DRIVER}, "too old (found version 12020). Use"),
        ({"sees": True, "error": NO_KERNEL}, "no kernel image is available for execution on the device. Use"),
    ],
    ids=["Apple Silicon", "a CPU build", "an AMD GPU", "an old driver", "an old GPU"],
)
def test_without_a_gpu_that_torch_can_use_the_cpu_is_chosen_and_cuda_refused(machine, how, cause):
    machine(**how)
    assert Device.choose().place.type == "cpu"
    with pytest.raises(BertoxicError, match=re.escape(cause)):
        Device.choose("cuda")


@pytest.mark.parametrize("how", [{}, {"cuda": None, "hip": "7.2"}, {"error": "CUDA error: out of memory"}])
def test_a_gpu_that_works_is_chosen_also_under_rocm_and_while_it_is_full(machine, how):
    machine(sees=True, **how)
    assert Device.choose(precision="fp32").is_gpu


@pytest.mark.parametrize(
    ("message", "is_memory"),
    [
        ("CUDA error: out of memory", True),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", True),
        ("cuDNN error: CUDNN_STATUS_ALLOC_FAILED", True),
        ("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", True),
        ("MPS backend out of memory (MPS allocated: 9.00 GB)", True),
        ("DefaultCPUAllocator: not enough memory: you tried to allocate 8 bytes.", True),
        ("CUDA error: an illegal memory access was encountered", False),
        ("CUDA error: CUBLAS_STATUS_EXECUTION_FAILED", False),
    ],
)
def test_each_library_s_way_of_running_out_of_memory_is_known(message, is_memory):
    assert is_out_of_memory(RuntimeError(message)) == is_memory


@pytest.mark.filterwarnings("ignore:.*CUDA is not available")
def test_a_gpu_does_without_cudnn_s_attention_and_without_filling_new_memory(monkeypatch):
    def settings():
        filling = torch.utils.deterministic.fill_uninitialized_memory
        return torch.backends.cuda.cudnn_sdp_enabled(), filling, torch.are_deterministic_algorithms_enabled()

    fork = torch.random.fork_rng
    monkeypatch.setattr(torch.random, "fork_rng", lambda devices: fork([]))
    with reproducible(GPU, None), GPU.autocast():
        assert settings() == (False, False, True)
    assert settings() == (True, True, False)


@pytest.mark.parametrize("kind", ["transformer", "frozen"])
def test_training_uses_nothing_that_cuda_or_mps_would_refuse(tiny_keys, kind, monkeypatch):
    used = set()

    class Listener(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            used.add(operation.__name__)
            return operation(*args, **kwargs or {})

    for question in ("_device_has_foreach_support", "_has_foreach_support"):
        monkeypatch.setattr(f"torch.nn.utils.clip_grad.{question}", lambda *_: False)
    keys = {"model.kind": kind, "model.ensemble": "multi_task", "train.epochs": 0.15}
    with Listener():
        train(Recipe.from_keys(tiny_keys | keys), device="cpu")
    assert "_fused_adamw_.default" in used
    assert not used & REFUSED
