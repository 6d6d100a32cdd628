"""Greedy selection with replacement (Caruana et al. 2004) of a vote's members, and so of their weights."""

from collections import Counter
from collections.abc import Callable, Sequence
from math import gcd
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

FOLDS = 5
# A further member must add this much F1 on posts that did not choose it, and a further weight a little.
WORTH_A_MEMBER, WORTH_A_WEIGHT = 0.001, 0.0001
# The weights add up to at most this much more than the most members.
REPEATS = 3

# The score on each post of the vote of these runs with these weights, or None if it breaks a bound.
Score = Callable[[dict[str, int]], NDArray[np.float64] | None]


class Selection(NamedTuple):
    weights: dict[str, int]
    held_out_gain: float
    """What this many steps add to the first run's score, on posts that had no part in the selection."""


def select_members(
    first: str, others: Sequence[str], most: int, score: Score, alone: NDArray
) -> Selection | None:
    """`alone` is the first one's score on each post. None if no vote keeps the bounds."""
    known: dict[frozenset, NDArray | None] = {}

    def scored(vote: Counter[str]) -> NDArray | None:
        if (key := frozenset((weights := _reduced(vote)).items())) not in known:
            known[key] = score(weights)
        return known[key]

    def path(posts: NDArray[np.bool_]) -> list[tuple[Counter[str], NDArray]]:
        """Each step adds the run that helps most on these posts, which may be in the vote already."""
        steps = [(Counter([first]), alone)]
        while len(steps) < most + REPEATS:
            votes = (steps[-1][0] + Counter([run]) for run in (first, *others))
            allowed = [
                (vote, f1) for vote in votes if 2 <= len(vote) <= most and (f1 := scored(vote)) is not None
            ]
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
        for step in range(len(whole)):
            held_out[step, folds == fold] = steps[min(step, len(steps) - 1)][1][folds == fold]
    gains = held_out.mean(axis=1) - alone.mean()
    costs = [WORTH_A_MEMBER * len(vote) + WORTH_A_WEIGHT * vote.total() for vote, _ in whole]
    chosen = max(range(1, len(whole)), key=lambda step: gains[step] - costs[step])
    return Selection(_reduced(whole[chosen][0]), float(gains[chosen]))


def _reduced(vote: Counter[str]) -> dict[str, int]:
    divisor = gcd(*vote.values())
    return {run: count // divisor for run, count in vote.items()}
