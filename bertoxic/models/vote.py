"""Several models as one: a character's probability is the weighted mean of theirs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from bertoxic.models.backbones.sharing import SharedPass, shared_size
from bertoxic.models.base import Model, model_class
from bertoxic.models.hardware.devices import Device
from bertoxic.models.network import FeatureStore, Network
from bertoxic.recipe.schema import Recipe, members_of
from bertoxic.recipe.variants import variant
from bertoxic.text.decoding import TokenPredictions
from bertoxic.text.voting import Cascade, Weights, average, turns_of


@dataclass
class Vote(Model):
    members: Sequence[Model]
    weights: Weights
    cascade: Cascade | None = None

    def predict_tokens(self, texts: Sequence[str]) -> TokenPredictions:
        if self.cascade:
            return self.cascade.predict(self.weights, self.mean_of, texts)
        return self.mean_of(self.weights, texts)

    def mean_of(self, weights: Weights, texts: Sequence[str]) -> TokenPredictions:
        networks = [network for number in weights for network in self.members[number].all_networks()]
        unread = [each.shared_encoder for each in networks if each.shared_encoder and not each.cache]
        if len(set(unread)) == len(unread):
            predictions = {number: self.members[number].predict_tokens(texts) for number in weights}
            return average(predictions, weights, texts)
        return TokenPredictions.join(
            [self.with_cache(SharedPass(networks)).mean_of(weights, turn) for turn in turns_of(texts)]
        )

    def with_cache(self, cache: FeatureStore | None) -> Self:
        return replace(self, members=[member.with_cache(cache) for member in self.members])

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
            ],
            weights_of(recipe),
            cascade_of(recipe),
        )

    def all_networks(self) -> list[Network]:
        return [network for member in self.members for network in member.all_networks()]

    @property
    def size(self) -> int:
        return super().size - shared_size(self.all_networks())


def weights_of(recipe: Recipe) -> Weights:
    return dict(enumerate(recipe.model.weights or [1] * len(members_of(recipe))))


def cascade_of(recipe: Recipe) -> Cascade | None:
    """None unless it has a cut, and members both with and without an encoder."""
    members = members_of(recipe)
    is_cheap = [not variant(member.model.kind).has_encoder for member in members]
    if recipe.model.cascade is None or len(set(is_cheap)) < 2:
        return None
    contexts = {member.model.context for member, own in zip(members, is_cheap, strict=True) if not own}
    return Cascade(recipe.model.cascade, is_cheap, "post" if "post" in contexts else "sentence")


def member_name(number: int) -> str:
    return f"member-{number}"
