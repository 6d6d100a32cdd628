"""One copy and one pass of a frozen encoder for all the networks of a model that read it."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from numpy.typing import NDArray

from bertoxic.models.backbones.frozen import ENCODERS_FOLDER, FrozenNetwork
from bertoxic.models.backbones.frozen_encoder import Features, FrozenEncoder
from bertoxic.models.hardware.devices import Device
from bertoxic.models.network import Network


def by_encoder(networks: Iterable[Network]) -> dict[str, list[FrozenNetwork]]:
    """Those that share an encoder, grouped by its identity. The deepest reader of each comes first."""
    groups: dict[str, list[FrozenNetwork]] = {}
    frozen = (network for network in networks if isinstance(network, FrozenNetwork))
    for network in sorted(frozen, key=lambda network: -network.layers[-1]):
        groups.setdefault(network.encoder.identity, []).append(network)
    return groups


def save_encoders(networks: Iterable[Network], folder: Path) -> None:
    """Each encoder once, up to the highest layer that is read."""
    for identity, (deepest, *_) in by_encoder(networks).items():
        deepest.encoder.save(folder / ENCODERS_FOLDER / identity, deepest.layers[-1])


def shared_size(networks: Iterable[Network]) -> int:
    """The parameters that sharing spares. An encoder runs once on the posts, and once on their sentences."""
    return sum(
        network.encoder.size(network.layers[-1])
        for readers in by_encoder(networks).values()
        for on_posts in (True, False)
        for network in [each for each in readers if ("tokens" in each.heads) == on_posts][1:]
    )


class SharedPass:
    """A store of features in memory, for a few texts."""

    def __init__(self, networks: Iterable[Network]) -> None:
        self._readers = by_encoder(networks)
        self._features: dict[tuple[str, bytes], dict[int, Features]] = {}

    def prepare(
        self, encoder: FrozenEncoder, device: Device, sequences: Sequence[NDArray], layers: Sequence[int]
    ) -> None:
        readers = self._readers[encoder.identity]
        wanted = sorted({layer for network in readers for layer in network.layers})
        new = [ids for ids in sequences if (encoder.identity, ids.tobytes()) not in self._features]
        for ids, features in zip(new, readers[0].encoder.encode(new, wanted, device), strict=True):
            self._features[encoder.identity, ids.tobytes()] = dict(zip(wanted, features, strict=True))

    def read(
        self, encoder: FrozenEncoder, device: Device, ids: NDArray, layers: Sequence[int], into: Features
    ) -> bool:
        for place, layer in zip(into, layers, strict=True):
            place[:] = self._features[encoder.identity, ids.tobytes()][layer]
        return True
