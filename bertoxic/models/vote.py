"""Several models as one: a character is as toxic as they think on average."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from bertoxic.models.backbones.frozen import by_encoder
from bertoxic.models.backbones.frozen_encoder import active_store, features_from
from bertoxic.models.backbones.shared_pass import SharedPass
from bertoxic.models.base import Model, Trainer, model_class
from bertoxic.models.hardware.devices import Device
from bertoxic.models.network import Network
from bertoxic.recipe.schema import Recipe, members_of
from bertoxic.text.decoding import TokenPredictions
from bertoxic.text.predicting import average, turns_of


@dataclass
class Vote(Model):
    members: Sequence[Model]

    @classmethod
    def train(cls, recipe: Recipe, trainer: Trainer) -> Self:
        numbered = enumerate(members_of(recipe), start=1)
        return cls([trainer.train_member(member_name(number), member) for number, member in numbered])

    def predict_tokens(self, texts: Sequence[str]) -> TokenPredictions:
        networks = self.all_networks()
        if active_store.get() or all(len(readers) == 1 for readers in by_encoder(networks).values()):
            return average([member.predict_tokens(texts) for member in self.members], texts)
        pieces = []
        for turn in turns_of(texts):
            with features_from(SharedPass(networks)):
                pieces.append(self.predict_tokens(turn))
        return TokenPredictions.join(pieces)

    def save(self, folder: Path) -> None:
        for number, member in enumerate(self.members, start=1):
            (folder / member_name(number)).mkdir()
            member.save(folder / member_name(number))

    @classmethod
    def load(cls, folder: Path, recipe: Recipe, device: Device) -> Self:
        return cls(
            [
                model_class(member).load(folder / member_name(number), member, device)
                for number, member in enumerate(members_of(recipe), start=1)
            ]
        )

    def all_networks(self) -> list[Network]:
        return [network for member in self.members for network in member.all_networks()]

    @property
    def size(self) -> int:
        """A frozen encoder counts once for each kind of text that it reads: posts, and their sentences."""
        runs: dict[tuple[str, bool], list[int]] = {}
        for identity, readers in by_encoder(self.all_networks()).items():
            for network in readers:
                passes = runs.setdefault((identity, "tokens" in network.heads), [])
                passes.append(network.encoder.size(network.layers[-1]))
        return super().size - sum(sum(passes) - max(passes) for passes in runs.values())


def member_name(number: int) -> str:
    return f"member-{number}"
