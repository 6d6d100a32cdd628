"""An encoder that is never trained. Its layers' outputs are the features that heads read."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from contextvars import ContextVar
from copy import deepcopy
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any, Self
from weakref import WeakValueDictionary

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from bertoxic.models.backbones import packing
from bertoxic.models.backbones.encoder_inputs import encoder_inputs, longest_window, tokens_to_predict_at_once
from bertoxic.models.backbones.encoders import (
    PACKED_FAMILIES,
    can_pack,
    layers_of,
    load_encoder,
    save_encoder,
)
from bertoxic.models.backbones.hub import CONFIG_FILE
from bertoxic.models.hardware.devices import Device, within_memory
from bertoxic.runtime.graphs import Graph, int8_overflows, map_on_cores

# One sequence's features: layers x tokens x hidden size. They are bf16, which NumPy holds as its bits.
Features = NDArray[np.int16]
# Tests hold these against the plain model in int8.
INT8_FAMILIES = (*PACKED_FAMILIES, "modernbert", "mpnet")
INT8_SAMPLE_TOKENS = 64

# What this thread's pass is to collect, by layer.
_collecting: ContextVar[dict[int, Tensor | None]] = ContextVar("collecting")
_loaded: WeakValueDictionary[tuple[Path, bytes], "FrozenEncoder"] = WeakValueDictionary()
# torch traces one function at a time.
_tracing = Lock()


class FrozenEncoder:
    def __init__(self, module: Any, identity: str | None = None) -> None:
        self.module = module.requires_grad_(False).eval()
        self.identity = identity or _identify(module)
        """Stands for the whole encoder's weights, also when only its lower layers were saved."""
        self._running: dict[Device, Any] = {}
        self._graphs: dict[int, Graph] = {}
        layers = layers_of(module)
        self.depth = len(layers)
        layers[0].register_forward_pre_hook(_collect_input, with_kwargs=True)
        for number, layer in enumerate(layers, start=1):
            layer.register_forward_hook(partial(_collect_output, number))

    def __getstate__(self) -> dict[str, Any]:
        # ONNX Runtime's sessions can be neither pickled nor copied.
        return self.__dict__ | {"_running": {}, "_graphs": {}}

    @classmethod
    def load(cls, folder: Path) -> Self:
        """The networks of one detector get one copy between them. The folder's name is the identity."""
        # The folder may since have been replaced by one with more layers.
        key = folder, (folder / CONFIG_FILE).read_bytes()
        shared: Any = _loaded.get(key)
        if shared is None:
            shared = _loaded[key] = cls(load_encoder(folder), folder.name)
        return shared

    def save(self, folder: Path, depth: int) -> None:
        """Without the layers over `depth`."""
        save_encoder(self.module, folder, max(1, depth))

    def size(self, depth: int) -> int:
        return sum(parameter.numel() for parameter in layers_of(self.module)[:depth].parameters())

    @torch.no_grad()
    def encode(self, sequences: Sequence[NDArray], layers: Sequence[int], device: Device) -> list[Features]:
        """Runs no layer over the highest of `layers`."""
        if device.precision == "int8" and self.module.config.model_type in INT8_FAMILIES:
            return map_on_cores(partial(self._encode_in_int8, self._graph(max(layers)), layers), sequences)
        module = self._on(device)

        def run(group: list[int]) -> list[Features]:
            inputs, firsts = encoder_inputs(module, [sequences[index] for index in group], device)
            # Under fp16's autocast, a CPU refuses to stack bf16.
            with device.attention(), torch.autocast(device.place.type, enabled=False):
                stacked = torch.stack([output.bfloat16() for output in layer_outputs(module, inputs, layers)])
            bits = stacked.view(torch.int16).cpu().numpy()
            return [
                bits[:, first : first + len(sequences[index])]
                for index, first in zip(group, firsts, strict=True)
            ]

        groups = packing.chunks(
            list(map(len, sequences)), tokens_to_predict_at_once(device), not can_pack(module.config)
        )
        found = {
            index: own
            for group, each in within_memory(run, groups)
            for index, own in zip(group, each, strict=True)
        }
        return [found[index] for index in range(len(sequences))]

    def _encode_in_int8(self, graph: Graph, layers: Sequence[int], ids: NDArray) -> Features:
        outputs = graph.run({"embedded": self._embed(ids).numpy()})
        stacked = np.stack([outputs[name] for name in layer_names(layers)])
        return torch.from_numpy(stacked).bfloat16().view(torch.int16).numpy()

    def _embed(self, ids: NDArray) -> Tensor:
        return self.module.get_input_embeddings()(torch.from_numpy(ids))

    def _graph(self, depth: int) -> Graph:
        """The layers up to `depth` in int8, without the word embeddings, which can be most of the weights."""
        from bertoxic.models.hardware import int8, tracing

        with _tracing:
            if depth not in self._graphs:
                module, layers = self.module, range(depth + 1)
                # The large channels are the same for any text, so a fixed draw of tokens finds them.
                count = longest_window(module, INT8_SAMPLE_TOKENS)
                sample = self._embed(np.random.default_rng(0).integers(module.config.vocab_size, size=count))
                graph = tracing.traced(
                    module,
                    lambda embedded: layer_outputs(module, {"inputs_embeds": embedded[None]}, layers),
                    {"embedded": sample},
                    layer_names(layers),
                )
                int8.quantise(graph, {"embedded": sample.numpy()})
                exact = int8_overflows(int8.overflow_probe().SerializeToString())
                self._graphs[depth] = Graph(graph.SerializeToString(), exact_int8=exact)
            return self._graphs[depth]

    def _on(self, device: Device) -> Any:
        """Weights that never change are cast once, not in every pass as autocast would."""
        if device not in self._running:
            is_as_saved = device.place.type == "cpu" and device.dtype == torch.float32
            self._running[device] = self.module if is_as_saved else _cast(self.module, device)
        return self._running[device]


def layer_outputs(module: Any, inputs: dict[str, Tensor], layers: Sequence[int]) -> list[Tensor]:
    """One pass of a frozen encoder's module, up to the highest of `layers`. An output has a row a token."""
    outputs: dict[int, Any] = dict.fromkeys(layers)
    token = _collecting.set(outputs)
    try:
        with suppress(_DeepEnoughError), torch.autocast(module.device.type, enabled=False):
            module(**inputs)
    finally:
        _collecting.reset(token)
    return [outputs[layer].flatten(0, -2) for layer in layers]


def layer_names(layers: Sequence[int]) -> list[str]:
    return [f"layer_{layer}" for layer in layers]


class _DeepEnoughError(Exception):
    """Ends a pass early."""


def _collect_input(layer: nn.Module, arguments: tuple, options: dict[str, Any]) -> None:
    _collect_output(0, layer, (), arguments[0] if arguments else options["hidden_states"])


def _collect_output(number: int, layer: nn.Module, arguments: tuple, output: Any) -> None:
    outputs = _collecting.get()
    if number in outputs:
        outputs[number] = output[0] if isinstance(output, tuple) else output
    if number == max(outputs):
        raise _DeepEnoughError


def _cast(module: Any, device: Device) -> Any:
    copy = deepcopy(module).to(device.place)
    # Not the buffers, which may hold the angles of rotary positions.
    for parameter in copy.parameters():
        parameter.data = parameter.data.to(device.dtype)
    return copy


def _identify(module: Any) -> str:
    """From the weights themselves, so that a new revision under an old name gets its own features."""
    settings = module.config.to_diff_dict()
    settings.pop("transformers_version", None)
    digest = hashlib.sha256(repr(sorted(settings.items())).encode())
    # A pooler that the checkpoint lacks has new random weights on every load.
    for name, parameter in module.named_parameters():
        if "pooler" not in name:
            digest.update(parameter.detach().contiguous().numpy().data)
    return digest.hexdigest()[:16]
