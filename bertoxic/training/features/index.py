"""Which shard of a folder holds which sequence."""

import io
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from bertoxic.models.backbones.frozen_encoder import Features
from bertoxic.training.features.shards import SUFFIX, Shard

# Well under macOS's default limit of 256.
OPEN_FILES = 128


class ShardIndex:
    """Others add and delete shards at any time. One that is gone only means that its features are missing."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.names: set[str] = set()
        self._places: dict[int, list[tuple[Shard, int]]] = {}
        self._files: dict[Shard, io.FileIO] = {}

    def refresh(self) -> None:
        names = {path.name for path in self.folder.glob(f"*{SUFFIX}")}
        if not self.names <= names:
            self.names, self._places = set(), {}
        for name in sorted(names - self.names):
            with suppress(OSError, ValueError, TypeError):
                shard, firsts = Shard.open(self.folder / name)
                for key, first in firsts.items():
                    self._places.setdefault(key, []).append((shard, first))
        self.names = names

    def find(self, key: int, layers: Sequence[int]) -> tuple[Shard, int] | None:
        places = self._places.get(key, ())
        return next((place for place in places if all(map(place[0].layer_starts.get, layers))), None)

    def read(self, key: int, layers: Sequence[int], into: Features) -> bool:
        if not (place := self.find(key, layers)):
            return False
        shard, first = place
        try:
            file = self._files.get(shard) or self._open(shard)
            return all(shard.read(file, layer, first, own) for layer, own in zip(layers, into, strict=True))
        except OSError:
            return False

    def close(self) -> None:
        while self._files:
            self._files.popitem()[1].close()

    def _open(self, shard: Shard) -> io.FileIO:
        if len(self._files) >= OPEN_FILES:
            self._files.popitem()[1].close()
        self._files[shard] = io.FileIO(shard.path)
        return self._files[shard]


@lru_cache(maxsize=8)
def index_of(folder: Path) -> ShardIndex:
    """A warm worker reads each shard's keys once."""
    return ShardIndex(folder)
