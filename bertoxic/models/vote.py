"""Several models as one: a character is as toxic as they think on average."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Self

import numpy as np

from bertoxic.core.recipe import Recipe, members_of
from bertoxic.models.base import Model, Trainer, model_class
from bertoxic.models.devices import Device
from bertoxic.models.frozen import by_encoder
from bertoxic.models.frozen_encoder import active_store, features_from
from bertoxic.models.network import Network
from bertoxic.models.shared_pass import SharedPass
from bertoxic.text.decoding import TokenPredictions, origins_of

# Members that share a frozen encoder take turns on this much text, whose features are held meanwhile.
CHARACTERS_AT_ONCE = 60_000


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
        for _, numbers in groupby(range(len(texts)), (origins_of(texts) // CHARACTERS_AT_ONCE).item):
            with features_from(SharedPass(networks)):
                pieces.append(self.predict_tokens([texts[number] for number in numbers]))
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


def average(members: Sequence[TokenPredictions], texts: Sequence[str]) -> TokenPredictions:
    """Members may split a text differently. Each token of the first gets its characters' highest mean."""
    mean = sum(predictions.character_probabilities(texts) for predictions in members) / len(members)
    return replace(members[0], probabilities=members[0].token_maxima(np.asarray(mean), texts))


def member_name(number: int) -> str:
    return f"member-{number}"
