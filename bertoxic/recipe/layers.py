"""Which layers of an encoder are used: by number, or by a share of the encoder's depth."""

import re
from collections.abc import Iterable
from typing import Any

from bertoxic.core.errors import BertoxicError

Layer = int | str


def check_layers(layers: Any) -> tuple[Layer, ...]:
    listed = layers if isinstance(layers, list | tuple) else [layers]
    if not listed or not all(re.fullmatch(r"\d+|(100|\d\d?)%", str(layer)) for layer in listed):
        raise ValueError("list layers by number, as in [2, 4, 6], or by depth, as in [50%, 100%]")
    return tuple(layer if str(layer).endswith("%") else int(layer) for layer in listed)


def layer_numbers(
    layers: Iterable[Layer], encoder: str, depth: int, key: str = "head.layers"
) -> tuple[int, ...]:
    """In order, each once. Layer 0 is the embeddings, and layer `depth` is the last."""
    numbers = {
        layer if isinstance(layer, int) else int(int(layer[:-1]) * depth / 100 + 0.5) for layer in layers
    }
    if max(numbers) > depth:
        raise BertoxicError(
            f"{key} names layer {max(numbers)}, and the encoder '{encoder}' has {depth}. "
            "Name a lower one, or give a share of the depth, such as 50%."
        )
    return tuple(sorted(numbers))


def kept_depth(kept: Layer | None, encoder: str, depth: int) -> int:
    """The number of layers that `model.depth` leaves."""
    return max(1, *layer_numbers([kept or depth], encoder, depth, "model.depth"))
