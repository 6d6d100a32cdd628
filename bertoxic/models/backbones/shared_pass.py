"""One pass of a frozen encoder for all the members of a vote that read it."""

from collections.abc import Iterable, Sequence

from numpy.typing import NDArray

from bertoxic.models.backbones.frozen import by_encoder, deepest
from bertoxic.models.backbones.frozen_encoder import Features, FrozenEncoder
from bertoxic.models.hardware.devices import Device
from bertoxic.models.network import Network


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
        for ids, features in zip(new, deepest(readers).encoder.encode(new, wanted, device), strict=True):
            self._features[encoder.identity, ids.tobytes()] = dict(zip(wanted, features, strict=True))

    def read(
        self, encoder: FrozenEncoder, device: Device, ids: NDArray, layers: Sequence[int], into: Features
    ) -> bool:
        for place, layer in zip(into, layers, strict=True):
            place[:] = self._features[encoder.identity, ids.tobytes()][layer]
        return True
