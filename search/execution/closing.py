"""What the closing work of a search will cost on the driver's machine."""

import time
from collections.abc import Sequence

import torch

from bertoxic.models.backbones.encoders import Shape
from bertoxic.training.card_memory import count_networks
from search.policy.clock import Closing
from search.space.space import Space

# The share of the CPU's matrix-product rate that predicting reaches. MiniLM in fp32 had 0.33 to 0.40.
EFFICIENCY = 0.35
SIDE, ROUNDS = 1024, 4


def plan_closing(space: Space, shapes: Sequence[Shape]) -> Closing:
    size = max((shape.size for shape in shapes), default=0) * count_networks(space.possible)
    # A vote of heads runs their encoder once.
    voters = 1 if set(space.possible("model.kind")) == {"frozen"} else max(1, space.settings.vote)
    return Closing(EFFICIENCY * _matrix_product_rate(), size * voters)


def _matrix_product_rate() -> float:
    """Operations a second in fp32, with the threads that this process has."""
    matrix, seconds = torch.ones(SIDE, SIDE), []
    for _ in range(ROUNDS):
        started = time.perf_counter()
        torch.mm(matrix, matrix)
        seconds.append(time.perf_counter() - started)
    return 2 * SIDE**3 / min(seconds)
