"""An encoder's forward and backward pass as CUDA graphs, with one pair for each shape of grid.

The two passes are hundreds of small kernels, which a host cannot launch as fast as a GPU runs them. The
heads, the loss and the optimizer are few kernels, and stay eager. So a user's loss need not suit a capture.
"""

import logging
import warnings
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from bertoxic.core.internals import copy_all
from bertoxic.models.backbones import packing
from bertoxic.models.backbones.encoder_inputs import packed_inputs
from bertoxic.models.hardware.devices import Device

Replay = Callable[[], None]
# From sequences to a grid of hidden states, and where each sequence begins in it. With None, run eagerly.
Encode = Callable[[Sequence[NDArray]], tuple[Tensor, list[int]] | None]


class GraphedEncoder:
    """The graphs run a working copy of the encoder, in the device's precision.

    Each step copies the trained weights in and their gradients out. So the graphs hold nothing of one trial,
    and serve the next one too.
    """

    def __init__(self, encoder: Any, device: Device) -> None:
        self._device, self.has_failed = device, False
        self._copy = deepcopy(encoder).to(device.dtype).train()
        self._weights = _trained(self._copy)
        self._gradients = [torch.empty_like(each) for each in _trained(encoder)]
        self._passes: dict[tuple[int, int], tuple[_Pass, Sequence[Replay]]] = {}
        self._record = _Recorder().record if self._device.is_gpu else _warmed_up

    @staticmethod
    def key(encoder: Any, device: Device) -> Hashable:
        """Equal for encoders that the same graphs can train."""
        dropouts = tuple(module.p for module in encoder.modules() if isinstance(module, nn.Dropout))
        trained = tuple(each.requires_grad for each in encoder.parameters())
        return encoder.config.to_json_string(), dropouts, trained, device

    def for_encoder(self, encoder: Any) -> Encode:
        self._copy.load_state_dict(encoder.state_dict())
        without_casts = torch.autocast(self._device.place.type, enabled=False)
        return without_casts(partial(self._encode, _trained(encoder)))

    def _encode(self, weights: list[Tensor], sequences: Sequence[NDArray]) -> tuple[Tensor, list[int]] | None:
        # A replay replaces the gradients, so a further pass of the same batch must add to them eagerly.
        if self.has_failed or not weights or weights[0].grad is not None:
            return None
        layout = packing.pack_coarsely(list(map(len, sequences)))
        grids = self._device.put(packing.fill(layout, sequences, self._copy.config.pad_token_id or 0))
        if (shape := (layout.rows, layout.width)) not in self._passes:
            own = _Pass(self._copy, self._weights, self._gradients, grids)
            try:
                with torch.random.fork_rng([grids.device] if grids.is_cuda else []):
                    self._passes[shape] = own, self._record(own.forward, own.backward)
            except RuntimeError as error:
                cause = str(error).strip().partition("\n")[0]
                logging.getLogger(__name__).warning("Training goes on without CUDA graphs: %s", cause)
                self._passes, self.has_failed = {}, True
                return None
        buffers, (forward, backward) = self._passes[shape]

        def on_gradient(gradient: Tensor) -> None:
            buffers.upstream.copy_(gradient)
            backward()
            for weight, own in zip(weights, self._gradients, strict=True):
                weight.grad = own

        copy_all(self._weights, weights)
        buffers.grids.copy_(grids)
        forward()
        hidden = buffers.hidden.detach().requires_grad_()
        hidden.register_hook(on_gradient)
        return hidden, layout.firsts


class _Pass:
    """Whatever changes between steps lies in tensors that stay where they are."""

    hidden: Tensor

    def __init__(self, encoder: Any, weights: list[Tensor], gradients: list[Tensor], grids: Tensor) -> None:
        self._encoder, self._weights, self._gradients, self.grids = encoder, weights, gradients, grids.clone()
        self.upstream = weights[0].new_zeros((*grids.shape[1:], encoder.config.hidden_size))

    def forward(self) -> None:
        inputs = packed_inputs(self._encoder, self.grids, self.upstream.dtype)
        self.hidden = self._encoder(**inputs).last_hidden_state

    def backward(self) -> None:
        copy_all(self._gradients, torch.autograd.grad(self.hidden, self._weights, self.upstream))


class _Recorder:
    """Its graphs share their memory, as one step's are replayed before the next step's."""

    def __init__(self) -> None:
        self._stream, self._pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()

    def record(self, *functions: Replay) -> tuple[Replay, ...]:
        """A replay draws its dropout from the generator's seed of the moment."""
        graphs = [torch.cuda.CUDAGraph() for _ in functions]
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):
            _warmed_up(*functions)
            torch.cuda.synchronize()
            torch.cuda.empty_cache()
            for graph, function in zip(graphs, functions, strict=True):
                with self._capturing(graph):
                    function()
        return tuple(graph.replay for graph in graphs)

    @contextmanager
    def _capturing(self, graph: torch.cuda.CUDAGraph) -> Iterator[None]:
        generator = torch.cuda.default_generators[self._stream.device_index]
        mode, state = torch.cuda.get_sync_debug_mode(), generator.clone_state()
        graph.capture_begin(self._pool, capture_error_mode="thread_local")
        try:
            # Waiting for the GPU would spoil the capture. With this, torch raises before it waits.
            with warnings.catch_warnings(action="ignore"):
                torch.cuda.set_sync_debug_mode("error")
            yield
        finally:
            torch.cuda.set_sync_debug_mode(mode)
            try:
                graph.capture_end()
            except RuntimeError:
                generator.graphsafe_set_state(state)  # A spoiled capture leaves it unable to draw.
                raise


def _warmed_up(*functions: Replay) -> tuple[Replay, ...]:
    """Libraries set themselves up on their first call. A CPU replays nothing, and calls these again."""
    for function in functions:
        function()
    return functions


def _trained(encoder: nn.Module) -> list[Tensor]:
    return [each for each in encoder.parameters() if each.requires_grad]
