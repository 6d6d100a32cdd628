"""A shard is a file with the features of some sequences. It appears whole, and never changes.

It has a JSON header; for each sequence a key, a length and a checksum of each layer; and then layers x
tokens x hidden size of bf16.
"""

import hashlib
import io
import json
import uuid
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from bertoxic.core.writing import written_whole
from bertoxic.models.backbones.frozen_encoder import Features

SUFFIX = ".features"


def key_of(ids: NDArray) -> int:
    return int.from_bytes(hashlib.blake2b(ids.tobytes(), digest_size=8).digest())


@dataclass(eq=False)
class Shard:
    path: Path
    token_bytes: int
    layer_starts: dict[int, int]
    first_tokens: dict[int, int]
    """By key."""
    checksums: dict[int, dict[int, int]]
    """By layer and key."""

    @classmethod
    def open(cls, path: Path) -> Self:
        """Raises ValueError if it is not whole."""
        with path.open("rb") as file:
            layers, hidden, count = json.loads(file.readline(1000))
            table = np.frombuffer(file.read(8 * count * (2 + len(layers))), np.uint64)
            keys, lengths, *sums = table.reshape(-1, count).tolist()
            start, layer_bytes = file.tell(), 2 * hidden * sum(lengths)
            if file.seek(0, io.SEEK_END) != start + len(layers) * layer_bytes:
                raise ValueError("cut short")
        return cls(
            path,
            2 * hidden,
            {layer: start + place * layer_bytes for place, layer in enumerate(layers)},
            dict(zip(keys, accumulate(lengths, initial=0), strict=False)),
            {layer: dict(zip(keys, own, strict=True)) for layer, own in zip(layers, sums, strict=True)},
        )

    def read(self, key: int, layers: Sequence[int], into: Features) -> bool:
        """False if they are not what was written."""
        # Not memory-mapped: all that training has read would then count as the process's memory.
        with io.FileIO(self.path) as file:
            for layer, own in zip(layers, into, strict=True):
                file.seek(self.layer_starts[layer] + self.first_tokens[key] * self.token_bytes)
                file.readinto(own.data)
                if _checksum(own, key, layer) != self.checksums[layer][key]:
                    return False
        return True


def _checksum(features: Features, key: int, layer: int) -> int:
    """It covers the key and the layer, so that a damaged header cannot pass one's features for another's."""
    return zlib.crc32(np.ascontiguousarray(features).data, (key + layer) % 2**32)


def write_shard(folder: Path, keys: Sequence[int], layers: Sequence[int], found: Sequence[Features]) -> Path:
    path = folder / f"{uuid.uuid4().hex}{SUFFIX}"
    with written_whole(path) as draft, draft.open("wb") as file:
        file.write(json.dumps([list(layers), found[0].shape[2], len(keys)]).encode() + b"\n")
        sums = [
            [_checksum(own[place], key, layer) for key, own in zip(keys, found, strict=True)]
            for place, layer in enumerate(layers)
        ]
        file.write(np.array([keys, [features.shape[1] for features in found], *sums], np.uint64).tobytes())
        for place in range(len(layers)):
            file.write(np.concatenate([features[place] for features in found]).data)
    return path


class ShardIndex:
    """Which shard of a folder holds which sequence. Others add and delete shards at any time."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.names: set[str] = set()
        self.damaged: set[str] = set()
        self._places: dict[int, list[Shard]] = {}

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
                if shard.read(key, layers, into):
                    return True
                self.damaged.add(shard.path.name)
                shard.path.unlink()
        return False


@lru_cache(maxsize=8)
def index_of(folder: Path) -> ShardIndex:
    """A warm worker reads each shard's keys once."""
    return ShardIndex(folder)
