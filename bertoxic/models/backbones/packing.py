"""Lay sequences of different lengths into a few rows, with almost no padding."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# Widths are multiples of this: the CPU's bf16 kernels are built anew for every shape that they meet.
WIDTH_STEP = 16
# In a padded row this wide, attention takes as much memory as all the rest.
ATTENTION_WIDTH = 256
# Of a grid for a CUDA graph. Nearly every sentence fits into such a row.
NARROWEST_GRID = 128


class Packing(NamedTuple):
    rows: int
    width: int
    firsts: list[int]
    """Where each sequence begins, counting slots through all the rows."""


def one_per_row(lengths: Sequence[int]) -> Packing:
    width = max(lengths)
    return Packing(len(lengths), width, [row * width for row in range(len(lengths))])


def pack(lengths: Sequence[int], hidden_size: int) -> Packing:
    """The cheapest of a few layouts. Attention makes a slot cost more in a wider row."""
    narrowest = -(-max(lengths) // WIDTH_STEP) * WIDTH_STEP
    layouts = (_first_fit(lengths, narrowest + step * WIDTH_STEP) for step in range(6))
    return min(layouts, key=lambda layout: layout.rows * layout.width * (4 * hidden_size + layout.width))


def pack_coarsely(lengths: Sequence[int]) -> Packing:
    """In one of few shapes: the width is a power of two, and the rows have three significant bits."""
    layout = _first_fit(lengths, max(NARROWEST_GRID, 1 << (max(lengths) - 1).bit_length()))
    step = 1 << max(0, layout.rows.bit_length() - 3)
    return layout._replace(rows=-(-layout.rows // step) * step)


def fill(layout: Packing, sequences: Sequence[NDArray], pad_id: int) -> NDArray[np.int64]:
    """Three grids: token ids, positions that restart with each sequence, and its number (0 for padding)."""
    grids = np.zeros((3, layout.rows * layout.width), np.int64)
    grids[0] = pad_id
    for number, (first, ids) in enumerate(zip(layout.firsts, sequences, strict=True), start=1):
        slots = slice(first, first + len(ids))
        grids[0, slots], grids[1, slots], grids[2, slots] = ids, np.arange(len(ids)), number
    return grids.reshape(3, layout.rows, layout.width)


def chunks(lengths: Sequence[int], max_tokens: int, is_padded: bool = False) -> list[list[int]]:
    """Indices in groups of similar length, each with at most `max_tokens` or a single sequence.

    A padded sequence counts as the longest of its group, and for the attention over that width besides.
    """
    groups: list[list[int]] = []
    room, padded = 0.0, 0.0
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        if not groups or max(lengths[index], padded) > room:
            groups.append([])
            room, padded = max_tokens, is_padded * lengths[index] * (1 + lengths[index] / ATTENTION_WIDTH)
        groups[-1].append(index)
        room -= max(lengths[index], padded)
    return groups


def _first_fit(lengths: Sequence[int], width: int) -> Packing:
    used: list[int] = []
    firsts = [0] * len(lengths)
    shortest, first_open = min(lengths), 0
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        while first_open < len(used) and used[first_open] + shortest > width:
            first_open += 1
        row = next(
            (row for row in range(first_open, len(used)) if used[row] + lengths[index] <= width), len(used)
        )
        if row == len(used):
            used.append(0)
        firsts[index] = row * width + used[row]
        used[row] += lengths[index]
    return Packing(len(used), width, firsts)
