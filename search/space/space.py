"""A Space is a set of recipes, with the settings of its search. It is checked whole when it is read."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from importlib.resources import files
from pathlib import Path
from typing import Any, Self

from optuna.distributions import BaseDistribution
from optuna.samplers import RandomSampler

from bertoxic.core.errors import BertoxicError, did_you_mean
from bertoxic.recipe.conditions import matters
from bertoxic.recipe.config import fault, flatten, is_option, read_yaml, refuse_unknown
from bertoxic.recipe.data_settings import FILE_KEYS
from bertoxic.recipe.schema import Recipe, anchor_paths, recipe_keys
from bertoxic.recipe.variants import KIND, variant
from bertoxic.upgrades import stamped, upgraded
from search.space.conditions import Condition, kind_of, parse_conditions, recipe_key
from search.space.distributions import Axis, parse_axis, spanning_axis, value_of
from search.space.grid import Listed, axes_of, expand, pick
from search.space.settings import SearchSettings

RECIPE_KEYS, DEFAULTS = Recipe.known_keys(), Recipe().all_keys()
DATA_KEYS = [key for key in RECIPE_KEYS if key.startswith("data.")]
SEARCH_KEYS = SearchSettings.known_keys()
RANDOM_DRAWS = 3000
LIST_KEYS = {"data.train", "data.toxic", "eda.operations", "model.members", "model.weights", "head.layers"}

# The name of a shipped space, a space file, or its content.
Source = str | Path | Mapping[str, Any]


@dataclass(frozen=True)
class Space:
    settings: SearchSettings
    fixed: dict[str, Any]
    axes: dict[str, Axis]
    """In the recipe's order, in which a key comes after the one that it depends on."""
    start_with: list[dict[str, Any]]
    content: dict[str, Any]
    """The same as a space file, with the overrides in it and every path absolute."""
    grid: list[Listed] = field(default_factory=list)
    """If the space lists its recipes: all that it holds. `axes` then has the keys in which they differ."""
    families: dict[str, "Space"] = field(default_factory=dict)
    """If it searches several `kinds`: the space of each. `axes` then spans all of theirs."""

    @classmethod
    def load(cls, space: Source, overrides: Mapping[str, Any] | None = None) -> Self:
        """Paths in `overrides`, and in a dict, are relative to the working folder."""
        if isinstance(space, Mapping):
            return cls.parse(as_space_file(space), overrides)
        path = locate(space)
        return cls.parse(read_yaml(path), overrides, path.parent, space)

    @classmethod
    def parse(
        cls,
        content: Mapping[str, Any],
        overrides: Mapping[str, Any] | None = None,
        folder: Path = Path(),
        source: str | Path = "space",
    ) -> Self:
        overrides = {key.removeprefix("space."): value for key, value in (overrides or {}).items()}
        refuse_unknown(map(recipe_key, overrides), SEARCH_KEYS + RECIPE_KEYS, "--set")
        content = upgraded("space", content, source)
        try:
            return cls._build(content, _anchor(overrides, Path()), folder)
        except BertoxicError as error:
            raise fault(source, str(error)) from None

    @classmethod
    def _build(cls, content: dict[str, Any], overrides: dict[str, Any], folder: Path) -> Self:
        top_keys = [*SEARCH_KEYS, *DATA_KEYS, "space", "kinds", "conditions", "start_with", "recipes"]
        top = flatten(content, top_keys)
        if misplaced := [key for key in top if key in recipe_keys(top) and key not in DATA_KEYS]:
            raise BertoxicError(f"'{misplaced[0]}' belongs under `space:`, indented.")
        refuse_unknown(top, top_keys, None)
        if not top.keys() & {"space", "kinds", "recipes"}:
            raise BertoxicError("there is no `space:` part, which lists the recipe keys to fix or draw.")
        keys = _recipe_keys(top.pop("space", None) or {}, "space", folder)
        entries = top.pop("start_with", None) or []
        if not isinstance(entries, list):
            raise BertoxicError("start_with is a list: begin each entry with a dash.")
        listed = _listed(top.pop("recipes"), overrides, folder) if "recipes" in top else []
        if listed and entries:
            raise BertoxicError("a space that lists its recipes runs them in order. Leave out start_with.")
        kinds = _kinds(top.pop("kinds", None) or {}, overrides, folder)
        if listed and kinds:
            raise BertoxicError("a listed recipe has its own keys already. Leave out `kinds`.")
        conditions = top.pop("conditions", None) or []
        parse_conditions(conditions, SEARCH_KEYS + RECIPE_KEYS)
        if twice := keys.keys() & top.keys():
            raise BertoxicError(f"'{min(twice)}' is set twice. Keep one of them.")

        given = _anchor(top, folder) | keys | overrides
        search_keys = {key: value for key, value in given.items() if key in SEARCH_KEYS}
        settings = SearchSettings.from_keys(search_keys)
        keys = {key: given[key] for key in recipe_keys(given) if key in given}
        conditions = [entry | {"set": _anchor(entry["set"], folder)} for entry in conditions]
        content = stamped("space", {**search_keys, "space": keys})
        content |= {name: part for name, part in {"kinds": kinds, "conditions": conditions}.items() if part}
        if picked := pick(listed, settings.only):
            grid = expand(picked, *_fixed_and_drawn(keys, settings))
            return cls._of_grid(grid, search_keys, content | {"recipes": listed})
        entries = [_recipe_keys(entry, "each entry of start_with", folder) for entry in entries]
        if not kinds:
            return cls._of_keys(keys, entries, settings, overrides, content)

        kind = keys.get(KIND, {"choice": list(kinds)})
        names = (
            parse_axis(KIND, kind, partial(_checked, KIND)).extremes()
            if isinstance(kind, Mapping)
            else [kind]
        )
        families: dict[str, Any] = {}
        for name in names:
            own = [entry for entry in entries if entry.get(KIND, next(iter(kinds))) == name]
            own_keys = keys | kinds.get(name, {}) | {KIND: name}
            families[name] = cls._of_keys(own_keys, own, settings, overrides, content)
        starts = [entry | {KIND: name} for name, family in families.items() for entry in family.start_with]
        content |= {"start_with": starts}
        if len(families) == 1:
            return replace(families[names[0]], content=content)
        return cls(settings, *_spanning(list(families.values())), starts, content, families=families)

    @classmethod
    def _of_keys(
        cls,
        keys: dict[str, Any],
        entries: list[dict[str, Any]],
        settings: SearchSettings,
        overrides: Mapping[str, Any],
        content: dict[str, Any],
    ) -> Self:
        fixed, axes = _fixed_and_drawn(keys, settings)
        overrides = {recipe_key(key): value for key, value in overrides.items()}
        start_with = []
        for entry in entries:
            kept = {key: _checked(key, entry[key]) for key in entry if key in axes or key not in overrides}
            start_with.append(_check_start(kept, axes, fixed, overrides))
        return cls(settings, fixed, axes, start_with, content | {"start_with": start_with})

    @classmethod
    def _of_grid(cls, grid: list[Listed], search_keys: dict[str, Any], content: dict[str, Any]) -> Self:
        trials = min(
            len(grid), SearchSettings.from_keys({"budget.trials": len(grid)} | search_keys).budget.trials
        )
        settings = SearchSettings.from_keys(search_keys | {"budget.trials": trials})
        return cls(settings, *axes_of(grid), [listed.recipe.to_keys() for listed in grid], content, grid)

    def with_overrides(self, overrides: Mapping[str, Any]) -> Self:
        return self.parse(self.content, overrides)

    @cached_property
    def base(self) -> Recipe:
        """The fixed keys, and defaults in place of the drawn ones."""
        return Recipe.from_keys(self.fixed)

    @property
    def conditions(self) -> list[Condition]:
        return parse_conditions(self.content.get("conditions", []), SEARCH_KEYS + RECIPE_KEYS)

    @property
    def each_family(self) -> dict[str, "Space"]:
        """By `model.kind`. A space without `kinds` is its own only family, under an empty name."""
        return self.families or {"": self}

    def family_of(self, keys: Mapping[str, Any]) -> "Space":
        """The space that draws recipes of this kind: itself, unless it has several families."""
        return self.families.get(keys.get(KIND, ""), self)

    @cached_property
    def first_recipe(self) -> Recipe:
        return self.complete(self.baseline)

    @property
    def baseline(self) -> dict[str, Any]:
        """The drawn keys of the recipe to beat: the first of `start_with`, or else the defaults."""
        if self.families:
            kind, first = next(iter(self.families.items()))
            return first.baseline | {KIND: kind}
        if self.start_with:
            # A list of recipes may begin with rows that nobody would ship, such as random guessing.
            networks = (keys for keys in self.start_with if "model.encoder" in keys and self.grid)
            return next(networks, self.start_with[0])
        return {
            key: axis.middle() if axis.params(DEFAULTS.get(key)) is None else DEFAULTS.get(key)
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
        keys = recipe_keys(base | self.axes)
        return {key for key in keys if any(matters(key, base | change) for change in changes)}

    @property
    def written_keys(self) -> set[str]:
        """The recipe keys that it names, each as `--set` would."""
        kinds = self.content.get("kinds", {})
        return {*self.content["space"], *(f"kinds.{kind}.{key}" for kind in kinds for key in kinds[kind])}

    def uses(self, key: str) -> bool:
        """Whether a recipe key, which may begin with `kinds.KIND.`, has an effect on any of its recipes."""
        return any(recipe_key(key) in family.keys_in_use for family in self._reached_by(key))

    def would_change(self, key: str, value: Any) -> bool:
        if key in SEARCH_KEYS:
            return self.content.get(key) != value
        return any(each.possible(recipe_key(key)) not in ([], [value]) for each in self._reached_by(key))

    def _reached_by(self, key: str) -> list["Space"]:
        if key == recipe_key(key):
            return [self]
        return [each for each in self.each_family.values() if each.possible(KIND) == [kind_of(key)]]

    def name_of(self, keys: Mapping[str, Any]) -> str:
        """The name under which the space lists this recipe, if it does."""
        return self._names.get(Recipe.from_keys(keys).fingerprint(), "") if self.grid else ""

    @cached_property
    def _names(self) -> dict[str, str]:
        return {listed.recipe.fingerprint(): listed.name for listed in self.grid}

    def _own(self, key: str) -> list[Any]:
        return self.axes[key].extremes() if key in self.axes else [value_of(self.base, key)]


def with_budget(overrides: Mapping[str, Any] | None, trials: int | None, time: str | None) -> dict[str, Any]:
    budget = {"budget.trials": trials, "budget.time": time}
    return dict(overrides or {}) | {key: value for key, value in budget.items() if value is not None}


def as_space_file(content: Mapping[str, Any]) -> dict[str, Any]:
    """A dict may leave out `space:`, as a Tuner's `param_space` does."""
    if content.keys() & {"space", "kinds", "recipes"}:
        return dict(content)
    keys = flatten(content, SEARCH_KEYS + RECIPE_KEYS)
    refuse_unknown(keys, [*SEARCH_KEYS, *RECIPE_KEYS, "conditions", "start_with"], "space")
    recipe = {key: keys.pop(key) for key in recipe_keys(keys) if key in keys}
    return keys | {"space": recipe}


def shipped_spaces() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(str(files("search_spaces"))).glob("*.yaml"))}


def locate(space: str | Path) -> Path:
    shipped = shipped_spaces()
    if isinstance(space, str) and space in shipped:
        return shipped[space]
    if not isinstance(space, str | Path):
        raise BertoxicError(f"A space is a name, a file or a dict, not {space!r}.")
    if not Path(space).exists():
        raise BertoxicError(
            f"'{space}' is neither a file nor a shipped space ({', '.join(shipped)})."
            f"{did_you_mean(str(space), shipped)}"
        )
    return Path(space)


def _recipe_keys(section: Any, name: str, folder: Path) -> dict[str, Any]:
    if not isinstance(section, Mapping):
        raise BertoxicError(f"{name} should hold `key: value` pairs, not {section!r}.")
    keys = flatten(section, RECIPE_KEYS)
    refuse_unknown(keys, RECIPE_KEYS, None)
    return _anchor(keys, folder)


def _fixed_and_drawn(
    keys: Mapping[str, Any], settings: SearchSettings
) -> tuple[dict[str, Any], dict[str, Axis]]:
    axes = {
        key: parse_axis(key, keys[key], partial(_checked, key))
        for key in recipe_keys(keys)
        if isinstance(keys.get(key), Mapping) and (key not in FILE_KEYS or "choice" in keys[key])
    }
    if drawn_data := axes.keys() & DATA_KEYS:
        raise BertoxicError(
            f"{min(drawn_data)} cannot be drawn: trials on different data cannot be compared."
        )
    fixed = {key: _checked(key, keys[key]) for key in keys if key not in axes}
    return {"train.seed": settings.seed} | fixed, axes


def _kinds(section: Any, overrides: Mapping[str, Any], folder: Path) -> dict[str, dict[str, Any]]:
    """Each kind's own keys, with the overrides that name it, and without those that are for all."""
    if not isinstance(section, Mapping):
        raise BertoxicError("kinds holds a part for each model.kind, such as `ngram:`, with its own keys.")
    kinds = {}
    for kind, keys in section.items():
        own = _recipe_keys(keys or {}, f"kinds.{kind}", folder)
        kinds[_checked(KIND, kind)] = {key: value for key, value in own.items() if key not in overrides}
    for key, value in overrides.items():
        if kind := kind_of(key):
            if kind not in kinds:
                raise BertoxicError(
                    f"{key} names a kind that is not under `kinds`.{did_you_mean(kind, kinds)}"
                )
            kinds[kind] |= _anchor({recipe_key(key): value}, Path())
    for kind, keys in kinds.items():
        if shared := keys.keys() - {*recipe_keys(keys)} or keys.keys() & {KIND, *DATA_KEYS}:
            raise BertoxicError(f"kinds.{kind} cannot set {min(shared)}, which all trials share.")
    return kinds


def _spanning(families: list[Space]) -> tuple[dict[str, Any], dict[str, Axis]]:
    """The keys on which all the families agree, and an axis for each of the others."""
    fixed, axes = {}, {}
    named = {key for each in families for key in each.fixed | each.axes}
    for key in filter(named.__contains__, recipe_keys(named)):
        users = [each for each in families if key in each.keys_in_use]
        values = [value for each in users for value in each.possible(key)]
        drawn = [each.axes[key] for each in users if key in each.axes]
        if drawn or any(value != values[0] for value in values):
            axes[key] = spanning_axis(key, values, drawn)
        elif values:
            fixed[key] = values[0]
    return fixed, axes


def _listed(entries: Any, overrides: Mapping[str, Any], folder: Path) -> list[dict[str, Any]]:
    """The entries of `recipes`, checked, and without the keys that `overrides` set for all of them."""
    if not isinstance(entries, list) or not entries or not all(isinstance(keys, Mapping) for keys in entries):
        raise BertoxicError(
            "recipes is a list: begin each entry with a dash, and give it `key: value` pairs."
        )
    listed = []
    for entry in entries:
        keys = _recipe_keys({key: entry[key] for key in entry if key != "name"}, "a recipe", folder)
        if data := keys.keys() & DATA_KEYS:
            raise BertoxicError(f"a listed recipe cannot set {min(data)}: all trials share their data.")
        kept = {key: _checked(key, value) for key, value in keys.items() if key not in overrides}
        listed.append(({"name": str(entry["name"])} if "name" in entry else {}) | kept)
    return listed


def _anchor(keys: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Like `anchor_paths`, but also for the gate's cases, and inside a choice of encoders."""
    anchored = anchor_paths(keys, folder)
    if cases := keys.get("gate.cases"):
        anchored["gate.cases"] = anchor_paths({"data.test": cases}, folder)["data.test"]
    match keys.get("model.encoder"):
        case {"choice": [*options], **others}:
            options = [anchor_paths({"model.encoder": option}, folder)["model.encoder"] for option in options]
            anchored["model.encoder"] = {"choice": options, **others}
    return anchored


def _checked(key: str, value: Any) -> Any:
    if isinstance(value, list) and key not in LIST_KEYS and not is_option(key):
        raise BertoxicError(f"{key} takes one value. To draw one of several, write {{choice: {value}}}.")
    return value_of(Recipe.from_keys({key: value}), key)


def _check_start(
    entry: dict[str, Any], axes: Mapping[str, Axis], fixed: Mapping[str, Any], overrides: Mapping[str, Any]
) -> dict[str, Any]:
    """The entry's drawn keys. Optuna would ignore a stray key, and take a value out of range."""
    base = Recipe.from_keys(fixed)
    inside = {
        key: value for key, value in entry.items() if key in axes and axes[key].params(value) is not None
    }
    for key in sorted(entry.keys() - inside.keys() - overrides.keys()):
        if key in axes:
            raise BertoxicError(
                f"start_with has {key}: {entry[key]}, which the space cannot draw. Widen the space."
            )
        if entry[key] != (value := value_of(base, key)):
            raise BertoxicError(
                f"start_with has {key}: {entry[key]}, but the space fixes it at {value}. Draw it."
            )
    return inside
