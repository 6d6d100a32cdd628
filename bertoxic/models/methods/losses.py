"""What a network is trained to lower."""

from collections.abc import Callable

from torch import Tensor, nn

Loss = Callable[[Tensor, Tensor], Tensor]


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """Both have a row for each labelled token or sentence, and the columns harmless and toxic.

    The result is a sum over the rows, so that a batch can be split without changing its gradient.
    """
    return nn.functional.cross_entropy(logits, targets, reduction="sum")
