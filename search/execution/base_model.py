"""The model that a search starts from: it shapes the space, and travels from the driver to the workers."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from bertoxic.core.errors import BertoxicError
from bertoxic.core.settings import home
from bertoxic.detector import Detector
from bertoxic.recipe.schema import Recipe, anchor_paths
from bertoxic.training.inputs import Inputs
from bertoxic.training.warm_start import check_fit, shape_of, weights_version
from search.common.scratch import scratch_folder
from search.registry.serving.loading import detector_folder, is_saved_detector, pinned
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
    fixed = ", ".join(f"{key} at {value}" for key, value in shape.items() if value is not None)
    member = "the first member of the vote " if base.recipe.model.ensemble == "vote" else ""
    notify(f"Every trial starts from {member}{model}, which fixes {fixed}.")
    return space


def pack_base(inputs: Inputs) -> Files:
    """Workers need neither the registry nor the driver's disk."""
    if inputs.base_model is None:
        return {}
    name, version = inputs.base_model
    folder = _moved_with_home(name, version) or detector_folder(name)
    if not _has_version(folder, version):
        raise BertoxicError(
            f"The base model {name} is not the one that this search began with. Put that one back."
        )
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def _moved_with_home(name: str, version: str) -> Path | None:
    """Where this home has it, if the model is one that a search in an earlier home had kept."""
    inside = Path(name).parts[-4:]
    folder = home().joinpath(*inside)
    is_kept = inside[::2] == ("searches", "models") and is_saved_detector(folder)
    return folder if is_kept and _has_version(folder, version) else None


def _has_version(folder: Path, version: str) -> bool:
    return weights_version(Detector.load(folder, "cpu")) == version


def unpack_base(files: Files) -> Detector:
    with scratch_folder() as scratch:
        for name, content in files.items():
            Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
            Path(scratch, name).write_bytes(content)
        return Detector.load(scratch, "cpu")
