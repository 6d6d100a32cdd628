"""A balanced design: trials that have each value, and each pair of values, about equally often."""

from collections.abc import Iterator, Sequence
from random import Random
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from bertoxic.recipe.schema import Recipe, digest
from search.space.space import Space
from search.store.runs import Keys

CANDIDATES = 300


def balanced_recipes(space: Space, tried: Sequence[Keys], number: int, count: int) -> Iterator[Recipe]:
    """Candidates for draw `number` of `count`, those first that have least in common with the `tried` ones.

    The choices are picked one trial at a time by Xu's J2 criterion, so the trials are nearly orthogonal
    wherever they end. The ranges follow a Latin hypercube.
    """
    from scipy.stats.qmc import LatinHypercube  # It takes half a second to import.

    names, (lap, place) = list(space.distributions), divmod(number, count)
    cube = LatinHypercube(len(names), rng=int(digest([space.settings.seed, "spread", lap]), 16))
    shares = dict(zip(names, cube.random(count)[place].tolist(), strict=True))
    random = Random(f"{space.settings.seed} design {number}")
    choices = {
        name: how.choices
        for name, how in space.distributions.items()
        if isinstance(how, CategoricalDistribution)
    }
    candidates = [
        {
            name: random.choice(choices[name]) if name in choices else _quantile(how, shares[name])
            for name, how in space.distributions.items()
        }
        for _ in range(CANDIDATES)
    ]
    known = list(filter(None, map(space.params, tried)))
    alike = np.zeros((CANDIDATES, len(known)), int)
    for name, options in choices.items():
        new = np.array([options.index(each[name]) for each in candidates])
        old = np.array([options.index(each[name]) if name in each else -1 for each in known])
        # A key that did not matter to a trial counts as much as a match by chance does.
        alike += np.where(old < 0, 1, len(options) * (new[:, None] == old))
    # A candidate has every name, so `get` never falls back on its second argument.
    return (space.draw(candidates[index].get) for index in np.argsort((alike**2).sum(axis=1), kind="stable"))


def _quantile(distribution: BaseDistribution, share: float) -> Any:
    assert isinstance(distribution, FloatDistribution | IntDistribution)
    margin = 0.5 if isinstance(distribution, IntDistribution) else 0
    low, high = distribution.low - margin, distribution.high + margin
    value = low * (high / low) ** share if distribution.log else low + share * (high - low)
    return min(distribution.high, max(distribution.low, round(value) if margin else value))
