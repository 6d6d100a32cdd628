"""What one step trains on."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bertoxic.models.network import Head


class Example(NamedTuple):
    """One window of a post, with the labels at some of its positions."""

    ids: NDArray[np.int32]
    labelled: NDArray[np.int64]
    labels: NDArray[np.float32]
    """How toxic each of them is, from 0 to 1."""
    is_flagged: bool = False
    """Some of those positions are toxic, and it is not known which. The labels are all 0."""
    continues: bool = False
    """It belongs to the flagged post before it, whose toxic positions may be in either."""


class Batch(NamedTuple):
    head: Head
    examples: list[Example]
    trust: float = 1
    """How much the network's own guesses count as the labels of the flagged posts, from 0 to 1."""

    @property
    def tokens(self) -> int:
        return sum(len(example.ids) for example in self.examples)

    def groups(self) -> list[list[Example]]:
        """The examples, with those of each flagged post together."""
        found: list[list[Example]] = []
        for example in self.examples:
            if not example.continues:
                found.append([])
            found[-1].append(example)
        return found
