"""Trace a model's networks into ONNX graphs, in fp32. Each graph reads one window, without padding."""

import json
import warnings
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from bertoxic.detector import Detector
from bertoxic.export.sample import BaselineError, NotExportableError, check_same, sample_ids
from bertoxic.models.backbones.fine_tuned import FineTunedNetwork
from bertoxic.models.backbones.frozen import FrozenNetwork, by_encoder, deepest
from bertoxic.models.backbones.frozen_encoder import layer_outputs
from bertoxic.models.base import Model
from bertoxic.models.methods.late_fusion import LateFusion
from bertoxic.models.methods.transformer import Transformer
from bertoxic.models.network import Network
from bertoxic.models.vote import Vote
from bertoxic.runtime.model import IDS, LAYOUT_FILE, ONNX_FORMAT, PROBABILITIES, OnnxModel
from bertoxic.text.predicting import Head
from bertoxic.text.tokens import Tokenizer

OPSET = 20


def trace(detector: Detector, folder: Path) -> OnnxModel:
    """`detector` is on the CPU, in fp32. The graphs are checked against it."""
    model = detector.model
    members = [_members_networks(each) for each in (model.members if isinstance(model, Vote) else [model])]
    folder.mkdir()
    tracer = _Tracer(folder, [network for _, networks in members for network, _ in networks])
    try:
        layout = {
            "format": ONNX_FORMAT,
            "precision": "fp32",
            "size": model.size,
            "decoder": asdict(detector.decoder),
            "members": [tracer.member(*member) for member in members],
        }
        write_layout(folder, layout)
        traced = OnnxModel(folder)
        check_same(model.predict_tokens, traced.predict_tokens, form="ONNX")
    except (NotExportableError, OSError, MemoryError):
        raise
    except Exception as error:  # An encoder's own code runs here, and may raise anything.
        cause = str(error).strip().partition("\n")[0][:200].rstrip(".")
        raise NotExportableError(f"it does not convert to ONNX ({type(error).__name__}: {cause})") from None
    return traced


def write_layout(folder: Path, layout: dict[str, Any]) -> None:
    (folder / LAYOUT_FILE).write_text(json.dumps(layout, indent=1), encoding="utf-8")


def save_graph(graph: onnx.ModelProto, path: Path) -> None:
    """The weights go beside it. ONNX Runtime maps that file, and reads only the embeddings that it meets."""
    weights = path.with_suffix(".weights")
    weights.touch()  # ONNX would make it readable by its owner alone.
    onnx.external_data_helper.convert_model_to_external_data(graph, location=weights.name)
    onnx.save(graph, path)


def _members_networks(model: Model) -> tuple[Transformer, list[tuple[Network, Head]]]:
    if not isinstance(model, Transformer):
        raise BaselineError
    networks = [model.networks[part.name] for part in model.parts]
    if type(model).predict_tokens is Transformer.predict_tokens:
        return model, [(networks[0], "tokens")]
    if type(model).predict_tokens is LateFusion.predict_tokens:
        return model, [(networks[0], "tokens"), (networks[1], "sentences")]
    raise NotExportableError("its variant predicts with code of its own")


class _Tracer:
    """Writes each frozen encoder and each tokenizer once, however many members use it."""

    def __init__(self, folder: Path, networks: Sequence[Network]) -> None:
        self._folder, self._readers = folder, by_encoder(networks)
        self._encoders: dict[str, tuple[str, dict[str, Tensor]]] = {}
        self._tokenizers: dict[bytes, str] = {}

    def member(self, model: Transformer, networks: Sequence[tuple[Network, Head]]) -> dict[str, Any]:
        return {
            "tokenizer": self._tokenizer(model.tokenizer),
            "abbreviations": model.splitter.abbreviations,
            "networks": [self._network(network, head, model.tokenizer) for network, head in networks],
        }

    def _tokenizer(self, tokenizer: Tokenizer) -> str:
        path = self._folder / f"tokenizer-{len(self._tokenizers) + 1}.json"
        tokenizer.save(path)
        name = self._tokenizers.setdefault(path.read_bytes(), path.name)
        if name != path.name:
            path.unlink()
        return name

    def _network(self, network: Network, head: Head, tokenizer: Tokenizer) -> dict[str, Any]:
        ids = {IDS: torch.from_numpy(sample_ids(tokenizer, network.window))}
        if isinstance(network, FrozenNetwork):
            encoder, outputs = self._frozen_encoder(network, ids)
            features = {name: outputs[name] for name in _names(network.layers)}
        else:
            assert isinstance(network, FineTunedNetwork)
            module = network.encoder
            encoder, features = self._graph(
                "encoder",
                module,
                lambda ids: [module(input_ids=ids[None]).last_hidden_state[0]],
                ids,
                ["last"],
            )

        def probabilities(*features: Tensor) -> list[Tensor]:
            hidden = features[0]
            if isinstance(network, FrozenNetwork):
                # The head has learned from features that were rounded so.
                hidden = network.hidden(torch.stack(features).bfloat16())
                hidden = hidden if head == "tokens" else hidden.amax(0, keepdim=True)
            return [network.heads[head](hidden).softmax(-1)[:, 1]]

        name, _ = self._graph("head", network, probabilities, features, [PROBABILITIES])
        return {"encoder": encoder, "head": name, "window": network.window}

    def _frozen_encoder(
        self, network: FrozenNetwork, ids: dict[str, Tensor]
    ) -> tuple[str, dict[str, Tensor]]:
        identity = network.encoder.identity
        if identity not in self._encoders:
            module = deepest(self._readers[identity]).encoder.module
            layers = sorted({layer for reader in self._readers[identity] for layer in reader.layers})
            self._encoders[identity] = self._graph(
                "encoder",
                module,
                lambda ids: layer_outputs(module, {"input_ids": ids[None]}, layers),
                ids,
                _names(layers),
            )
        return self._encoders[identity]

    @torch.no_grad()
    def _graph(
        self,
        kind: str,
        weights: nn.Module,
        function: Callable[..., list[Tensor]],
        inputs: dict[str, Tensor],
        outputs: list[str],
    ) -> tuple[str, dict[str, Tensor]]:
        """The name of the new file, and the function's outputs on those inputs."""
        path = self._folder / f"{kind}-{len(list(self._folder.glob(f'{kind}-*.onnx'))) + 1}.onnx"
        module = _Function(weights, function).eval()
        with TemporaryDirectory(dir=self._folder) as scratch, warnings.catch_warnings(action="ignore"):
            # The tracing exporter is deprecated, but its successor takes seconds even for a tiny network.
            torch.onnx.export(
                module,
                tuple(inputs.values()),
                f"{scratch}/graph.onnx",
                dynamo=False,
                input_names=list(inputs),
                output_names=outputs,
                dynamic_axes={name: {0: "tokens"} for name in inputs}
                | {name: {0: "answers" if kind == "head" else "tokens"} for name in outputs},
                opset_version=OPSET,
            )
            save_graph(onnx.load(f"{scratch}/graph.onnx"), path)
        return path.name, dict(zip(outputs, module(*inputs.values()), strict=True))


class _Function(nn.Module):
    """The exporter takes a module, whose parameters become the graph's weights."""

    def __init__(self, weights: nn.Module, function: Callable[..., list[Tensor]]) -> None:
        super().__init__()
        self.weights, self._function = weights, function

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self._function(*inputs))


def _names(layers: Sequence[int]) -> list[str]:
    return [f"layer_{layer}" for layer in layers]
