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
    keep_layers,
    layers_of,
    load_encoder,
    save_encoder,
)
from bertoxic.models.backbones.hub import CONFIG_FILE
from bertoxic.models.hardware.devices import Device, within_memory
from bertoxic.runtime.graphs import Graph, map_on_cores

# One sequence's features: layers x tokens x hidden size. They are bf16, which NumPy holds as its bits.
Features = NDArray[np.int16]
# Tests hold these against the plain model in int8.
INT8_FAMILIES = (*PACKED_FAMILIES, "modernbert", "mpnet")
SAMPLE_SHAPE = 4, 64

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
        # The copy shares the weights, which may take gigabytes.
        lower = deepcopy(self.module, {id(weights): weights for weights in self.module.parameters()})
        keep_layers(lower, max(1, depth))
        save_encoder(lower, folder)

    def size(self, depth: int) -> int:
        return sum(parameter.numel() for parameter in layers_of(self.module)[:depth].parameters())

    @torch.no_grad()
    def encode(self, sequences: Sequence[NDArray], layers: Sequence[int], device: Device) -> list[Features]:
        """Runs no layer over the highest of `layers`."""
        module = self._on(device)
        is_int8 = device.precision == "int8" and module.config.model_type in INT8_FAMILIES
        outputs_of = self._outputs_in_int8 if is_int8 else partial(layer_outputs, module)

        def run(group: list[int]) -> list[Features]:
            inputs, firsts = encoder_inputs(module, [sequences[index] for index in group], device)
            # Under fp16's autocast, a CPU refuses to stack bf16.
            with device.attention(), torch.autocast(device.place.type, enabled=False):
                stacked = torch.stack([output.bfloat16() for output in outputs_of(inputs, layers)])
            bits = stacked.view(torch.int16).cpu().numpy()
            return [
                bits[:, first : first + len(sequences[index])]
                for index, first in zip(group, firsts, strict=True)
            ]

        groups = packing.chunks(
            list(map(len, sequences)), tokens_to_predict_at_once(device), not can_pack(module.config)
        )
        # Unlike torch, a graph uses one core.
        passes = (
            zip(groups, map_on_cores(run, groups), strict=True) if is_int8 else within_memory(run, groups)
        )
        found = {index: own for group, each in passes for index, own in zip(group, each, strict=True)}
        return [found[index] for index in range(len(sequences))]

    def _outputs_in_int8(self, inputs: dict[str, Tensor], layers: Sequence[int]) -> list[Tensor]:
        with _tracing:
            if (depth := max(layers)) not in self._graphs:
                self._graphs[depth] = self._int8_graph(range(depth + 1))
        outputs = self._graphs[depth].run({name: each.numpy() for name, each in self._embed(inputs).items()})
        return [torch.from_numpy(outputs[name]) for name in layer_names(layers)]

    def _embed(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        """The graph does without the word embeddings, which can be most of the weights."""
        rest = dict(inputs)
        return {"inputs_embeds": self.module.get_input_embeddings()(rest.pop("input_ids")), **rest}

    def _int8_graph(self, layers: Sequence[int]) -> Graph:
        from bertoxic.models.hardware import int8, tracing

        # The large channels are the same for any text, so a fixed draw of tokens finds them.
        drawn = np.random.default_rng(0).integers(self.module.config.vocab_size, size=SAMPLE_SHAPE)
        ids = list(drawn[:, : longest_window(self.module, SAMPLE_SHAPE[1])])
        sample = self._embed(encoder_inputs(self.module, ids, Device(torch.device("cpu"), "fp32"))[0])
        graph = tracing.traced(
            self.module,
            lambda *values: layer_outputs(self.module, dict(zip(sample, values, strict=True)), layers),
            sample,
            layer_names(layers),
            {name: range(each.ndim) for name, each in sample.items()} | {"inputs_embeds": range(2)},
        )
        int8.quantise(graph, {name: each.numpy() for name, each in sample.items()})
        return Graph(graph.SerializeToString())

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
