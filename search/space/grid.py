"""A space that lists its recipes. Each is tried once, with every combination of the space's choices."""

import json
from collections.abc import Mapping, Sequence
from itertools import product
from math import prod
from typing import Any, NamedTuple

from bertoxic.core.errors import BertoxicError, did_you_mean
from bertoxic.recipe.config import is_option
from bertoxic.recipe.schema import Recipe, recipe_keys
from bertoxic.recipe.variants import KIND, variant
from search.space.distributions import Axis, Choice, show, value_of

MAX_RECIPES = 2000


class Listed(NamedTuple):
    name: str
    """Empty if the space gives it none."""
    recipe: Recipe


def expand(
    entries: Sequence[dict[str, Any]], fixed: Mapping[str, Any], axes: Mapping[str, Axis]
) -> list[Listed]:
    """An entry's own keys come before the space's. Recipes that come out the same count once."""
    for key, axis in axes.items():
        if not isinstance(axis, Choice):
            raise BertoxicError(
                f"a space that lists its recipes cannot draw {key}. Fix it, or give a choice."
            )
    options = {key: axis.extremes() for key, axis in axes.items()}
    if len(entries) * prod(map(len, options.values())) > MAX_RECIPES:
        raise BertoxicError(f"the grid has over {MAX_RECIPES:,} recipes. Leave out `recipes` to draw them.")
    grid: dict[str, Listed] = {}
    for values, entry in product(product(*options.values()), entries):
        keys = {key: value for key, value in entry.items() if key != "name"}
        chosen = {key: value for key, value in zip(options, values, strict=True) if key not in keys}
        recipe = Recipe.from_keys({**fixed, **chosen, **keys})
        used = recipe.to_keys()
        details = [f"{key.split('.')[1]}={show(value)}" for key, value in chosen.items() if key in used]
        name = " ".join([entry["name"], *details]) if "name" in entry else ""
        grid.setdefault(recipe.fingerprint(), Listed(name, recipe))
    return list(grid.values())


def pick(entries: Sequence[dict[str, Any]], names: Sequence[str]) -> list[dict[str, Any]]:
    """The entries of these names, or all of them if none is asked for."""
    known = [entry["name"] for entry in entries if "name" in entry]
    for name in known:
        if known.count(name) > 1:
            raise BertoxicError(f"two recipes are named '{name}'. Rename one of them.")
    for name in names:
        if name not in known:
            hint = did_you_mean(name, known) or (f" The names are: {', '.join(known)}." if known else "")
            raise BertoxicError(f"`only` names '{name}', but no listed recipe has that name.{hint}")
    return [entry for entry in entries if not names or entry.get("name") in names]


def axes_of(grid: Sequence[Listed]) -> tuple[dict[str, Any], dict[str, Axis]]:
    """The keys on which all the recipes agree, and a choice for each of the others."""
    fixed: dict[str, Any] = {}
    axes: dict[str, Axis] = {}
    used = [listed.recipe.to_keys() for listed in grid]
    # An option that one model leaves to its default must not be filled in from another.
    named = {key for keys in used for key in keys if is_option(key)}
    common = (key for key in named if all(key in keys for keys in used if variant(keys[KIND]).reads(key)))
    for key in recipe_keys(common):
        options = list({json.dumps(keys[key]): keys[key] for keys in used if key in keys}.values())
        if len(options) > 1:
            axes[key] = Choice(key, options)
        else:
            fixed[key] = options[0] if options else value_of(grid[0].recipe, key)
    return fixed, axes
