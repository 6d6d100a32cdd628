"""Sequences of token ids, as an encoder takes them."""

from collections.abc import Sequence
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from bertoxic.models.backbones import packing
from bertoxic.models.backbones.encoders import can_pack
from bertoxic.models.hardware.devices import Device


def encoder_inputs(
    encoder: Any, sequences: Sequence[NDArray], device: Device
) -> tuple[dict[str, Tensor], list[int]]:
    """The encoder's arguments, and where each sequence begins among the slots of its output."""
    config, lengths = encoder.config, [len(ids) for ids in sequences]
    packed = can_pack(config)
    layout = packing.pack(lengths, config.hidden_size) if packed else packing.one_per_row(lengths)
    grids = device.put(packing.fill(layout, sequences, config.pad_token_id or 0))
    if packed:
        return packed_inputs(encoder, grids, device.dtype), layout.firsts
    return {"input_ids": grids[0], "attention_mask": (grids[2] > 0).long()}, layout.firsts


def packed_inputs(encoder: Any, grids: Tensor, dtype: torch.dtype) -> dict[str, Tensor]:
    """From the grids of `packing.fill`."""
    ids, positions, numbers = grids
    # Additive, since transformers' eager attention misreads a boolean 4D mask.
    apart = numbers[:, None, :, None] != numbers[:, None, None, :]
    mask = torch.zeros_like(apart, dtype=dtype).masked_fill_(apart, -torch.inf)
    return {"input_ids": ids, "attention_mask": mask, "position_ids": positions + _first_position(encoder)}


def longest_window(encoder: Any, wanted: int) -> int:
    positions = getattr(encoder.config, "max_position_embeddings", 0) - _first_position(encoder)
    return min(wanted, positions) if positions > 0 else wanted


def tokens_to_predict_at_once(device: Device) -> int:
    # A CPU is fastest while a chunk's activations fit its cache.
    return 16384 if device.is_gpu else 1024


def _first_position(encoder: Any) -> int:
    # RoBERTa and its kin count positions from just after the padding id.
    padding = getattr(getattr(encoder, "embeddings", None), "padding_idx", None)
    return 0 if padding is None else padding + 1
