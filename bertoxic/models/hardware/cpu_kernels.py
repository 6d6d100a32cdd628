"""Quicker linear layers for an encoder that is never trained. They call oneDNN as torch's compiler does."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from transformers.activations import GELUActivation

# Weights have seven bits, since a CPU without VNNI adds pairs of products in 16 bits, which would overflow.
LARGEST_WEIGHT, LARGEST_INPUT, ZERO = 63, 127, 128
_TINY = 1e-8
_PLAIN_OUTPUT: tuple[Any, ...] = (None, 1.0, 0, torch.float32, "none", [], "")


class Int8Linear(nn.Module):
    """Each token is rounded on a scale of its own, so that it does not depend on the others of its batch."""

    def __init__(self, linear: nn.Linear, peaks: Tensor) -> None:
        super().__init__()
        # A few channels are far larger than the rest. As in SmoothQuant, inputs and weights share their size.
        own_peaks = linear.weight.abs().amax(0).clamp(min=_TINY)
        smoothing = (peaks.clamp(min=peaks.median() + _TINY) / own_peaks).sqrt()
        weight = linear.weight * smoothing
        scales = weight.abs().amax(1).clamp(min=_TINY) / LARGEST_WEIGHT
        packed = torch.ops.onednn.qlinear_prepack((weight / scales[:, None]).round().to(torch.int8), None)
        self._weights = packed, scales, torch.zeros(len(scales), dtype=torch.int64)
        self._evening = 1 / smoothing
        self._bias = torch.zeros(len(scales)) if linear.bias is None else linear.bias.data

    def forward(self, values: Tensor) -> Tensor:
        even = values.flatten(0, -2) * self._evening
        sizes = torch.maximum(even.amax(1, True), -even.amin(1, True)).clamp_(min=_TINY) / LARGEST_INPUT
        rounded = even.mul_(1 / sizes).add_(ZERO + 0.5).byte()
        sums = torch.ops.onednn.qlinear_pointwise(rounded, 1.0, ZERO, *self._weights, *_PLAIN_OUTPUT)
        return torch.addcmul(self._bias, sums, sizes, out=sums).unflatten(0, values.shape[:-1])


class LinearGelu(nn.Module):
    """In one kernel. In bf16, GELU by itself takes longer than the product before it."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self._weights = torch.ops.mkldnn._reorder_linear_weight(linear.weight.data), linear.bias  # noqa: SLF001

    def forward(self, values: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(values, *self._weights, "gelu", [], "none")  # noqa: SLF001


def use_int8(layers: nn.Module, run_sample: Callable[[], Any]) -> None:
    """Replace the linear layers that the sample passes through, on which their channels are measured."""
    peaks: dict[nn.Module, Tensor] = {}

    def note(linear: nn.Module, arguments: tuple[Tensor]) -> None:
        peaks[linear] = arguments[0].flatten(0, -2).abs().amax(0)

    for linear in layers.modules():
        if type(linear) is nn.Linear:
            linear.register_forward_pre_hook(note)
    run_sample()
    for parent in list(layers.modules()):
        for name, child in parent.named_children():
            if isinstance(child, nn.Linear) and child in peaks:
                setattr(parent, name, Int8Linear(child, peaks[child]))


def fuse_gelu(layers: Any) -> None:
    """For bf16, where the feed-forward blocks are built like BERT's."""
    if not (torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()):  # noqa: SLF001
        return
    for block in (getattr(layer, "intermediate", None) for layer in layers):
        if block and type(getattr(block, "intermediate_act_fn", None)) is GELUActivation:
            block.dense, block.intermediate_act_fn = LinearGelu(block.dense), nn.Identity()
