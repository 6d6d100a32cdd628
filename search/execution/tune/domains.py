"""A space that was written in Python, with Optuna's or Tune's distributions, as a space file would say it."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from ray.tune.search.optuna import OptunaSearch
from ray.tune.search.sample import Domain

from bertoxic.core.errors import BertoxicError

MOST_STEPS = 1000


def as_written(value: Any, key: str = "") -> Any:
    if isinstance(value, Domain):
        try:
            [value] = OptunaSearch.convert_search_space({"only": value}).values()
        except ValueError:
            raise BertoxicError(
                f"{key} has a distribution that cannot be stored. Use a choice, or a range that is uniform "
                "or log-uniform."
            ) from None
    if isinstance(value, BaseDistribution):
        value = _axis(value, key)
    if isinstance(value, Mapping):
        if "grid_search" in value:  # No recipe is drawn twice, so a choice covers its grid.
            return {"choice": as_written(list(value["grid_search"]), key)}
        return {name: as_written(own, f"{key}.{name}".lstrip(".")) for name, own in value.items()}
    if isinstance(value, list | tuple):
        return [as_written(each, key) for each in value]
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return str(value) if isinstance(value, PurePath) else value


def _axis(distribution: BaseDistribution, key: str) -> Any:
    if isinstance(distribution, CategoricalDistribution):
        return {"choice": distribution.choices}
    assert isinstance(distribution, FloatDistribution | IntDistribution)
    low, high, step = distribution.low, distribution.high, distribution.step
    is_whole = isinstance(distribution, IntDistribution)
    if distribution.single():
        return low
    if not step or (is_whole and step == 1):
        return {"log_uniform" if distribution.log else "int_uniform" if is_whole else "uniform": [low, high]}
    if (steps := round((high - low) / step)) >= MOST_STEPS:
        raise BertoxicError(f"{key} has more than {MOST_STEPS:,} steps. Leave out the step.")
    return {"choice": [round(low + number * step, 12) for number in range(steps + 1)]}
