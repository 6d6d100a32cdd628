"""Greedy selection of a vote's members (Caruana et al. 2004), with its size set by cross-validation."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

FOLDS = 5
# A further member must add this much F1 on posts that did not choose it.
WORTH_A_MEMBER = 0.001

Members = tuple[str, ...]
# The F1 on each dev post of the vote of these runs, or None if that vote breaks a bound.
Score = Callable[[Members], NDArray[np.float64] | None]


class Selection(NamedTuple):
    members: Members
    held_out_gain: float
    """What selecting this many adds to the first one's F1, on posts that had no part in the selection."""


def select_members(
    first: str, others: Sequence[str], most: int, score: Score, alone: NDArray
) -> Selection | None:
    """`alone` is the first one's F1 on each post. None if no vote keeps the bounds."""
    known: dict[frozenset[str], NDArray | None] = {frozenset([first]): alone}

    def scored(members: Members) -> NDArray | None:
        if frozenset(members) not in known:
            known[frozenset(members)] = score(members)
        return known[frozenset(members)]

    def path(posts: NDArray[np.bool_]) -> list[tuple[Members, NDArray]]:
        """The votes of one member, two, and so on, each the best on these posts."""
        steps: list[tuple[Members, NDArray]] = [((first,), alone)]
        while len(steps) < most:
            votes = ((*steps[-1][0], other) for other in others if other not in steps[-1][0])
            allowed = [(vote, f1) for vote in votes if (f1 := scored(vote)) is not None]
            if not allowed:
                break
            steps.append(max(allowed, key=lambda step: step[1][posts].sum()))
        return steps

    whole = path(np.ones(len(alone), bool))
    if len(whole) < 2:
        return None
    folds = np.random.default_rng(0).permutation(len(alone)) % FOLDS
    held_out = np.empty((len(whole), len(alone)))
    for fold in range(FOLDS):
        steps = path(folds != fold)
        for size in range(len(whole)):
            held_out[size, folds == fold] = steps[min(size, len(steps) - 1)][1][folds == fold]
    gains = held_out.mean(axis=1) - alone.mean()
    chosen = max(range(1, len(whole)), key=lambda size: gains[size] - WORTH_A_MEMBER * size)
    return Selection(whole[chosen][0], float(gains[chosen]))
