"""Several models as one: a character is as toxic as they think on average."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from bertoxic.core.recipe import Recipe, members_of
from bertoxic.models.base import Model, Trainer, model_class
from bertoxic.models.devices import Device
from bertoxic.text.decoding import TokenPredictions


@dataclass
class Vote(Model):
    members: Sequence[Model]

    @classmethod
    def train(cls, recipe: Recipe, trainer: Trainer) -> Self:
        numbered = enumerate(members_of(recipe), start=1)
        return cls([trainer.train_member(member_name(number), member) for number, member in numbered])

    def predict_tokens(self, texts: Sequence[str]) -> TokenPredictions:
        """Members may split a text differently. Each token of the first gets its characters' highest mean."""
        per_member = [member.predict_tokens(texts) for member in self.members]
        mean = sum(predictions.character_probabilities(texts) for predictions in per_member) / len(per_member)
        return replace(per_member[0], probabilities=per_member[0].token_maxima(np.asarray(mean), texts))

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

    @property
    def size(self) -> int:
        return sum(member.size for member in self.members)

    @property
    def precision(self) -> str:
        return self.members[0].precision


def member_name(number: int) -> str:
    return f"member-{number}"
