"""A space as it is written: its parts, what it takes from the space that it extends, and overrides."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any, Self

from bertoxic.core.errors import BertoxicError, did_you_mean
from bertoxic.recipe.config import fault, flatten, is_option, read_yaml, refuse_unknown
from bertoxic.recipe.data_settings import FILE_KEYS
from bertoxic.recipe.plugins import with_names
from bertoxic.recipe.schema import Recipe, anchor_paths, recipe_keys
from bertoxic.recipe.variants import KIND
from bertoxic.upgrades import stamped, upgraded
from search.space.conditions import parse_conditions, split_key
from search.space.distributions import Axis, Choice, parse_axis, value_of
from search.space.settings import SearchSettings

RECIPE_KEYS, SEARCH_KEYS = Recipe.known_keys(), SearchSettings.known_keys()
DATA_KEYS = [key for key in RECIPE_KEYS if key.startswith("data.")]
LIST_KEYS = {"data.train", "data.toxic", "eda.operations", "model.members", "model.weights", "head.layers"}
GATE_FILES = ("gate.cases", "gate.posts")
PARTS = ("space", "kinds", "recipes", "extends")

# The name of a shipped space, a space file, or its content.
Source = str | Path | Mapping[str, Any]
Keys = dict[str, Any]


@dataclass(frozen=True)
class SpaceFile:
    """With dotted keys and absolute paths."""

    keys: Keys
    """Those of the search, and the recipe keys that all families share."""
    kinds: dict[str, Keys] = field(default_factory=dict)
    conditions: list[Keys] = field(default_factory=list)
    start_with: list[Keys] = field(default_factory=list)
    recipes: list[Keys] = field(default_factory=list)
    inherited: frozenset[str] = field(default=frozenset(), compare=False)
    """The keys that only the space which it extends has written."""

    @classmethod
    def read(cls, source: Source, folder: Path = Path(), children: tuple[Path, ...] = ()) -> Self:
        """`children` are the files that extend it."""
        if isinstance(source, Mapping):
            content, name = as_space_file(source), "space"
        else:
            path = locate(source, folder).resolve()
            if path in children:
                raise BertoxicError(f"{source} extends itself, directly or through other spaces.")
            content, name, folder, children = read_yaml(path), str(source), path.parent, (*children, path)
        content = upgraded("space", with_names(content), name)
        try:
            own = cls._parse(content, folder)
            if (parent := content.get("extends")) is None:
                return own
            return cls.read(parent, folder, children)._extended_by(own)  # noqa: SLF001
        except BertoxicError as error:
            raise fault(name, str(error)) from None

    @classmethod
    def _parse(cls, content: Keys, folder: Path) -> Self:
        top_keys = [*SEARCH_KEYS, *DATA_KEYS, *PARTS, "conditions", "start_with"]
        top = flatten(content, top_keys)
        if misplaced := [key for key in top if key in recipe_keys(top) and key not in DATA_KEYS]:
            raise BertoxicError(f"'{misplaced[0]}' belongs under `space:`, indented.")
        refuse_unknown(top, top_keys, None)
        if not top.keys() & PARTS:
            raise BertoxicError("there is no `space:` part, which lists the recipe keys to fix or draw.")
        shared, kinds = _recipe_keys(top.get("space") or {}, "space", folder), top.get("kinds") or {}
        if twice := shared.keys() & top.keys():
            raise BertoxicError(f"'{min(twice)}' is set twice. Keep one of them.")
        if not isinstance(kinds, Mapping):
            raise BertoxicError("kinds holds a part for each family, such as `ngram:`, with its own keys.")
        parse_conditions(conditions := top.get("conditions") or [], SEARCH_KEYS + RECIPE_KEYS)
        return cls(
            anchored({key: top[key] for key in top if key in SEARCH_KEYS + DATA_KEYS}, folder) | shared,
            {str(name): _recipe_keys(own or {}, f"kinds.{name}", folder) for name, own in kinds.items()},
            [entry | {"set": anchored(entry["set"], folder)} for entry in conditions],
            _entries(top.get("start_with") or [], "start_with", folder),
            _entries(top["recipes"] or None, "recipes", folder) if "recipes" in top else [],
        )

    def _extended_by(self, own: Self) -> Self:
        """Its keys are to this space what `--set` is to a file."""
        parent = replace(self, kinds=self.kinds | {name: {} for name in own.kinds if name not in self.kinds})
        parent = parent.overridden(own.written_keys)
        return replace(
            parent,
            conditions=parent.conditions + own.conditions,
            start_with=own.start_with or parent.start_with,
            recipes=own.recipes or parent.recipes,
            inherited=frozenset(parent.written_keys.keys() - own.written_keys.keys()),
        )

    def overridden(self, overrides: Mapping[str, Any]) -> Self:
        """A key replaces what any part of this space says of it. `kinds.NAME.KEY` does so in one family."""
        shared = {key: value for key, value in overrides.items() if not split_key(key)[0]}
        kinds = {name: _without(own, shared.keys() - {KIND}) for name, own in self.kinds.items()}
        for written, value in overrides.items():
            name, key = split_key(written)
            if name and name not in kinds:
                raise BertoxicError(
                    f"{written} names a kind that is not under `kinds`.{did_you_mean(name, kinds)}"
                )
            if name:
                kinds[name][key] = value

        def changes(condition: Keys) -> Keys:
            kept = (key for key in condition["set"] if not {key, split_key(key)[1]} & overrides.keys())
            return condition | {"set": {key: condition["set"][key] for key in kept}}

        def start(entry: Keys) -> Keys:
            family = entry.get(KIND, next(iter(kinds), ""))
            new = shared | {
                split_key(key)[1]: overrides[key] for key in overrides if split_key(key)[0] == family
            }
            kept = (
                key for key in entry if key not in new or (kinds and key == KIND) or _draws(key, new, entry)
            )
            return {key: entry[key] for key in kept}

        return replace(
            self,
            keys=self.keys | shared,
            kinds=kinds,
            conditions=list(map(changes, self.conditions)),
            start_with=list(map(start, self.start_with)),
            recipes=[_without(entry, shared) for entry in self.recipes],
        )

    @property
    def written_keys(self) -> Keys:
        """Its keys, each as `--set` would name it."""
        own = {
            f"kinds.{name}.{key}": value for name, keys in self.kinds.items() for key, value in keys.items()
        }
        return self.keys | own

    @property
    def content(self) -> Keys:
        """As a file that extends no other."""
        settings = {key: value for key, value in self.keys.items() if key in SEARCH_KEYS}
        parts = {name: getattr(self, name) for name in ("kinds", "conditions", "start_with", "recipes")}
        used = {name: part for name, part in parts.items() if part}
        return stamped("space", {**settings, "space": _without(self.keys, settings), **used})


def as_space_file(content: Mapping[str, Any]) -> Keys:
    """A dict may leave out `space:`, as a Tuner's `param_space` does."""
    if content.keys() & {"space", "kinds", "recipes"}:
        return dict(content)
    keys = flatten(content, SEARCH_KEYS + RECIPE_KEYS)
    refuse_unknown(keys, [*SEARCH_KEYS, *RECIPE_KEYS, "extends", "conditions", "start_with"], "space")
    recipe = {key: keys.pop(key) for key in recipe_keys(keys) if key in keys}
    return keys | {"space": recipe}


def shipped_spaces() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(str(files("search_spaces"))).glob("*.yaml"))}


def locate(space: str | Path, folder: Path = Path()) -> Path:
    shipped = shipped_spaces()
    if not isinstance(space, str | Path):
        raise BertoxicError(f"A space is a name, a file or a dict, not {space!r}.")
    if isinstance(space, str) and space in shipped:
        return shipped[space]
    if not (folder / space).exists():
        raise BertoxicError(
            f"'{space}' is neither a file nor a shipped space ({', '.join(shipped)})."
            f"{did_you_mean(str(space), shipped)}"
        )
    return folder / space


def anchored(keys: Mapping[str, Any], folder: Path) -> Keys:
    """Like `anchor_paths`, but also for the gate's files, for one family's keys, and inside a choice."""

    def anchor(key: str, value: Any) -> Any:
        if key == "model.encoder" and isinstance(value, Mapping) and isinstance(value.get("choice"), list):
            return {**value, "choice": [anchor(key, option) for option in value["choice"]]}
        like = "data.test" if key in GATE_FILES else key
        return anchor_paths({like: value}, folder)[like]

    return {key: anchor(split_key(key)[1], value) for key, value in keys.items()}


def axis_of(key: str, written: Any) -> Axis | None:
    """None for a fixed value."""
    if not isinstance(written, Mapping) or (key in FILE_KEYS and "choice" not in written):
        return None
    return parse_axis(key, written, partial(checked, key))


def options_of(key: str, written: Any) -> list[Any]:
    """A fixed value or the options of a choice, unchecked."""
    axis = parse_axis(key, written, lambda value: value) if isinstance(written, Mapping) else None
    return (axis or Choice(key, [written])).extremes()


def checked(key: str, value: Any) -> Any:
    """As a recipe holds it."""
    if isinstance(value, list) and key not in LIST_KEYS and not is_option(key):
        raise BertoxicError(f"{key} takes one value. To draw one of several, write {{choice: {value}}}.")
    return value_of(Recipe.from_keys({key: value}), key)


def _draws(key: str, written: Keys, entry: Keys) -> bool:
    axis = axis_of(key, written[key])
    return axis is not None and axis.params(checked(key, entry[key])) is not None


def _without(keys: Keys, others: Any) -> Keys:
    return {key: value for key, value in keys.items() if key not in others}


def _recipe_keys(section: Any, name: str, folder: Path) -> Keys:
    if not isinstance(section, Mapping):
        raise BertoxicError(f"{name} should hold `key: value` pairs, not {section!r}.")
    keys = flatten(section, RECIPE_KEYS)
    refuse_unknown(keys, RECIPE_KEYS, None)
    return anchored(keys, folder)


def _entries(entries: Any, part: str, folder: Path) -> list[Keys]:
    if not isinstance(entries, list) or not all(isinstance(entry, Mapping) for entry in entries):
        raise BertoxicError(
            f"{part} is a list: begin each entry with a dash, and give it `key: value` pairs."
        )
    names = [
        {"name": str(entry["name"])} if part == "recipes" and "name" in entry else {} for entry in entries
    ]
    return [
        name | _recipe_keys(_without(entry, name), part, folder)
        for name, entry in zip(names, entries, strict=True)
    ]
