"""A tokenizer with a tagger, and in late fusion with a sentence classifier on the same backbone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from bertoxic.models.base import Model, network_class, parts_of
from bertoxic.models.hardware.devices import Device
from bertoxic.models.network import FeatureStore, Network
from bertoxic.recipe.schema import Recipe
from bertoxic.text.decoding import TokenPredictions
from bertoxic.text.predicting import fuse_late, predict_tokens
from bertoxic.text.sentences import SentenceSplitter
from bertoxic.text.tokenizer_files import read_tokenizer, write_tokenizer
from bertoxic.text.tokens import Tokenizer

TOKENIZER_FILE = "tokenizer.json"
ABBREVIATIONS_FILE = "abbreviations.txt"


@dataclass
class NeuralModel(Model):
    networks: Mapping[str, Network]
    """By the names of its parts, in their order."""
    tokenizer: Tokenizer
    splitter: SentenceSplitter

    def predict_tokens(self, texts: Sequence[str]) -> TokenPredictions:
        tagger, *classifier = self.networks.values()
        if classifier:
            return fuse_late(tagger, classifier[0], self.tokenizer, self.splitter, texts)
        return predict_tokens(tagger, self.tokenizer, texts)

    def save(self, folder: Path) -> None:
        write_tokenizer(self.tokenizer, folder / TOKENIZER_FILE)
        (folder / ABBREVIATIONS_FILE).write_text("\n".join(self.splitter.abbreviations), encoding="utf-8")
        for name, network in self.networks.items():
            network.save(folder / name)

    @classmethod
    def load(cls, folder: Path, recipe: Recipe, device: Device) -> Self:
        load, parts = network_class(recipe).load, parts_of(recipe)
        networks = {part.name: load(folder / part.name, recipe, part.heads, device) for part in parts}
        for network in networks.values():
            network.context = recipe.model.context
        return cls(
            networks,
            read_tokenizer(folder / TOKENIZER_FILE),
            SentenceSplitter((folder / ABBREVIATIONS_FILE).read_text(encoding="utf-8").split()),
        )

    def all_networks(self) -> list[Network]:
        return list(self.networks.values())

    def with_cache(self, cache: FeatureStore | None) -> Self:
        return replace(self, networks={name: each.with_cache(cache) for name, each in self.networks.items()})
