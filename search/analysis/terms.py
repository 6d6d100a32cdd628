"""A space's drawn settings as the columns of a linear model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bertoxic.recipe.variants import ENSEMBLE, KIND
from search.space.distributions import Axis, Choice, Range, Subset, spanning_axis
from search.space.space import Space
from search.store.runs import Run

WITHOUT = "without"
# Each key that switches a technique: its name, and the value that is off. Ensembles go by their own names.
SWITCHES: dict[str, tuple[str, Any]] = {
    "eda.operations": ("EDA", []),
    "hatexplain.filter": ("HateXplain", "none"),
    ENSEMBLE: ("", "none"),
    "train.harmless_comments": ("Harmless comments", 0),
    "train.group_swaps": ("Group swaps", 0),
    "train.respellings": ("Respellings", 0),
    "train.harmless_lookalikes": ("Look-alikes", 0),
    "train.harmless_sentences": ("Harmless sentences", 0),
    "train.harmless_noise": ("Random words", 0),
    "train.soft_targets": ("Soft targets", False),
    "train.rated_posts": ("Rated posts", 0),
    "train.teacher_weight": ("Distillation", 0),
    "train.unlabelled_posts": ("Unlabelled posts", 0),
}
ENSEMBLE_NAMES = {"late_fusion": "Late fusion", "multi_task": "Multi-task", "vote": "A vote"}


@dataclass(frozen=True)
class Term:
    """One value of a key against another. For a range, its high end against its low one."""

    axis: Axis
    value: Any
    against: Any

    @property
    def key(self) -> str:
        return self.axis.key

    def level(self, value: Any) -> float:
        """1 at its value, and 0 at the one that it is held against."""
        if isinstance(self.axis, Range):
            scale = math.log if self.axis.distribution.log else float
            return (scale(value) - scale(self.against)) / (scale(self.value) - scale(self.against))
        return float(self.value in value if isinstance(self.axis, Subset) else self.value == value)


def terms_of(space: Space, families: Sequence[Space]) -> list[list[Term]]:
    """Those of each key that these families draw: the kind of model, the techniques, and then the rest."""
    found = []
    for key in sorted(space.axes, key=lambda key: (key != KIND, key not in SWITCHES)):
        drawing = [family for family in families if key in family.axes and key in family.keys_in_use]
        if key == KIND and space.families:
            axis: Axis = Choice(KIND, [name for name, family in space.families.items() if family in families])
        elif drawing and key != "train.seed":
            own = [family.axes[key] for family in drawing]
            axis = spanning_axis(key, [value for each in own for value in each.extremes()], own)
        else:
            continue
        if isinstance(axis, Subset):
            found.append([Term(axis, member, WITHOUT) for member in axis.members])
            continue
        options = axis.extremes()
        usual = [SWITCHES[key][1]] if key in SWITCHES else []
        usual += [family.baseline.get(key) for family in drawing if isinstance(axis, Choice)]
        against = next((value for value in usual if value in options), options[0])
        found.append([Term(axis, value, against) for value in options if value != against])
    return list(filter(None, found))


def drawn_values(space: Space, key: str, runs: Sequence[Run]) -> dict[int, Any]:
    """By their place, for the runs that drew this key and to which it matters."""
    if key == KIND and space.families:
        return {place: run.family for place, run in enumerate(runs)}
    return {
        place: run.recipe[key]
        for place, run in enumerate(runs)
        if key in run.recipe and key in space.families.get(run.family, space).axes
    }


def columns(
    terms: Sequence[Term], values: Mapping[int, Any], count: int, centred: bool
) -> NDArray[np.float64]:
    """For the terms of one key. If they are centred, EDA's operations count at the average alpha."""
    mean = 1 / (len(terms) + 1) if isinstance(terms[0].axis, Choice) else 0.5
    middle = mean if centred else 0
    found = np.zeros((count, len(terms)))
    for place, value in values.items():
        found[place] = [term.level(value) - middle for term in terms]
    return found
