"""Encode each sequence once. Processes that miss the same sequences share the work between them."""

import os
import random
import shutil
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Protocol

from filelock import FileLock, Timeout
from numpy.typing import NDArray

from bertoxic.core.errors import BertoxicError
from bertoxic.core.settings import cache_bytes, cache_dir
from bertoxic.core.writing import DRAFT_SUFFIX, written_whole
from bertoxic.models.backbones import packing
from bertoxic.models.backbones.frozen_encoder import Features, FrozenEncoder
from bertoxic.models.hardware.devices import Device
from bertoxic.recipe.layers import Layer, layer_numbers
from bertoxic.training.features.shards import SUFFIX, ShardIndex, index_of, key_of, write_shard

FEATURES_FORMAT = 2
# Sequences fall into this many buckets by their key, and a process locks one while it encodes it.
BUCKETS = 64
TOKENS_PER_SHARD = 24_000
LEFT_FREE_BYTES = 10**9
ABANDONED_SECONDS = 600
POLL_SECONDS = 0.1


class Exchange(Protocol):
    """Where the nodes of a cluster leave their shards for one another."""

    def names(self, folder: str) -> list[str]: ...
    def fetch(self, folder: str, name: str) -> bytes: ...
    def offer(self, folder: str, name: str, content: bytes) -> None: ...


class FeatureCache:
    """For one training. What cannot be kept is encoded again whenever it is read."""

    def __init__(self, exchange: Exchange | None = None, deadline: float | None = None) -> None:
        self.also_keep: Sequence[Sequence[Layer]] = ()
        """The layers that other trials may read, so that one pass of an encoder serves them all."""
        self.is_full = False
        self._root, self._cap = cache_dir() / "features", cache_bytes()
        self._exchange, self._deadline = exchange, deadline
        self._indexes: dict[tuple[str, str], ShardIndex] = {}
        self._in_use: set[Path] = set()

    def read(
        self, encoder: FrozenEncoder, device: Device, ids: NDArray, layers: Sequence[int], into: Features
    ) -> bool:
        return self._index(encoder, device).read(key_of(ids), layers, into)

    def prepare(
        self, encoder: FrozenEncoder, device: Device, sequences: Sequence[NDArray], layers: Sequence[int]
    ) -> None:
        index, missing = self._index(encoder, device), {key_of(ids): ids for ids in sequences}
        kept = sorted(layers)
        for others in self.also_keep:
            with suppress(BertoxicError):  # They may be meant for a deeper encoder.
                kept = sorted({*kept, *layer_numbers(others, "", encoder.depth)})
        try:
            while (missing := self._not_found(index, missing, layers)) and not self._must_stop():
                with ExitStack() as locks:
                    claimed = _claim(index.folder, missing, locks, shuffled=bool(self._exchange))
                    own = self._not_found(index, claimed, layers)
                    keys = list(own)
                    for group in packing.chunks([len(ids) for ids in own.values()], 2 * TOKENS_PER_SHARD):
                        if not self._must_stop():
                            found = encoder.encode([own[keys[place]] for place in group], kept, device)
                            self._store(index, [keys[place] for place in group], kept, found)
                if not own:
                    time.sleep(POLL_SECONDS)
        except FileNotFoundError:
            pass  # Someone deleted the cache. The next call starts it again.
        except OSError:
            self.is_full = True

    def _index(self, encoder: FrozenEncoder, device: Device) -> ShardIndex:
        key = encoder.identity, device.precision
        if key not in self._indexes:
            self._indexes[key] = index_of(self._root / f"{'-'.join(key)}-v{FEATURES_FORMAT}")
        return self._indexes[key]

    def _must_stop(self) -> bool:
        return self.is_full or (self._deadline is not None and time.time() >= self._deadline)

    def _not_found(
        self, index: ShardIndex, wanted: dict[int, NDArray], layers: Sequence[int]
    ) -> dict[int, NDArray]:
        index.refresh()
        if self._exchange and not all(index.find(key, layers) for key in wanted):
            self._fetch(index, self._exchange)
        places = {key: index.find(key, layers) for key in wanted}
        for path in {place.path for place in places.values() if place} - self._in_use:
            self._in_use.add(path)
            with suppress(OSError):
                os.utime(path)
        return {key: ids for key, ids in wanted.items() if not places[key]}

    def _fetch(self, index: ShardIndex, exchange: Exchange) -> None:
        for name in set(exchange.names(index.folder.name)) - index.names - index.damaged:
            content = b"" if self.is_full else exchange.fetch(index.folder.name, name)
            if content and self._make_room(len(content)):
                with written_whole(index.folder / name) as draft:
                    draft.write_bytes(content)
                self._in_use.add(index.folder / name)
        index.refresh()

    def _store(self, index: ShardIndex, keys: list[int], layers: list[int], found: list[Features]) -> None:
        if self._make_room(sum(features.nbytes + 16 for features in found) + 100):
            self._in_use.add(path := write_shard(index.folder, keys, layers, found))
            if self._exchange:
                self._exchange.offer(index.folder.name, path.name, path.read_bytes())

    def _make_room(self, size: int) -> bool:
        """Deletes the shards that were used longest ago, but none that this training reads."""
        self._root.mkdir(parents=True, exist_ok=True)
        files = []
        for path in self._root.glob("*/*"):
            with suppress(FileNotFoundError):
                status = path.stat()
                if path.suffix == DRAFT_SUFFIX and status.st_mtime < time.time() - ABANDONED_SECONDS:
                    path.unlink()
                elif path.suffix == SUFFIX:
                    files.append((status.st_mtime, status.st_size, path))
        used = sum(taken for _, taken, _ in files)
        excess = size - min(self._cap - used, shutil.disk_usage(self._root).free - LEFT_FREE_BYTES)
        spare = [(taken, path) for _, taken, path in sorted(files) if path not in self._in_use]
        self.is_full = excess > sum(taken for taken, _ in spare)
        for taken, path in spare:
            if excess > 0 and not self.is_full:
                path.unlink(missing_ok=True)
                excess -= taken
        return not self.is_full


def _claim(folder: Path, missing: dict[int, NDArray], locks: ExitStack, shuffled: bool) -> dict[int, NDArray]:
    """About a shard's worth of the buckets that nobody else is encoding. A lock ends with its process."""
    folder.mkdir(parents=True, exist_ok=True)
    buckets: dict[int, list[int]] = {}
    for key in missing:
        buckets.setdefault(key % BUCKETS, []).append(key)
    claimed: dict[int, NDArray] = {}
    tokens = 0
    # Other nodes do not see these locks, so each starts elsewhere. Alone, a fixed order repeats the rounding.
    for bucket in random.SystemRandom().sample(list(buckets), len(buckets)) if shuffled else sorted(buckets):
        with suppress(Timeout):
            locks.enter_context(FileLock(folder / f"{bucket}.lock").acquire(blocking=False))
            claimed |= {key: missing[key] for key in buckets[bucket]}
            tokens += sum(len(missing[key]) for key in buckets[bucket])
        if tokens >= TOKENS_PER_SHARD:
            break
    return claimed
