"""The model that a search starts from: it shapes the space, and travels from the driver to the workers."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from bertoxic.core.errors import BertoxicError
from bertoxic.core.recipe import Recipe, anchor_paths
from bertoxic.core.settings import home
from bertoxic.detector import Detector
from bertoxic.training.inputs import Inputs
from bertoxic.training.warm_start import check_fit, shape_of, weights_version
from search.common.scratch import scratch_folder
from search.registry.loading import detector_folder, pinned
from search.space.distributions import value_of
from search.space.space import Space

# A saved detector: each file's content, by its path in the folder.
Files = dict[str, bytes]


def load_base(model: str) -> Detector:
    """On the CPU, as it is only copied from."""
    return Detector.load(detector_folder(model), "cpu")


def starting_from(
    model: str, space: Space, overrides: Mapping[str, Any], notify: Callable[[str], None]
) -> Space:
    """The space with its base model pinned, and fixed in that model's shape."""
    model = pinned(model)
    base = load_base(model)
    shape = shape_of(base)
    asked = anchor_paths({key: overrides[key] for key in shape if key in overrides}, Path())
    for key, value in asked.items():
        plain = value if isinstance(value, Mapping) else value_of(Recipe.from_keys({key: value}), key)
        check_fit(key, plain, shape[key])
    # The rows of a list would keep their names, and no longer be what those say.
    for listed in space.grid:
        check_fit("model.kind", listed.recipe.model.kind, shape["model.kind"])
    space = space.with_overrides({"data.base_model": model, **shape})
    for key, of_base in shape.items():
        for value in space.possible(key):  # Those of a vote's members are left.
            check_fit(key, value, of_base)
    fixed = ", ".join(f"{key} at {value}" for key, value in shape.items())
    member = "the first member of the vote " if base.recipe.model.ensemble == "vote" else ""
    notify(f"Every trial starts from {member}{model}, which fixes {fixed}.")
    return space


def pack_base(inputs: Inputs) -> Files:
    """Workers need neither the registry nor the driver's disk."""
    if inputs.base_model is None:
        return {}
    name, version = inputs.base_model
    # A search's kept model may have moved along with the home.
    in_home = home().joinpath(*Path(name).parts[-4:])
    has_moved = Path(name).parts[-4::2] == ("searches", "models") and in_home.is_dir()
    folder = in_home if has_moved else detector_folder(name)
    if weights_version(Detector.load(folder, "cpu")) != version:
        raise BertoxicError(
            f"The base model {name} is not the one that this search began with. Put that one back."
        )
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def unpack_base(files: Files) -> Detector:
    with scratch_folder() as scratch:
        for name, content in files.items():
            Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, name).write_bytes(content)
        return Detector.load(scratch, "cpu")
