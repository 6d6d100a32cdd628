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
        self.damaged: set[str] = set()
        self._places: dict[int, list[Shard]] = {}
        self._files: dict[Shard, io.FileIO] = {}

    def refresh(self) -> None:
        names = {path.name for path in self.folder.glob(f"*{SUFFIX}")} - self.damaged
        if not self.names <= names:
            self.names, self._places = set(), {}
        for name in sorted(names - self.names):
            with suppress(OSError, ValueError, TypeError):
                shard = Shard.open(self.folder / name)
                for key in shard.first_tokens:
                    self._places.setdefault(key, []).append(shard)
        self.names = names

    def find(self, key: int, layers: Sequence[int]) -> Shard | None:
        return next(
            (shard for shard in self._places.get(key, ()) if all(map(shard.layer_starts.get, layers))), None
        )

    def read(self, key: int, layers: Sequence[int], into: Features) -> bool:
        """A damaged shard is deleted, so that its sequences are encoded and stored again."""
        if shard := self.find(key, layers):
            with suppress(OSError):
                file = self._files.get(shard) or self._open(shard)
                if all(shard.read(file, key, layer, own) for layer, own in zip(layers, into, strict=True)):
                    return True
                self.damaged.add(shard.path.name)
                self._files.pop(shard).close()
                shard.path.unlink()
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
