"""Strict reading of recipe and space files: YAML in, dotted keys out, one clear error."""

import re
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator

from bertoxic.core.errors import BertoxicError, did_you_mean

MAX_FILE_BYTES = 1_000_000
MAX_DEPTH = 20
MAX_VALUES = 100_000
# The section of a recipe that holds the keys of a user's own model. Any name can stand in it.
OPTIONS = "options"


class Settings(BaseModel):
    """Immutable, validated settings whose nested fields go by dotted keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_switch_for_number(cls, value: Any, info: ValidationInfo) -> Any:
        # pydantic would read `epochs: yes` as 1.
        if isinstance(value, bool) and cls.model_fields[str(info.field_name)].annotation is not bool:
            raise ValueError("this is not an on/off setting")
        return value

    @classmethod
    @cache
    def known_keys(cls) -> list[str]:
        keys: list[str] = []
        for name, field in cls.model_fields.items():
            nested = field.default.known_keys() if isinstance(field.default, Settings) else None
            keys += [f"{name}.{key}" for key in nested] if nested else [name]
        return [key for key in keys if key != OPTIONS]

    @classmethod
    def from_keys(cls, keys: Mapping[str, Any], source: str | Path | None = None) -> Self:
        """Build from dotted keys. `source` names their origin in an error."""
        refuse_unknown(keys, cls.known_keys(), source)
        nested: dict[str, Any] = {}
        for key, value in keys.items():
            section, _, name = key.rpartition(".")
            (nested.setdefault(section, {}) if section else nested)[name] = value
        try:
            return cls.model_validate(nested)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"])) + "."
            key = next(key for key in keys if place.startswith(f"{key}."))
            reason = first["msg"].removeprefix("Value error, ")
            raise fault(
                source, f"{key} cannot be {first['input']!r}: {reason[0].lower()}{reason[1:]}."
            ) from None


def fault(source: str | Path | None, message: str) -> BertoxicError:
    return BertoxicError(f"{source}: {message}" if source else message)


def is_option(key: str) -> bool:
    section, _, name = key.partition(".")
    return section == OPTIONS and name.isidentifier()


def refuse_unknown(keys: Iterable[str], known: Collection[str], source: str | Path | None) -> None:
    for key in keys:
        if key not in known and not (is_option(key) and "model.kind" in known):
            same_name = [candidate for candidate in known if candidate.endswith(f".{key}")]
            hint = f" Did you mean '{same_name[0]}'?" if same_name else did_you_mean(key, known)
            raise fault(source, f"unknown key '{key}'.{hint or ' The keys are: ' + ', '.join(known) + '.'}")


def flatten(
    nested: Mapping[Any, Any], leaves: Collection[str], source: str | Path | None = None
) -> dict[str, Any]:
    """Turn nested sections into dotted keys, leaving the values of `leaves` as they are."""
    flat: dict[str, Any] = {}
    sections = {leaf.rpartition(".")[0] for leaf in leaves if "." in leaf}
    if "model.kind" in leaves:
        sections.add(OPTIONS)

    def visit(prefix: str, section: Mapping[Any, Any]) -> None:
        for name, value in section.items():
            key = f"{prefix}{name}"
            is_section = key in sections
            if is_section and not isinstance(value, Mapping | None):
                example = next((leaf for leaf in leaves if leaf.startswith(f"{key}.")), f"{key}.NAME")
                raise fault(
                    source, f"'{key}' is a section, not a value. Set a key in it, such as '{example}'."
                )
            if is_section:
                visit(f"{key}.", value or {})
            elif key in flat:
                raise fault(source, f"'{key}' is set twice. Keep one of them.")
            else:
                flat[key] = value

    visit("", nested)
    return flat


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise fault(path, f"cannot be read: {error.strerror}.") from None
    if len(raw) > MAX_FILE_BYTES:
        raise fault(path, f"is over the limit of {MAX_FILE_BYTES:,} bytes for a space or recipe file.")
    content = parse_yaml(raw, path)
    if not isinstance(content, dict):
        raise fault(path, "should hold `key: value` lines.")
    return content


def parse_yaml(text: str | bytes, source: str | Path) -> Any:
    try:
        return yaml.load(text, _StrictLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = " Indent with spaces, not tabs." if "'\\t'" in str(error.problem) else ""
        raise fault(source, f"line {line}: {error.problem}.{hint}") from None
    except yaml.YAMLError:
        raise fault(source, "is not UTF-8 text. Save it as UTF-8.") from None
    except ValueError as error:
        raise fault(source, f"holds a value that YAML cannot read ({error}). Put it in quotes.") from None


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Read `--set KEY=VALUE` options; values are YAML."""
    keys = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise BertoxicError(f"--set takes KEY=VALUE, such as train.epochs=3, not '{assignment}'.")
        key = key.strip()
        # Under its key, so that the loader can tell the name of a class from a switch.
        named = f"toxic: {value}" if key.endswith("data.toxic") else None
        keys[key] = parse_yaml(named, f"--set {key}")["toxic"] if named else parse_yaml(value, f"--set {key}")
    return keys


class _StrictLoader(yaml.SafeLoader):
    """Refuses repeated keys, and files that are too deep or too large once aliases are expanded."""

    _depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise self._error(f"nested deeper than the limit of {MAX_DEPTH} levels", self.get_mark())
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node

    def construct_document(self, node: yaml.Node) -> Any:
        waiting, count = [node], 0
        while waiting:
            current = waiting.pop()
            count += 1
            if count > MAX_VALUES:
                raise self._error(f"holds more than the limit of {MAX_VALUES:,} values", current.start_mark)
            if isinstance(current, yaml.MappingNode):
                self._refuse_repeats(current)
                self._keep_class_names(current)
                waiting += [part for pair in current.value for part in pair]
            elif isinstance(current, yaml.SequenceNode):
                waiting += current.value
        return super().construct_document(node)

    def _refuse_repeats(self, mapping: yaml.MappingNode) -> None:
        seen = set()
        for key, _ in mapping.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise self._error(f"'{key.value}' is set twice. Keep one of them", key.start_mark)
                seen.add(key.value)

    @staticmethod
    def _keep_class_names(mapping: yaml.MappingNode) -> None:
        """OFF, the usual name for offensive posts, is no switch."""
        for key, value in mapping.value:
            if key.value in ("toxic", "data.toxic"):
                for item in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    item.tag = item.tag.replace("2002:bool", "2002:str")

    @staticmethod
    def _error(problem: str, mark: Any) -> yaml.MarkedYAMLError:
        return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


# PyYAML follows YAML 1.1, where 1e-5 is a string.
_StrictLoader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?\d+\.?\d*[eE][-+]?\d+$"), list("-+0123456789")
)
