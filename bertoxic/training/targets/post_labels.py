"""Learning from a post that is toxic somewhere: the network's own best guess becomes the label."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from bertoxic.models.hardware.devices import Device

# Tokens that are nearly as likely as the top one count too, or a second insult would be trained away.
NEAR_THE_TOP = 0.5


@torch.no_grad()
def guessed_labels(logits: Tensor, lengths: Sequence[int], flagged: Sequence[bool], device: Device) -> Tensor:
    """A label for each row of the logits, which hold examples of these lengths. It is 0 in all others."""
    owners = device.put(np.repeat(np.arange(len(lengths)), lengths))
    probabilities = logits.softmax(-1)[:, 1]
    tops = probabilities.new_zeros(len(lengths)).scatter_reduce(0, owners, probabilities, "amax")[owners]
    is_flagged = device.put(np.repeat(flagged, lengths))
    return ((probabilities >= NEAR_THE_TOP * tops) & is_flagged).float()
