"""The data of a search, read once at its start and stored with it, so that it resumes anywhere."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bertoxic.augment.eda import NEED_SYNONYMS, vocabulary
from bertoxic.augment.thesaurus import Thesaurus, build_thesaurus, find_wordnet
from bertoxic.data import checks
from bertoxic.data.hatexplain import HateXplain, load_hatexplain
from bertoxic.data.splits import Splits, load_splits
from bertoxic.errors import MissingResourceError
from search.spaces.space import Space

Notify = Callable[[str], None]


@dataclass(frozen=True)
class Inputs:
    splits: Splits
    hatexplain: HateXplain
    thesaurus: Thesaurus


def load_space(source: str | Path, overrides: Mapping[str, Any], notify: Notify) -> Space:
    """Only `quick`, the demo, makes do with what this machine has."""
    space = Space.load(source, overrides)
    return _within_reach(space, overrides, notify) if source == "quick" else space


def read_inputs(space: Space, notify: Notify) -> Inputs:
    splits = load_splits(space.base.data)
    for warning in checks.warnings({"train": splits.train, "dev": splits.dev}):
        notify(warning)
    hatexplain = load_hatexplain() if _needs_hatexplain(space) else HateXplain([], 0)
    if hatexplain.skipped:
        notify(f"Skipped {hatexplain.skipped} HateXplain posts whose rationales do not fit their words.")
    return Inputs(
        splits, hatexplain, build_thesaurus(vocabulary(splits.train)) if _needs_synonyms(space) else {}
    )


def _within_reach(space: Space, overrides: Mapping[str, Any], notify: Notify) -> Space:
    """Whatever the user asked for by name is not replaced."""
    changes: dict[str, Any] = {}
    if "data.train" not in overrides and not _is_at_hand(lambda: load_splits(space.base.data)):
        notify(
            "The SemEval data cannot be had (see `bertoxic data fetch`): "
            "using the bundled, model-labelled sample."
        )
        changes = {
            "data.train": "sample:train",
            "registry_name": "bertoxic-sample",
            "hatexplain.filter": "none",
        }
    elif (
        _needs_hatexplain(space) and "hatexplain.filter" not in overrides and not _is_at_hand(load_hatexplain)
    ):
        notify("HateXplain cannot be had (see `bertoxic data fetch`): leaving it out.")
        changes = {"hatexplain.filter": "none"}
    if "eda.operations" not in overrides and not _is_at_hand(find_wordnet):
        notify("WordNet is not installed (`python -m nltk.downloader wordnet`): leaving out EDA's sr and ri.")
        changes["eda.operations"] = {"subset": ["rs", "rd"]}
    return space.with_overrides({key: value for key, value in changes.items() if key not in overrides})


def _is_at_hand(load: Callable[[], object]) -> bool:
    try:
        load()
    except MissingResourceError:
        return False
    return True


def _needs_hatexplain(space: Space) -> bool:
    return space.possible("hatexplain.filter") != ["none"]


def _needs_synonyms(space: Space) -> bool:
    return any(
        operation in NEED_SYNONYMS for subset in space.possible("eda.operations") for operation in subset
    )
