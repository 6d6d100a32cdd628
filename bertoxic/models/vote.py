"""Several models as one: a character is as toxic as they think on average."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from bertoxic.models.backbones.sharing import SharedPass, shared_size
from bertoxic.models.base import Model, Trainer, model_class
from bertoxic.models.hardware.devices import Device
from bertoxic.models.network import FeatureStore, Network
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
        unread = [each.shared_encoder for each in networks if each.shared_encoder and not each.cache]
        if len(set(unread)) == len(unread):
            return average([member.predict_tokens(texts) for member in self.members], texts)
        turns = turns_of(texts)
        return TokenPredictions.join(
            [self.with_cache(SharedPass(networks)).predict_tokens(each) for each in turns]
        )

    def with_cache(self, cache: FeatureStore | None) -> Self:
        return type(self)([member.with_cache(cache) for member in self.members])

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
        return super().size - shared_size(self.all_networks())


def member_name(number: int) -> str:
    return f"member-{number}"
