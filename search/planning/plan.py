"""The plan of a search. It is made once, before any compute, and then only read."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from bertoxic.data.sources import read_cases
from bertoxic.detector import Detector
from bertoxic.models.backbones.encoders import check_depth, count_layers
from bertoxic.models.backbones.hub import check_encoder
from bertoxic.recipe.layers import layer_numbers
from bertoxic.recipe.schema import Recipe, anchor_paths, describe_unused, members_of
from bertoxic.training.data_plan import DataPlan
from bertoxic.training.own_code import check_options
from bertoxic.training.warm_start import check_fit, shape_of
from search.common.durations import duration
from search.planning.facts import Facts
from search.registry.serving.loading import detector_folder, load_detector, pinned
from search.space.conditions import recipe_key
from search.space.distributions import value_of
from search.space.space import SEARCH_KEYS, Source, Space


class Change(NamedTuple):
    keys: dict[str, Any]
    reason: str

    def __str__(self) -> str:
        shown = (f"{key}={json.dumps(value)}".replace('"', "") for key, value in self.keys.items())
        return f"{self.reason}, so the search sets {', '.join(shown)}."


@dataclass(frozen=True)
class Plan:
    space: Space
    """With the overrides and the changes in it."""
    changes: list[Change]
    unused_keys: list[str]
    data: DataPlan

    def notices(self) -> Iterator[str]:
        yield from map(str, self.changes)
        yield from describe_unused(self.unused_keys)
        yield from self.data.notices
        if teacher := self.data.teacher:
            posts = len(self.data.inputs.trained_on(self.space.first_recipe))
            seconds = duration(posts / teacher.record.posts_per_second)
            yield f"The teacher first reads the posts to train on: up to {seconds} at its recorded speed."


def make_plan(source: Source, overrides: Mapping[str, Any], on_cluster: bool = False) -> Plan:
    """Whatever is wrong with the space or its data is refused here. Nothing is trained or stored."""
    space, changes, facts = resolve(source, overrides, on_cluster)
    for encoder in space.possible("model.encoder"):
        check_encoder(encoder, needs_weights=not facts.base)
    check_layers(space)
    written = Space.load(source)
    # A file's key that an override has silenced is no mistake.
    asked = {*facts.given, *(key for key in written.written_keys if not written.uses(key))} - {"model.kind"}
    unused = sorted(key for key in asked if recipe_key(key) not in SEARCH_KEYS and not space.uses(key))
    data = DataPlan.make(space.base.data, space.possible, facts.teacher, facts.base, facts.splits(space))
    for recipe in _each_shape(space):
        check_options(data.inputs, recipe)
    if cases := space.settings.gate.cases:
        data = replace(data, inputs=replace(data.inputs, cases=read_cases(cases, space.base.data)))
    return Plan(space, changes, unused, data)


def resolve(
    source: Source, overrides: Mapping[str, Any], on_cluster: bool = False
) -> tuple[Space, list[Change], Facts]:
    """The space under its own conditions. They never replace what the user set by name."""
    space, changes = Space.load(source, overrides), []
    given = {key.removeprefix("space."): value for key, value in overrides.items()}
    # An alias can move, perhaps to this very search's winner.
    models = {
        key: pinned(name) for key in ("teacher", "base_model") if (name := getattr(space.base.data, key))
    }
    space = space.with_overrides({f"data.{key}": name for key, name in models.items()})
    teacher = load_detector(models["teacher"]) if "teacher" in models else None
    base = Detector.load(detector_folder(models["base_model"]), "cpu") if "base_model" in models else None
    facts, kept = Facts(given, teacher, base, on_cluster), set(given)
    if base:
        shape = _shape_within(base, space, given)
        member = "the first member of the vote " if base.recipe.model.ensemble == "vote" else ""
        changes.append(Change(shape, f"Every trial starts from {member}{models['base_model']}"))
        space, kept = space.with_overrides(shape), kept | shape.keys()
    for condition in space.conditions:
        keys = {
            key: value
            for key, value in condition.keys.items()
            if not {key, recipe_key(key)} & kept and space.would_change(key, value)
        }
        if keys and all(facts.holds(fact, space) for fact in condition.facts):
            changes.append(Change(keys, condition.reason))
            space = space.with_overrides(keys)
    return space, changes, facts


def _shape_within(base: Detector, space: Space, given: Mapping[str, Any]) -> dict[str, Any]:
    """The keys that the base model fixes. What was asked for by name and does not fit them is refused."""
    shape = shape_of(base)
    for key, value in anchor_paths({key: given[key] for key in shape if key in given}, Path()).items():
        plain = value if isinstance(value, Mapping) else value_of(Recipe.from_keys({key: value}), key)
        check_fit(key, plain, shape[key])
    # The rows of a list would keep their names, and no longer be what those say.
    for listed in space.grid:
        check_fit("model.kind", listed.recipe.model.kind, shape["model.kind"])
    shaped = space.with_overrides(shape)
    for key, of_base in shape.items():
        for value in shaped.possible(key):  # Those of a vote's members are left.
            check_fit(key, value, of_base)
    return shape


def _each_shape(space: Space) -> list[Recipe]:
    """A recipe for each way in which the space can build a model, or a member of a vote."""
    keys = ("model.kind", "model.encoder", "head.layers", "model.depth")
    drawn = (
        family.complete({key: value for key, value in zip(keys, values, strict=True) if value is not None})
        for family in space.each_family.values()
        for values in product(*(family.possible(key) or [None] for key in keys))
    )
    return [
        member for recipe in [each.recipe for each in space.grid] or drawn for member in members_of(recipe)
    ]


def check_layers(space: Space) -> None:
    """Refuse layers that an encoder does not have."""
    for recipe in _each_shape(space):
        own, encoder = recipe.to_keys(), recipe.model.encoder
        if "head.layers" in own:
            layer_numbers(recipe.head.layers, encoder, count_layers(encoder))
        if depth := own.get("model.depth"):
            check_depth(depth, encoder)
