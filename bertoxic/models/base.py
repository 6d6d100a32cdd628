"""What every model variant is: a way to read posts, which can be saved and loaded."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from bertoxic.decoding import Reading
from bertoxic.devices import Device
from bertoxic.recipe import Recipe


class Model(ABC):
    @abstractmethod
    def read(self, texts: Sequence[str]) -> Reading: ...

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    @classmethod
    @abstractmethod
    def load(cls, folder: Path, recipe: Recipe, device: Device) -> Self: ...

    @property
    @abstractmethod
    def size(self) -> int:
        """Parameters outside the embeddings, which is what a token costs."""

    @property
    def precision(self) -> str:
        return "fp32"
