"""Any neural variant as ONNX graphs: a list of members, each a tagger and perhaps a sentence classifier."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bertoxic.runtime.graphs import Graph, int8_overflows, map_on_cores
from bertoxic.text.decoding import TokenPredictions
from bertoxic.text.predicting import Head, average, fuse_late, predict_tokens, turns_of
from bertoxic.text.sentences import SentenceSplitter
from bertoxic.text.tokens import Tokenizer, Tokens
from bertoxic.text.windows import Window, answers_by_post
from bertoxic.upgrades import format_of, stamped, upgraded

ONNX_FORMAT = format_of("onnx")
LAYOUT_FILE, PROBE_FILE = "model.json", "overflow-probe.onnx"
IDS, PROBABILITIES = "ids", "probabilities"

# What the encoders have put out so far, by encoder and window.
Features = dict[tuple[Graph, bytes], dict[str, NDArray]]


@dataclass(frozen=True)
class OnnxNetwork:
    encoder: Graph
    head: Graph
    window: int
    context: str
    shared: Features | None = field(repr=False)
    """None if no other member reads its encoder."""

    def probabilities(
        self, head: Head, posts: Sequence[Tokens], tokenizer: Tokenizer
    ) -> list[NDArray[np.float32]]:
        answer = partial(map_on_cores, partial(self._answer, head))
        return answers_by_post(posts, tokenizer, self.window, answer)

    def _answer(self, head: Head, window: Window) -> NDArray:
        # One window a call. int8 takes its scales from all that a call holds, so a batch would mix posts.
        known = {} if self.shared is None else self.shared
        key = self.encoder, window.ids.tobytes()
        if key not in known:
            known[key] = self.encoder.run({IDS: window.ids.astype(np.int64)})
        probabilities = self.head.run(known[key])[PROBABILITIES]
        return probabilities[window.own] if head == "tokens" else probabilities[:1]


class OnnxModel:
    """Several threads may call it at once."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.layout = folder, read_layout(folder)
        self.precision: str = self.layout["precision"]
        self.size: int = self.layout["size"]
        self._members = self.layout["members"]
        exact = (folder / PROBE_FILE).is_file() and int8_overflows(folder / PROBE_FILE)
        graph, tokenizer = cache(partial(Graph, exact_int8=exact)), cache(Tokenizer.load)
        self._tokenizers = [tokenizer(folder / member["tokenizer"]) for member in self._members]
        self._splitters = [_splitter(member) for member in self._members]
        networks = [network for member in self._members for network in member["networks"]]
        self._graphs = {
            name: graph(folder / name) for each in networks for name in (each["encoder"], each["head"])
        }
        encoders = [network["encoder"] for network in networks]
        self._shared = {name for name in encoders if encoders.count(name) > 1}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.folder,)

    def predict_tokens(self, texts: Sequence[str]) -> TokenPredictions:
        if len(self._members) == 1:
            return self._predict(0, texts, None)
        pieces = []
        for turn in turns_of(texts):
            features: Features = {}
            votes = [self._predict(number, turn, features) for number in range(len(self._members))]
            pieces.append(average(votes, turn))
        return TokenPredictions.join(pieces)

    def _predict(self, number: int, texts: Sequence[str], features: Features | None) -> TokenPredictions:
        tagger, *classifier = (
            OnnxNetwork(
                self._graphs[network["encoder"]],
                self._graphs[network["head"]],
                network["window"],
                network["context"],
                features if network["encoder"] in self._shared else None,
            )
            for network in self._members[number]["networks"]
        )
        if splitter := self._splitters[number]:
            return fuse_late(tagger, classifier[0], self._tokenizers[number], splitter, texts)
        return predict_tokens(tagger, self._tokenizers[number], texts)


def read_layout(folder: Path) -> dict[str, Any]:
    return stamped("onnx", upgraded("onnx", json.loads((folder / LAYOUT_FILE).read_bytes()), folder))


def _splitter(member: dict[str, Any]) -> SentenceSplitter | None:
    return SentenceSplitter(member["abbreviations"]) if len(member["networks"]) > 1 else None
