"""Trace a model's networks into ONNX graphs. No graph reads any padding."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, get_args

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from torch import Tensor

from bertoxic.detector import Detector
from bertoxic.export.sample import NoNetworkError, NotExportableError, check_same, sample_ids
from bertoxic.models.hardware import int8
from bertoxic.models.hardware.tracing import save_graph, traced
from bertoxic.models.network import Network
from bertoxic.models.neural import NeuralModel
from bertoxic.models.vote import Vote
from bertoxic.runtime.model import BOUNDS, IDS, LAYOUT_FILE, PROBABILITIES, OnnxModel
from bertoxic.text.predicting import Head
from bertoxic.text.tokenizer_files import read_tokenizer, write_tokenizer
from bertoxic.text.tokens import Tokenizer
from bertoxic.upgrades import stamped


def trace(detector: Detector, folder: Path) -> OnnxModel:
    """`detector` is on the CPU, in fp32. The graphs are checked against it."""
    if not isinstance(model := detector.model, NeuralModel | Vote):
        raise NoNetworkError
    voters = model.members if isinstance(model, Vote) else [model]
    members = [each for each in voters if isinstance(each, NeuralModel)]
    if len(members) < len(voters):
        raise NotExportableError("one of its members is a word model")
    folder.mkdir()
    tracer = _Tracer(folder, model.all_networks())
    try:
        layout = {
            "precision": "fp32",
            "size": model.size,
            "decoder": asdict(detector.decoder),
            "members": [tracer.member(member) for member in members],
        }
        if isinstance(model, Vote):
            layout["weights"] = list(model.weights.values())
            if model.cascade:
                layout["cascade"] = asdict(model.cascade)
        write_layout(folder, layout)
        served = OnnxModel(folder)
        check_same(model.predict_tokens, served.predict_tokens, form="ONNX")
    except (NotExportableError, OSError, MemoryError):
        raise
    except Exception as error:  # An encoder's own code runs here, and may raise anything.
        cause = str(error).strip().partition("\n")[0][:200].rstrip(".")
        raise NotExportableError(f"it does not convert to ONNX ({type(error).__name__}: {cause})") from None
    return served


def quantise(model: OnnxModel, folder: Path) -> OnnxModel:
    """A copy whose encoders multiply in int8. Embeddings and heads stay as they are."""
    shutil.copytree(model.folder, folder, ignore=shutil.ignore_patterns("encoder-*"))
    for member in model.layout["members"]:
        for network in member["networks"]:
            if not (target := folder / network["encoder"]).exists():
                ids = _sample(
                    read_tokenizer(folder / member["tokenizer"]), network["window"], network["takes_batches"]
                )
                int8.quantise(graph := onnx.load(model.folder / target.name), {IDS: ids})
                save_graph(graph, target)
    write_layout(folder, model.layout | {"precision": "int8"})
    return OnnxModel(folder)


def write_layout(folder: Path, layout: dict[str, Any]) -> None:
    (folder / LAYOUT_FILE).write_text(json.dumps(stamped("onnx", layout), indent=1), encoding="utf-8")


def _sample(tokenizer: Tokenizer, window: int, takes_batches: bool) -> NDArray:
    """A batch has two rows, as tracing takes a length of one for a constant."""
    ids = sample_ids(tokenizer, window)
    return np.stack([ids, ids]) if takes_batches else ids


class _Tracer:
    """Writes each shared encoder and each tokenizer once, however many members use it."""

    def __init__(self, folder: Path, networks: Sequence[Network]) -> None:
        self._folder, self._networks = folder, networks
        self._encoders: dict[object, tuple[str, dict[str, Tensor], bool]] = {}
        self._tokenizers: dict[bytes, str] = {}

    def member(self, model: NeuralModel) -> dict[str, Any]:
        networks = zip(model.all_networks(), get_args(Head), strict=False)  # The tagger comes first.
        return {
            "tokenizer": self._tokenizer(model.tokenizer),
            "abbreviations": model.splitter.abbreviations,
            "networks": [self._network(network, head, model.tokenizer) for network, head in networks],
        }

    def _tokenizer(self, tokenizer: Tokenizer) -> str:
        path = self._folder / f"tokenizer-{len(self._tokenizers) + 1}.json"
        write_tokenizer(tokenizer, path)
        name = self._tokenizers.setdefault(path.read_bytes(), path.name)
        if name != path.name:
            path.unlink()
        return name

    @torch.no_grad()
    def _network(self, network: Network, head: Head, tokenizer: Tokenizer) -> dict[str, Any]:
        if (key := network.shared_encoder or network) not in self._encoders:
            stage = network.encoder_stage(
                [each for each in self._networks if (each.shared_encoder or each) == key]
            )
            ids = torch.from_numpy(_sample(tokenizer, network.window, stage.takes_batches))
            free_axes = {IDS: [0, 1]} if stage.takes_batches else {}
            graph = traced(stage.weights, stage.function, {IDS: ids}, stage.names, free_axes)
            features = dict(zip(stage.names, stage.function(ids), strict=True))
            self._encoders[key] = self._save("encoder", graph), features, stage.takes_batches
        encoder, features, takes_batches = self._encoders[key]
        weights, logits, names, takes_bounds, _ = network.head_stage(head)
        inputs = {name: features[name] for name in names}
        if takes_bounds:
            rows = len(features[names[0]])
            inputs |= {name: torch.full((rows, 1), row) for name, row in zip(BOUNDS, (0, rows), strict=True)}
        graph = traced(
            weights,
            lambda *inputs: [logits(*inputs)[0].softmax(-1)[:, 1]],
            inputs,
            [PROBABILITIES],
        )
        return {
            "encoder": encoder,
            "head": self._save("head", graph),
            "window": network.window,
            "context": network.context,
            "takes_bounds": takes_bounds,
            "takes_batches": takes_batches,
        }

    def _save(self, kind: str, graph: onnx.ModelProto) -> str:
        name = f"{kind}-{len(list(self._folder.glob(f'{kind}-*.onnx'))) + 1}.onnx"
        save_graph(graph, self._folder / name)
        return name
