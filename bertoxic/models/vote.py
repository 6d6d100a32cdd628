"""Several models as one: a character is as toxic as they think on average."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from bertoxic.decoding import Reading
from bertoxic.devices import Device
from bertoxic.models.base import Model
from bertoxic.recipe import Recipe, members_of


@dataclass
class Vote(Model):
    members: Sequence[Model]

    def read(self, texts: Sequence[str]) -> Reading:
        """Members may split a text differently. Each token of the first gets its characters' highest mean."""
        readings = [member.read(texts) for member in self.members]
        mean = sum(reading.character_probabilities(texts) for reading in readings) / len(readings)
        return replace(readings[0], probabilities=readings[0].token_maxima(np.asarray(mean), texts))

    def save(self, folder: Path) -> None:
        for number, member in enumerate(self.members, start=1):
            (folder / member_name(number)).mkdir()
            member.save(folder / member_name(number))

    @classmethod
    def load(cls, folder: Path, recipe: Recipe, device: Device) -> Self:
        from bertoxic.models.variants import variant_of  # Which lists this class too.

        return cls(
            [
                variant_of(member).load(folder / member_name(number), member, device)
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
