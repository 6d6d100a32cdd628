"""How much of a GPU's memory a training takes, and keeping it to its share of one.

The figures are worked out from the tensors that a training holds. `benchmarks.speed.gpu` measures the peaks.
"""

from collections.abc import Sequence

import torch

from bertoxic.models.backbones.encoders import Shape
from bertoxic.recipe.schema import DEFAULT_VOTERS, batch_tokens
from bertoxic.recipe.variants import variant
from bertoxic.training.inputs import Possible

# A process's CUDA context and kernels, which torch does not count.
CONTEXT_BYTES = 0.8e9
# For the gaps between the allocator's blocks.
MARGIN = 1.25
# Beside the weights: gradients, Adam's two moments, the best weights, and a copy in half precision.
TRAINING_BYTES_PER_PARAMETER = 18
# A worker keeps two frozen encoders, each in half precision and in fp32.
FROZEN_BYTES_PER_PARAMETER = 12
# For a token, a layer and a unit of width. fp32 takes more.
ACTIVATION_BYTES, FP32_ACTIVATION_BYTES = 40, 100
# Over twice SemEval's mean. A batch that has more is split into passes.
TOKENS_PER_POST = 128
# For a unit of width: a pass of the encoder over dev, and one layer's features of dev.
SCORING_BYTES, FEATURE_BYTES = 1e6, 0.8e6


def gpu_bytes(shapes: Sequence[Shape], possible: Possible, voters: int = 0) -> float:
    """The most that a run of these recipes needs. `voters` is the size of a search's own vote."""
    networks = max(voters, 1) * count_networks(possible)
    tokens = max((batch_tokens(size, TOKENS_PER_POST) for size in possible("train.batch_size")), default=0)
    per_unit = FP32_ACTIVATION_BYTES if "fp32" in possible("train.precision") else ACTIVATION_BYTES
    needs = [0.0]
    for shape in shapes:
        if layers := possible("head.layers"):
            passes = shape.width * (SCORING_BYTES + FEATURE_BYTES * max(map(len, layers)))
            needs.append(shape.parameters * FROZEN_BYTES_PER_PARAMETER + passes)
        if any(variant(kind).fine_tunes for kind in possible("model.kind")):
            passes = shape.width * max(SCORING_BYTES, tokens * shape.depth * per_unit)
            needs.append(shape.parameters * (TRAINING_BYTES_PER_PARAMETER + 4 * networks) + passes)
    return CONTEXT_BYTES + MARGIN * max(needs)


def count_networks(possible: Possible) -> int:
    """The most that the model of one of these recipes has."""
    ensembles, members = possible("model.ensemble"), 1
    if "vote" in ensembles:
        members = max((len(vote) or DEFAULT_VOTERS for vote in possible("model.members")), default=1)
    return members * (2 if "late_fusion" in ensembles else 1)


def keep_to_share(share: float) -> None:
    """A batch that outgrows this process's share is then split, and takes nothing from its neighbours."""
    if 0 < share < 1 and torch.cuda.is_available():
        context = CONTEXT_BYTES / torch.cuda.get_device_properties().total_memory
        torch.cuda.set_per_process_memory_fraction(max(share - context, share / 2))
