"""What the methods share: a tokenizer, and some separately trained networks on one backbone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from bertoxic.models.base import Model, Trainer, network_class
from bertoxic.models.hardware.devices import Device
from bertoxic.models.methods.losses import cross_entropy
from bertoxic.models.network import FeatureStore, Network
from bertoxic.recipe.schema import Recipe
from bertoxic.text.decoding import TokenPredictions
from bertoxic.text.predicting import predict_tokens
from bertoxic.text.sentences import SentenceSplitter
from bertoxic.text.tokenizer_files import read_tokenizer, write_tokenizer
from bertoxic.text.tokens import Tokenizer

TOKENIZER_FILE = "tokenizer.json"
ABBREVIATIONS_FILE = "abbreviations.txt"


@dataclass
class Method(Model):
    loss = staticmethod(cross_entropy)

    networks: Mapping[str, Network]
    tokenizer: Tokenizer
    splitter: SentenceSplitter

    @classmethod
    def train(cls, recipe: Recipe, trainer: Trainer) -> Self:
        networks = {part.name: trainer.train_network(part) for part in cls.parts}
        return cls(networks, trainer.tokenizer, trainer.splitter)

    def predict_tokens(self, texts: Sequence[str]) -> TokenPredictions:
        """By default, the token head of the first part."""
        return predict_tokens(self.networks[self.parts[0].name], self.tokenizer, texts)

    def save(self, folder: Path) -> None:
        write_tokenizer(self.tokenizer, folder / TOKENIZER_FILE)
        (folder / ABBREVIATIONS_FILE).write_text("\n".join(self.splitter.abbreviations), encoding="utf-8")
        for name, network in self.networks.items():
            network.save(folder / name)

    @classmethod
    def load(cls, folder: Path, recipe: Recipe, device: Device) -> Self:
        load = network_class(recipe).load
        networks = {part.name: load(folder / part.name, recipe, part.heads, device) for part in cls.parts}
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
