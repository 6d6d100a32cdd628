"""Data-parallel training. Without a torch process group, each function is the one-process case."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

T = TypeVar("T")


class WorkerLostError(Exception):
    """Another process of the training no longer answers."""


def rank() -> int:
    return dist.get_rank() if _is_parallel() else 0


def own_share(items: list[T]) -> list[T]:
    return items[rank() :: dist.get_world_size()] if _is_parallel() else items


def agree(value: T) -> T:
    """The first process's value, so that all take the same decision."""
    shared = [value]
    if _is_parallel():
        with _together():
            dist.broadcast_object_list(shared, src=0)
    return shared[0]


def add_up(loss: Tensor, parameters: Iterable[Tensor]) -> None:
    """Sum the loss and the gradients over all processes, in place."""
    if not _is_parallel():
        return
    tensors = [loss]
    for parameter in parameters:
        # A process can be left without a post of a small batch.
        if parameter.grad is None:
            parameter.grad = torch.zeros_like(parameter)
        tensors.append(parameter.grad)
    flat = torch.cat([tensor.flatten() for tensor in tensors])
    with _together():
        dist.all_reduce(flat)
    for tensor, summed in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
        tensor.copy_(summed.view_as(tensor))


@contextmanager
def _together() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise WorkerLostError(str(error)) from error


def _is_parallel() -> bool:
    return dist.is_available() and dist.is_initialized()
