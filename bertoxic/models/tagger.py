"""The loss that a network is trained to lower, and how a user replaces it."""

from collections.abc import Callable

from torch import Tensor, nn

Loss = Callable[[Tensor, Tensor], Tensor]


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """A sum over the tokens or sentences, so that a batch can be split without changing its gradient."""
    return nn.functional.cross_entropy(logits, targets, reduction="sum")


class Tagger:
    """Subclass it and replace `loss(logits, targets)` to train any backbone with a loss of your own.

    Both arguments have a row for each labelled token, and the columns harmless and toxic. The loss is a sum
    over the rows. List the class in the entry points `bertoxic.variants`, and name it in `model.ensemble`.

    Example:
        >>> class SmoothTagger(Tagger):
        ...     @staticmethod
        ...     def loss(logits, targets):
        ...         return -((0.9 * targets + 0.05) * logits.log_softmax(-1)).sum()
    """

    loss = staticmethod(cross_entropy)
