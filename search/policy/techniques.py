"""The techniques that a space varies, and the runs that differ in one of them alone."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from bertoxic.recipe.schema import Recipe
from bertoxic.recipe.variants import ENSEMBLE
from search.space.distributions import show
from search.space.space import Space
from search.store.runs import Run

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

Keys = Mapping[str, Any]


@dataclass(frozen=True)
class Technique:
    name: str
    key: str
    off: Any
    options: tuple[Any, ...] = ()
    """The values that count as on. Unset: all but `off`."""

    def is_on(self, keys: Keys) -> bool:
        value = keys.get(self.key, self.off)
        return value in self.options if self.options else value != self.off

    def without(self, keys: Keys) -> dict[str, Any]:
        return {**keys, self.key: self.off}

    def own_keys(self, keys: Keys) -> dict[str, Any]:
        """Its switch, and the keys that matter only while that is on."""
        others = Recipe.from_keys(self.without(keys)).to_keys().keys() - {self.key}
        return {key: value for key, value in keys.items() if key not in others}


class Pair(NamedTuple):
    on: Run
    off: Run


def varied_techniques(space: Space) -> list[Technique]:
    """Those that the space switches, or gives in several amounts. In a list, any single change counts."""
    found, space = [], space.family_of(space.baseline)
    for key, (name, off) in SWITCHES.items():
        if (axis := space.axes.get(key)) and axis.params(off) is not None:
            if name:
                found.append(Technique(name, key, off))
            else:
                options = [option for option in axis.extremes() if option != off]
                found += [Technique(ENSEMBLE_NAMES.get(each, each), key, off, (each,)) for each in options]
    found = [
        technique
        for technique in found
        if any(value != technique.off for value in space.possible(technique.key))
    ]
    switched, plain = {"train.seed", *(technique.key for technique in found)}, space.baseline
    for key in (key for key in space.axes if key in plain and key not in switched):
        if key in SWITCHES and key != ENSEMBLE and not space.grid:
            # It is never off here, so the question is whether another amount does better.
            for option in list(space.axes[key].alternatives(plain[key]).values())[-1:]:
                name = f"{SWITCHES[key][0]} ({show(option)} in place of {show(plain[key])})"
                found.append(Technique(name, key, plain[key], (option,)))
        for option in (option for option in space.possible(key) if option != plain[key]):
            name = f"{key} = {show(option)}, in place of {show(plain[key])}"
            technique = Technique(name, key, plain[key], (option,))
            if key == ENSEMBLE or _is_a_single_change(technique, space):
                found.append(technique)
    return found


def ablations_of(space: Space, keys: Keys) -> list[Technique]:
    """Each single change to this recipe: another option of a choice, or the far end of a range."""
    return [
        Technique(name, key, keys[key], (value,))
        for key, axis in space.family_of(keys).axes.items()
        if key in keys and key != "train.seed"
        for name, value in axis.alternatives(keys[key]).items()
    ]


def pairs_of(technique: Technique, runs: Iterable[Run]) -> list[Pair]:
    """Each run that has the technique, with the one that has the same recipe and seed without it."""
    runs = [run for run in runs if run.kind != "vote" and technique.key in run.recipe]
    plain = {fingerprint(run.recipe): run for run in runs if run.recipe[technique.key] == technique.off}
    # An ablation that turns a technique off no longer says how it was set.
    unchanged = {(run.of, run.recipe["train.seed"]): run for run in runs if run.of and not run.change}

    def partner_of(run: Run) -> Run | None:
        if run.change == technique.name:
            return unchanged.get((str(run.of), run.recipe["train.seed"]))
        return plain.get(fingerprint(technique.without(run.recipe)))

    return [Pair(run, other) for run in runs if technique.is_on(run.recipe) and (other := partner_of(run))]


def fingerprint(keys: Keys, *ignored: str) -> str:
    return _fingerprint(json.dumps(keys), ignored)


@lru_cache(maxsize=100_000)
def _fingerprint(keys: str, ignored: tuple[str, ...]) -> str:
    return Recipe.from_keys(json.loads(keys)).fingerprint(*ignored)


def _is_a_single_change(technique: Technique, space: Space) -> bool:
    listed = space.start_with if space.grid else []
    return any(technique.is_on(keys) and technique.without(keys) in listed for keys in listed)
