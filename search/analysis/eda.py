"""What EDA's alpha and each of its operations did to the trials, with the other axes held level."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from bertoxic.recipe.schema import OPERATIONS
from search.analysis.snapshots import Snapshot
from search.analysis.standings import Standing
from search.common.estimates import NO_WIDTH
from search.space.distributions import Range, Subset, show
from search.space.space import Space

OPERATION_NAMES = {
    "sr": "synonym replacement",
    "ri": "random insertion",
    "rs": "random swap",
    "rd": "random deletion",
}
# More values of alpha than this are put into as many groups.
ALPHA_POINTS = 4
# The other axes are fitted only while this many trials are left over to show the noise.
SPARE_TRIALS = 5

Columns = Mapping[Any, Sequence[float]]


@dataclass(frozen=True)
class Slope:
    mean: float
    reach: float | None
    """Half of its 95% interval. None where the trials are too few to show their noise."""
    trials: int


@dataclass(frozen=True)
class EdaEffects:
    snapshot: Snapshot
    alphas: dict[float, Slope]
    """Against no EDA or, if every trial has EDA, against the lowest alpha."""
    operations: dict[str, Slope]
    has_plain: bool


def eda_effects(space: Space, trials: Sequence[Standing], snapshot: Snapshot) -> EdaEffects | None:
    """By least squares. What the trials cannot tell apart from the rest is left out."""
    runs = [trial.run for trial in trials if trial.run.id in snapshot.f1s]
    runs = [run for run in runs if "eda.operations" in run.recipe]
    recipes, f1s = [run.recipe for run in runs], np.array([snapshot.f1s[run.id] for run in runs])
    if not any(keys["eda.operations"] for keys in recipes):
        return None
    others, points = _other_axes(space, recipes), _alpha_points(recipes)
    has_plain = 0 in points
    by_alpha = {point: [own == point for own in points] for point in sorted(set(points))[1:]}
    by_operation = {name: [name in keys["eda.operations"] for keys in recipes] for name in OPERATIONS}
    alphas = _slopes(f1s, by_alpha, others)
    if alphas:
        alphas = {min(points): Slope(0, None, points.count(min(points))), **alphas}
    operations = _slopes(f1s, by_operation, others)
    return EdaEffects(snapshot, alphas, operations, has_plain) if alphas or operations else None


def _alpha_points(recipes: Sequence[Mapping[str, Any]]) -> list[float]:
    """Each trial's alpha, or the mean of its group. No EDA is 0."""
    alphas = [keys.get("eda.alpha", 0) for keys in recipes]
    groups = np.array_split(sorted(set(alphas) - {0}), ALPHA_POINTS)
    point = {alpha: round(fmean(group), 3) for group in groups for alpha in group.tolist()}
    return [point.get(alpha, 0) for alpha in alphas]


def _other_axes(space: Space, recipes: Sequence[Mapping[str, Any]]) -> Columns:
    columns: dict[Any, Sequence[float]] = {}
    for key, axis in space.axes.items():
        values = [keys.get(key) for keys in recipes]
        if key.startswith("eda.") or key == "train.seed" or isinstance(axis, Subset):
            continue
        if isinstance(axis, Range):
            scale = math.log if axis.distribution.log else float
            columns[key] = [scale(axis.middle() if value is None else value) for value in values]
        else:
            columns |= {(key, show(own)): [value == own for value in values] for own in axis.extremes()}
    return columns


def _slopes(f1s: NDArray[np.float64], wanted: Columns, others: Columns) -> dict[Any, Slope]:
    for held in (others, {}):
        design = np.array([np.ones(len(f1s)), *held.values(), *wanted.values()], float).T
        freedom = len(f1s) - int(np.linalg.matrix_rank(design))
        if freedom >= SPARE_TRIALS:
            break
        # Without the other axes, what differs along them counts as noise.
    inverse = np.linalg.pinv(design, rcond=1e-10)
    fitted = inverse @ f1s
    noise = math.sqrt(np.square(f1s - design @ fitted).sum() / freedom) if freedom else 0
    is_own = np.isclose(np.diag(inverse @ design), 1)
    slopes = {}
    for at, (name, column) in enumerate(wanted.items(), start=1 + len(held)):
        if is_own[at]:
            reach = (
                stdtrit(freedom, 0.975) * noise * np.linalg.norm(inverse[at]) if noise > NO_WIDTH else None
            )
            slopes[name] = Slope(float(fitted[at]), reach and float(reach), int(sum(column)))
    return slopes
