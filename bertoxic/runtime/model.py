"""Any neural variant as ONNX graphs: a list of members, each a tagger and perhaps a sentence classifier."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain, groupby, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bertoxic.runtime.graphs import Graph, int8_overflows, map_on_cores
from bertoxic.text.decoding import TokenPredictions
from bertoxic.text.predicting import Head, fuse_late, predict_tokens
from bertoxic.text.sentences import SentenceSplitter
from bertoxic.text.tokenizer_files import read_tokenizer
from bertoxic.text.voting import Cascade, Weights, average, turns_of
from bertoxic.text.windows import Windows
from bertoxic.text.words import distinct
from bertoxic.upgrades import stamped, upgraded

LAYOUT_FILE, PROBE_FILE = "model.json", "overflow-probe.onnx"
IDS, BOUNDS, PROBABILITIES = "ids", ("starts", "ends"), "probabilities"
# What a call holds should fit the cache of a core.
TOKENS_AT_ONCE, WORDS_AT_ONCE = 1024, 128
# An encoder's weights are read once for each call, which takes longer than a sentence's products do.
BATCH_TOKENS = 256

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
    takes_bounds: bool = False
    """Its head reads many windows in one call."""
    takes_batches: bool = False
    """Its encoder reads several windows of one length in one call, and answers each as it would alone."""

    def probabilities(self, head: Head, windows: Windows) -> NDArray[np.float32]:
        if self.takes_bounds:
            cuts = np.unique(windows.edges.searchsorted(np.arange(0, len(windows.ids), TOKENS_AT_ONCE)))
            lots = [windows.edges[first : last + 1] for first, last in pairwise([*cuts, len(windows.edges)])]
            ids, words = distinct(windows.ids)
            pieces = map_on_cores(self._encode, np.array_split(ids, -(-len(ids) // WORDS_AT_ONCE)))
            features = {name: np.concatenate([each[name] for each in pieces]) for name in pieces[0]}
            answers = map_on_cores(
                partial(self._many, features, words), [lot for lot in lots if len(lot) > 1]
            )
        else:
            sequences = windows.each(windows.ids)
            batches = list(_of_one_length(sequences, BATCH_TOKENS if self.takes_batches else 0))
            found = map_on_cores(lambda batch: self._batch([sequences[index] for index in batch]), batches)
            by_index = dict(zip(chain(*batches), chain(*found), strict=True))
            answers = [by_index[index] for index in range(len(sequences))]
        return (
            np.concatenate(answers)[windows.is_own]
            if head == "tokens"
            else np.array([own[0] for own in answers])
        )

    def _batch(self, sequences: list[NDArray]) -> list[NDArray]:
        known = {} if self.shared is None else self.shared
        keys = [(self.encoder, ids.tobytes()) for ids in sequences]
        if new := {key: ids for key, ids in zip(keys, sequences, strict=True) if key not in known}:
            features = self._encode(np.stack(list(new.values())) if self.takes_batches else sequences[0])
            size = len(sequences[0])
            for number, key in enumerate(new):
                known[key] = {name: rows[number * size :][:size] for name, rows in features.items()}
        return [self.head.run(known[key])[PROBABILITIES] for key in keys]

    def _many(self, features: dict[str, NDArray], words: NDArray, edges: NDArray) -> NDArray:
        own = {name: rows.take(words[edges[0] : edges[-1]], axis=0) for name, rows in features.items()}
        bounds = ((side - edges[0]).repeat(np.diff(edges))[:, None] for side in (edges[:-1], edges[1:]))
        return self.head.run(own | dict(zip(BOUNDS, bounds, strict=True)))[PROBABILITIES]

    def _encode(self, ids: NDArray) -> dict[str, NDArray]:
        return self.encoder.run({IDS: ids.astype(np.int64)})


class OnnxModel:
    """Several threads may call it at once."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.layout = folder, read_layout(folder)
        self.precision: str = self.layout["precision"]
        self.size: int = self.layout["size"]
        self._members = self.layout["members"]
        self._weights = dict(enumerate(self.layout.get("weights", [1] * len(self._members))))
        self._cascade = Cascade(**self.layout["cascade"]) if "cascade" in self.layout else None
        exact = (folder / PROBE_FILE).is_file() and int8_overflows(folder / PROBE_FILE)
        graph, tokenizer = cache(partial(Graph, exact_int8=exact)), cache(read_tokenizer)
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
        if self._cascade:
            return self._cascade.predict(self._weights, self._mean, texts)
        return self._mean(self._weights, texts)

    def _mean(self, weights: Weights, texts: Sequence[str]) -> TokenPredictions:
        encoders = {network["encoder"] for number in weights for network in self._members[number]["networks"]}
        pieces = []
        for turn in turns_of(texts) if encoders & self._shared else [texts]:
            features: Features = {}
            predictions = {number: self._predict(number, turn, features) for number in weights}
            pieces.append(average(predictions, weights, turn))
        return TokenPredictions.join(pieces)

    def _predict(self, number: int, texts: Sequence[str], features: Features | None) -> TokenPredictions:
        tagger, *classifier = (
            OnnxNetwork(
                self._graphs[network["encoder"]],
                self._graphs[network["head"]],
                network["window"],
                network["context"],
                features if network["encoder"] in self._shared else None,
                network["takes_bounds"],
                network["takes_batches"],
            )
            for network in self._members[number]["networks"]
        )
        if splitter := self._splitters[number]:
            return fuse_late(tagger, classifier[0], self._tokenizers[number], splitter, texts)
        return predict_tokens(tagger, self._tokenizers[number], texts)


def _of_one_length(sequences: Sequence[NDArray], most_tokens: int) -> Iterator[list[int]]:
    """Their indices in batches, the longest first, so that no core is left with a long one at the end."""
    lengths = list(map(len, sequences))
    order = sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True)
    for length, alike in groupby(order, lengths.__getitem__):
        indices, size = list(alike), max(1, most_tokens // length)
        yield from (indices[first : first + size] for first in range(0, len(indices), size))


def read_layout(folder: Path) -> dict[str, Any]:
    return stamped("onnx", upgraded("onnx", json.loads((folder / LAYOUT_FILE).read_bytes()), folder))


def _splitter(member: dict[str, Any]) -> SentenceSplitter | None:
    return SentenceSplitter(member["abbreviations"]) if len(member["networks"]) > 1 else None
