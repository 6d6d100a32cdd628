"""Shipped spaces give way to what the user sets. Whatever the user asked for by name is not replaced."""

from collections.abc import Callable, Mapping
from typing import Any

from bertoxic.core.errors import MissingResourceError
from bertoxic.data.augment.thesaurus import find_wordnet
from bertoxic.data.datasets.hatexplain import load_hatexplain
from bertoxic.data.datasets.raters import raters_files
from bertoxic.data.datasets.wikipedia import load_wikipedia
from bertoxic.data.sources import source_file
from bertoxic.data.splits import load_splits
from search.space.space import Space

Notify = Callable[[str], None]
WITHOUT_RATERS: dict[str, Any] = {"train.soft_targets": False, "train.rated_posts": 0}


def giving_way(name: str, space: Space, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """The changes without which the user's keys would be refused, or have no effect."""
    data = space.base.data
    changes: dict[str, Any] = {}
    if data.teacher or data.base_model:
        changes["data.folds"] = 0
    if "train.learning_rate" in overrides and name in {"quick", "best"}:
        changes["head.learning_rate"] = None
    if name in {"best", "small"} and "semeval:train" not in data.train_sources:
        changes |= WITHOUT_RATERS | {"data.unlabelled": None}
    if "model.encoder" in overrides and not data.base_model:
        # The layers are numbered for the space's own encoders.
        if name == "best":
            changes["head.layers"] = {"choice": [["25%", "50%"], ["25%"], ["50%"]]}
        if name == "small":
            changes["model.depth"] = None
    return {key: value for key, value in changes.items() if key not in overrides}


def within_reach(space: Space, overrides: Mapping[str, Any], notify: Notify) -> Space:
    """`quick` makes do with what this machine has."""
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
            "train.harmless_comments": 0,
        }
    elif (
        _needs_hatexplain(space) and "hatexplain.filter" not in overrides and not _is_at_hand(load_hatexplain)
    ):
        notify("HateXplain cannot be had (see `bertoxic data fetch`): leaving it out.")
        changes = {"hatexplain.filter": "none"}
    uses_semeval = "semeval:train" in space.base.data.train_sources and "data.train" not in changes
    from_raters = {
        key: off for key, off in WITHOUT_RATERS.items() if any(space.possible(key)) and key not in overrides
    }
    if from_raters and not uses_semeval:
        changes |= from_raters
    elif from_raters and not _is_at_hand(raters_files):
        notify("The raters' votes cannot be had (see `bertoxic data fetch`): training on the gold spans.")
        changes |= from_raters
    elif "train.rated_posts" in from_raters and not _may_add_rated_posts(space, notify):
        changes["train.rated_posts"] = 0
    wants_comments = any(space.possible("train.harmless_comments")) and "data.train" not in changes
    if wants_comments and "train.harmless_comments" not in overrides and not _is_at_hand(load_wikipedia):
        notify("Wikipedia's comments cannot be had (see `bertoxic data fetch`): training without them.")
        changes["train.harmless_comments"] = 0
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


def _may_add_rated_posts(space: Space, notify: Notify) -> bool:
    """They have no labels but the votes, and the raters' files also hold the test posts."""
    if not any(space.possible("train.soft_targets")):
        return False
    if not (found := _is_at_hand(lambda: source_file("semeval:test"))):
        notify("Without SemEval's test file, its posts cannot be kept out of the rated ones: adding none.")
    return found


def _needs_hatexplain(space: Space) -> bool:
    return any(option != "none" for option in space.possible("hatexplain.filter"))
