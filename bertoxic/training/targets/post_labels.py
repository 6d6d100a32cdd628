"""Learning from a post that is toxic somewhere: the network's own best guess becomes the label."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from bertoxic.models.hardware.devices import Device

# Tokens that are nearly as likely as the top one count too, or a second insult would be trained away.
NEAR_THE_TOP = 0.5


def trust_by_step(steps: int, posts_with_spans: int) -> list[float]:
    """A new network would learn its random first guesses, so they count little while real spans teach it."""
    warm_up = max(1, min(steps, posts_with_spans) / 3)
    return [min(1, number / warm_up) for number in range(1, steps + 1)]


@torch.no_grad()
def guessed_labels(
    logits: Tensor, lengths: Sequence[int], flagged: Sequence[bool], trust: float, device: Device
) -> Tensor:
    """A label for each row of the logits, which hold examples of these lengths. It is 0 in all others."""
    owners = device.put(np.repeat(np.arange(len(lengths)), lengths))
    probabilities = logits.softmax(-1)[:, 1]
    tops = probabilities.new_zeros(len(lengths)).scatter_reduce(0, owners, probabilities, "amax")[owners]
    is_flagged = device.put(np.repeat(flagged, lengths))
    # A label that equals its probability teaches nothing.
    return probabilities.lerp((probabilities >= NEAR_THE_TOP * tops).float(), trust) * is_flagged
