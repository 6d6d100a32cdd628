"""A shard is a file with the features of some sequences. It appears whole, and never changes.

It has a JSON header, a key and a length for each sequence, and then layers x tokens x hidden size of bf16.
"""

import hashlib
import io
import json
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from bertoxic.models.backbones.frozen_encoder import Features

SUFFIX, DRAFT_SUFFIX = ".features", ".draft"


def key_of(ids: NDArray) -> int:
    return int.from_bytes(hashlib.blake2b(ids.tobytes(), digest_size=8).digest())


@dataclass(eq=False)
class Shard:
    path: Path
    token_bytes: int
    layer_starts: dict[int, int]

    @classmethod
    def open(cls, path: Path) -> tuple[Self, dict[int, int]]:
        """The shard, and the first token of each key. Raises ValueError if it is not whole."""
        with path.open("rb") as file:
            layers, hidden, count = json.loads(file.readline(1000))
            keys, lengths = np.frombuffer(file.read(16 * count), np.uint64).reshape(2, count)
            start, layer_bytes = file.tell(), 2 * hidden * int(lengths.sum())
            if file.seek(0, io.SEEK_END) != start + len(layers) * layer_bytes:
                raise ValueError("cut short")
        starts = {layer: start + place * layer_bytes for place, layer in enumerate(layers)}
        firsts = np.cumsum(lengths) - lengths
        return cls(path, 2 * hidden, starts), dict(zip(keys.tolist(), firsts.tolist(), strict=True))

    def read(self, file: io.FileIO, layer: int, first_token: int, into: Features) -> bool:
        # Not memory-mapped: all that training has read would then count as the process's memory.
        file.seek(self.layer_starts[layer] + first_token * self.token_bytes)
        return file.readinto(into.data) == into.nbytes


def write_shard(folder: Path, keys: Sequence[int], layers: Sequence[int], found: Sequence[Features]) -> Path:
    path = folder / f"{uuid.uuid4().hex}{SUFFIX}"
    with appearing_whole(path) as draft, draft.open("wb") as file:
        file.write(json.dumps([list(layers), found[0].shape[2], len(keys)]).encode() + b"\n")
        file.write(np.array([keys, [features.shape[1] for features in found]], np.uint64).tobytes())
        for place in range(len(layers)):
            file.write(np.concatenate([features[place] for features in found]).data)
    return path


@contextmanager
def appearing_whole(path: Path) -> Iterator[Path]:
    draft = path.with_name(f"{uuid.uuid4().hex}{DRAFT_SUFFIX}")
    draft.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
