"""Fit a space to the data and the machine: its conditions, what its keys need, and its encoders."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from bertoxic.detector import Detector
from bertoxic.recipe.needs import needs_of
from bertoxic.recipe.schema import Recipe, anchor_paths
from bertoxic.recipe.variants import BACKBONES, KIND
from bertoxic.training.warm_start import check_fit, shape_of
from search.planning.facts import UNMET, Facts
from search.registry.serving.loading import detector_folder, load_detector, pinned
from search.space.conditions import Fact, split_key
from search.space.distributions import value_of
from search.space.space import DEFAULTS, Space
from search.space.space_file import RECIPE_KEYS, Source


class Change(NamedTuple):
    keys: dict[str, Any]
    reason: str

    def __str__(self) -> str:
        shown = (f"{key}={json.dumps(value)}".replace('"', "") for key, value in self.keys.items())
        return f"{self.reason}, so the search sets {', '.join(shown)}."


def resolve(
    source: Source, overrides: Mapping[str, Any], on_cluster: bool = False
) -> tuple[Space, list[Change], Facts]:
    """The space as it suits the data and the machine. What the overrides set stays as it is."""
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

    def change(keys: Mapping[str, Any], reason: str, wanted: Collection[tuple[Fact, bool]] = ()) -> None:
        nonlocal space
        keys = {key: value for key, value in keys.items() if space.would_change(key, value)}
        # The facts come last, as some take a download to find out.
        if keys and all(facts.holds(fact, space) == truth for fact, truth in wanted):
            changes.append(Change(dict(keys), reason))
            space = space.with_overrides(keys)

    for condition in space.conditions:
        change(condition.keys, condition.reason, [(fact, True) for fact in condition.facts])
    change(_stand_ins(given), "A key of `train` was given")
    for fact, reason in UNMET.items():
        change(_without_need(space, fact, kept), reason, [(Fact.parse(fact, RECIPE_KEYS), False)])
    if missing := [name for name in _optional_encoders(space, kept) if not facts.has_encoder(name)]:
        change(
            _without_encoders(space, missing), f"{' and '.join(missing)} cannot be had from huggingface.co"
        )
    return space, changes, facts


def _stand_ins(given: Collection[str]) -> dict[str, Any]:
    """A backbone's own key, such as head.learning_rate, gives way to an override of the one in `train`."""
    sections = filter(None, (each.section for each in BACKBONES.values()))
    keys = (
        key.replace("train", section, 1) for section in sections for key in given if key.startswith("train.")
    )
    return {key: None for key in keys if key in RECIPE_KEYS and key not in given}


def _without_need(space: Space, fact: str, kept: Collection[str]) -> dict[str, Any]:
    """The overrides that leave out all that needs this fact. A listed recipe stays what its name says."""
    spared = {split_key(key)[1] for key in kept}.union(*space.file.recipes)
    needing = {key: needs for key, needs in needs_of(Recipe) if fact in needs.facts and key not in spared}
    written = {name: (split_key(name)[1], value) for name, value in space.file.written_keys.items()}
    keys = {
        name: needing[key].left_out(value, DEFAULTS[key])
        for name, (key, value) in written.items()
        if key in needing
    }
    return keys if any(keys[name] != written[name][1] for name in keys) else {}


def _optional_encoders(space: Space, kept: Collection[str]) -> list[str]:
    """A search across families goes on without one, unless it was asked for."""
    is_asked_for = any(split_key(key)[1] == "model.encoder" for key in kept)
    return space.encoders if space.families and not is_asked_for else []


def _without_encoders(space: Space, missing: Collection[str]) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    names = []
    for name, family in space.families.items():
        rest = [encoder for encoder in family.encoders if encoder not in missing]
        if rest or not family.encoders:
            names.append(name)
        if rest and rest != family.encoders:
            keys[f"kinds.{name}.model.encoder"] = {"choice": rest}
    return keys | {KIND: {"choice": names}} if 0 < len(names) < len(space.families) else keys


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
