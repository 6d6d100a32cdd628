"""A search's first draws, as a Latin hypercube. So few independent ones often miss half of an axis."""

import math
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from bertoxic.recipe.schema import Recipe, digest
from search.space.space import Space


def spread_recipe(space: Space, number: int, count: int) -> Recipe:
    """Recipe `number` of `count`, counted from 0. Each takes its own equal part of every axis."""
    from scipy.stats.qmc import LatinHypercube  # It takes half a second to import.

    names = list(space.distributions)
    cube = LatinHypercube(len(names), rng=int(digest([space.settings.seed, "spread"]), 16))
    shares = dict(zip(names, cube.random(count)[number].tolist(), strict=True))
    return space.draw(lambda name, distribution: _quantile(distribution, shares[name]))


def _quantile(distribution: BaseDistribution, share: float) -> Any:
    if isinstance(distribution, CategoricalDistribution):
        return distribution.choices[max(0, math.ceil(share * len(distribution.choices)) - 1)]
    assert isinstance(distribution, FloatDistribution | IntDistribution)
    margin = 0.5 if isinstance(distribution, IntDistribution) else 0
    low, high = distribution.low - margin, distribution.high + margin
    value = low * (high / low) ** share if distribution.log else low + share * (high - low)
    return min(distribution.high, max(distribution.low, round(value) if margin else value))
