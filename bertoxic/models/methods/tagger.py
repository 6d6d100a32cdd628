"""The paper's plain model: a backbone with a head on each token."""

from bertoxic.models.base import Part
from bertoxic.models.methods.method import Method

TAGGER = Part("tagger", ("tokens",))


class Tagger(Method):
    """Subclass it and replace `loss(logits, targets)` to train any backbone with a loss of your own.

    Both arguments have a row for each labelled token, and the columns harmless and toxic. The loss is a sum
    over the rows. List the class in the entry points `bertoxic.variants`, and name it in `model.ensemble`.

    Example:
        >>> class SmoothTagger(Tagger):
        ...     @staticmethod
        ...     def loss(logits, targets):
        ...         return -((0.9 * targets + 0.05) * logits.log_softmax(-1)).sum()
    """

    parts = (TAGGER,)
