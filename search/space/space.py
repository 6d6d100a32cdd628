"""A Space is a set of recipes, with the settings of its search. It is checked whole when it is read."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any, Self

from optuna.distributions import BaseDistribution
from optuna.samplers import RandomSampler

from bertoxic.core.errors import BertoxicError
from bertoxic.recipe.conditions import matters
from bertoxic.recipe.config import fault, refuse_unknown
from bertoxic.recipe.plugins import with_names
from bertoxic.recipe.schema import Recipe, recipe_keys
from bertoxic.recipe.variants import KIND, variant
from search.space.conditions import Condition, parse_conditions, split_key
from search.space.distributions import Axis, spanning_axis
from search.space.grid import Listed, axes_of, expand, pick
from search.space.settings import SearchSettings
from search.space.space_file import (
    DATA_KEYS,
    RECIPE_KEYS,
    SEARCH_KEYS,
    Keys,
    Source,
    SpaceFile,
    anchored,
    axis_of,
    checked,
    options_of,
)

DEFAULTS = Recipe().all_keys()
RANDOM_DRAWS, EXAMPLES = 3000, 16


@dataclass(frozen=True)
class Space:
    settings: SearchSettings
    fixed: dict[str, Any]
    axes: dict[str, Axis]
    """In the recipe's order, in which a key comes after the one that it depends on."""
    start_with: list[dict[str, Any]]
    file: SpaceFile
    """With the overrides in it."""
    grid: list[Listed] = field(default_factory=list)
    """If the space lists its recipes: all that it holds. `axes` then has the keys in which they differ."""
    families: dict[str, "Space"] = field(default_factory=dict)
    """If it searches several `kinds`: the space of each, by name. `axes` then spans all of theirs."""

    @classmethod
    def load(cls, source: Source, overrides: Mapping[str, Any] | None = None) -> Self:
        """Paths in `overrides`, and in a dict, are relative to the working folder."""
        return cls.of(
            SpaceFile.read(source), overrides or {}, "space" if isinstance(source, Mapping) else source
        )

    @classmethod
    def of(cls, file: SpaceFile, overrides: Mapping[str, Any], source: str | Path = "space") -> Self:
        overrides = {key.removeprefix("space."): with_names(value) for key, value in overrides.items()}
        refuse_unknown((split_key(key)[1] for key in overrides), SEARCH_KEYS + RECIPE_KEYS, "--set")
        try:
            return cls._build(file.overridden(anchored(overrides, Path())))
        except BertoxicError as error:
            raise fault(source, str(error)) from None

    @classmethod
    def _build(cls, file: SpaceFile) -> Self:
        search_keys = {key: value for key, value in file.keys.items() if key in SEARCH_KEYS}
        shared = {key: value for key, value in file.keys.items() if key not in SEARCH_KEYS}
        settings = SearchSettings.from_keys(search_keys)
        if picked := pick(file.recipes, settings.only):
            if file.start_with or file.kinds:
                raise BertoxicError(
                    "listed recipes run in order, as they are. Leave out start_with and `kinds`."
                )
            grid = expand(list(map(_checked_entry, picked)), *_fixed_and_drawn(shared, settings))
            trials = min(len(grid), settings.budget.trials if "budget.trials" in search_keys else len(grid))
            settings = SearchSettings.from_keys(search_keys | {"budget.trials": trials})
            return cls(settings, *axes_of(grid), [listed.recipe.to_keys() for listed in grid], file, grid)

        def family(keys: Keys, entries: list[Keys]) -> Any:
            fixed, axes = _fixed_and_drawn(keys, settings)
            return cls(settings, fixed, axes, [_drawn_keys(entry, axes, fixed) for entry in entries], file)

        if not file.kinds:
            return family(shared, file.start_with)
        families: dict[str, Any] = {}
        for name, own in _picked_kinds(file).items():
            entries = [each for each in file.start_with if each.get(KIND, next(iter(file.kinds))) == name]
            families[name] = family(shared | own, [entry | {KIND: own[KIND]} for entry in entries])
        if len(families) == 1:
            return next(iter(families.values()))
        starts = [entry | {KIND: each.fixed[KIND]} for each in families.values() for entry in each.start_with]
        return cls(settings, *_spanning(list(families.values())), starts, file, families=families)

    def with_overrides(self, overrides: Mapping[str, Any]) -> Self:
        return self.of(self.file, overrides)

    def without(self, families: Collection[str]) -> Self:
        return replace(
            self, families={name: each for name, each in self.families.items() if name not in families}
        )

    @property
    def content(self) -> dict[str, Any]:
        return self.file.content

    @cached_property
    def base(self) -> Recipe:
        """The fixed keys, and defaults in place of the drawn ones."""
        return Recipe.from_keys(self.fixed)

    @property
    def conditions(self) -> list[Condition]:
        return parse_conditions(self.file.conditions, SEARCH_KEYS + RECIPE_KEYS)

    @property
    def each_family(self) -> dict[str, "Space"]:
        """By name. A space without `kinds` is its own only family, under an empty name."""
        return self.families or {"": self}

    def family_of(self, keys: Mapping[str, Any]) -> "Space":
        """The space that draws recipes of this kind and encoder: itself, unless it has several families."""
        alike = [each for name, each in self.families.items() if keys.get(KIND) in (name, each.fixed[KIND])]
        return max(alike, key=lambda each: keys.get("model.encoder") in each.encoders, default=self)

    @cached_property
    def encoders(self) -> list[str]:
        return list(dict.fromkeys(self.possible("model.encoder")))

    @cached_property
    def first_recipe(self) -> Recipe:
        return self.complete(self.baseline)

    @property
    def baseline(self) -> dict[str, Any]:
        """The drawn keys of the recipe to beat: the first of `start_with`, or else the defaults."""
        if self.families:
            first = next(iter(self.families.values()))
            return first.baseline | {KIND: first.fixed[KIND]}
        if self.start_with:
            # A list of recipes may begin with rows that nobody would ship, such as random guessing.
            networks = (keys for keys in self.start_with if "model.encoder" in keys and self.grid)
            return next(networks, self.start_with[0])
        return {
            key: DEFAULTS[key]
            if key in DEFAULTS and axis.params(DEFAULTS[key]) is not None
            else axis.middle()
            for key, axis in self.axes.items()
        }

    def draw(self, suggest: Callable[[str, BaseDistribution], Any]) -> Recipe:
        """A recipe from `suggest`, which is asked only for the parameters that matter."""
        keys = dict(self.fixed)
        for key, axis in self.axes.items():
            if matters(key, DEFAULTS | keys):
                keys[key] = axis.value(
                    {name: suggest(name, how) for name, how in axis.distributions().items()}
                )
        return Recipe.from_keys(keys)

    def samples(self, seed: int = 0) -> Iterator[Recipe]:
        """Random recipes, with repeats: enough to find what is left of a small space."""
        if self.grid:
            return (listed.recipe for listed in self.grid)
        unused: Any = None  # It reads neither the study nor the trial.
        draw = partial(RandomSampler(seed).sample_independent, unused, unused)
        return (self.draw(draw) for _ in range(RANDOM_DRAWS if self.axes else 1))

    @cached_property
    def examples(self) -> list[Recipe]:
        """A few different recipes of one family, which stand for it in an estimate."""
        recipes = [self.first_recipe, *islice(self.samples(), 4 * EXAMPLES)]
        return list({recipe.fingerprint(): recipe for recipe in recipes}.values())[:EXAMPLES]

    def has_more_than(self, fingerprints: Collection[str]) -> bool:
        recipes = (recipe for family in self.each_family.values() for recipe in family.samples())
        return any(recipe.fingerprint() not in fingerprints for recipe in recipes)

    def complete(self, keys: Mapping[str, Any]) -> Recipe:
        """A recipe of these keys. A drawn key that they lack gets its range's middle, or its first option."""
        if (family := self.family_of(keys)) is not self:
            return family.complete(keys)
        middles = {key: axis.middle() for key, axis in self.axes.items()}
        return Recipe.from_keys(self.fixed | middles | dict(keys))

    def params(self, keys: Mapping[str, Any]) -> dict[str, Any] | None:
        """Optuna's parameters for the drawn ones of these recipe keys, or None if one is out of range."""
        found = [axis.params(keys[key]) for key, axis in self.axes.items() if key in keys]
        return (
            None
            if None in found
            else {name: value for params in found for name, value in (params or {}).items()}
        )

    def holds(self, recipe: Recipe) -> bool:
        """Whether it could draw this recipe."""
        keys, base = recipe.to_keys(), self.base.all_keys()
        return self.params(keys) is not None and all(
            keys[key] == base.get(key) for key in keys.keys() - self.axes
        )

    @cached_property
    def distributions(self) -> dict[str, BaseDistribution]:
        return {name: how for axis in self.axes.values() for name, how in axis.distributions().items()}

    def possible(self, key: str) -> list[Any]:
        """The options or the ends of the range of a drawn key, or the one value of any other.

        A vote's members add theirs. A key that no kind of model here reads has none.
        """
        if self.families:
            values = (value for family in self.families.values() for value in family.possible(key))
            return list({json.dumps(value): value for value in values}.values())
        if not any(variant(kind).reads(key) for kind in self._own("model.kind")):
            return []
        members = self._own("model.members") if "vote" in self._own("model.ensemble") else []
        return self._own(key) + [keys[key] for vote in members for keys in vote if key in keys]

    @cached_property
    def keys_in_use(self) -> set[str]:
        """The keys that matter to some of its recipes."""
        if self.grid:
            return {key for keys in self.start_with for key in keys}
        if self.families:
            return {key for family in self.families.values() for key in family.keys_in_use}
        base = self.base.all_keys()
        changes = [{key: value} for key, axis in self.axes.items() for value in axis.extremes()] or [{}]
        changes = [{KIND: kind} | change for kind in self._own(KIND) for change in changes]
        return {
            key
            for key in recipe_keys([*self.fixed, *self.axes])
            if any(matters(key, base | change) for change in changes)
        }

    def uses(self, key: str) -> bool:
        """Whether a recipe key, which may begin with `kinds.NAME.`, has an effect on any of its recipes."""
        return any(split_key(key)[1] in family.keys_in_use for family in self._reached_by(key))

    def would_change(self, key: str, value: Any) -> bool:
        if key in SEARCH_KEYS:
            return self.file.keys.get(key) != value
        return any(each.possible(split_key(key)[1]) not in ([], [value]) for each in self._reached_by(key))

    def _reached_by(self, key: str) -> list["Space"]:
        if not (name := split_key(key)[0]):
            return [self]
        return [self.families.get(name, self)] if name in _picked_kinds(self.file) else []

    def name_of(self, keys: Mapping[str, Any]) -> str:
        """The name under which the space lists this recipe, if it does."""
        return self._names.get(Recipe.from_keys(keys).fingerprint(), "") if self.grid else ""

    @cached_property
    def _names(self) -> dict[str, str]:
        return {listed.recipe.fingerprint(): listed.name for listed in self.grid}

    def _own(self, key: str) -> list[Any]:
        return self.axes[key].extremes() if key in self.axes else [self.base.all_keys().get(key)]


def with_budget(overrides: Mapping[str, Any] | None, trials: int | None, time: str | None) -> dict[str, Any]:
    budget = {"budget.trials": trials, "budget.time": time}
    return dict(overrides or {}) | {key: value for key, value in budget.items() if value is not None}


def _fixed_and_drawn(keys: Keys, settings: SearchSettings) -> tuple[Keys, dict[str, Axis]]:
    axes = {key: axis for key in recipe_keys(keys) if (axis := axis_of(key, keys.get(key)))}
    if drawn_data := axes.keys() & DATA_KEYS:
        raise BertoxicError(
            f"{min(drawn_data)} cannot be drawn: trials on different data cannot be compared."
        )
    fixed = {key: checked(key, keys[key]) for key in keys if key not in axes}
    return {"train.seed": settings.seed} | fixed, axes


def _picked_kinds(file: SpaceFile) -> dict[str, Keys]:
    """The own keys of each family that `model.kind` picks by name."""
    for name, keys in file.kinds.items():
        if shared := [key for key in keys if key in DATA_KEYS or key in SEARCH_KEYS]:
            raise BertoxicError(f"kinds.{name} cannot set {shared[0]}, which all trials share.")
    kinds = {name: keys | {KIND: checked(KIND, keys.get(KIND, name))} for name, keys in file.kinds.items()}
    if KIND not in file.keys:
        return kinds
    picked: dict[str, Keys] = {}
    for wanted in options_of(KIND, file.keys[KIND]):
        picked[wanted] = kinds.get(wanted) or {KIND: checked(KIND, wanted)}
    return picked


def _spanning(families: list[Space]) -> tuple[Keys, dict[str, Axis]]:
    """The keys on which all the families agree, and an axis for each of the others."""
    fixed, axes, written = {}, {}, {key for each in families for key in each.fixed | each.axes}
    for key in filter(written.__contains__, recipe_keys(written)):
        users = [each for each in families if key in each.keys_in_use]
        values = [value for each in users for value in each.possible(key)]
        drawn = [each.axes[key] for each in users if key in each.axes]
        if drawn or key == KIND or any(value != values[0] for value in values):
            axes[key] = spanning_axis(key, values, drawn)
        elif values:
            fixed[key] = values[0]
    return fixed, axes


def _checked_entry(entry: Keys) -> Keys:
    if data := entry.keys() & DATA_KEYS:
        raise BertoxicError(f"a listed recipe cannot set {min(data)}: all trials share their data.")
    return {key: value if key == "name" else checked(key, value) for key, value in entry.items()}


def _drawn_keys(entry: Keys, axes: Mapping[str, Axis], fixed: Keys) -> Keys:
    """Of an entry of `start_with`. Optuna would ignore a stray key, and take a value out of range."""
    entry, base = (
        {key: checked(key, value) for key, value in entry.items()},
        Recipe.from_keys(fixed).all_keys(),
    )
    for key, value in entry.items():
        if key in axes and axes[key].params(value) is None:
            raise BertoxicError(
                f"start_with has {key}: {value}, which the space cannot draw. Widen the space."
            )
        if key not in axes and value != base.get(key):
            raise BertoxicError(
                f"start_with has {key}: {value}, but the space fixes it at {base.get(key)}. Draw it."
            )
    return {key: value for key, value in entry.items() if key in axes}
