"""The data of a search, read once at its start."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from bertoxic.core.errors import MissingResourceError
from bertoxic.core.layers import layer_numbers
from bertoxic.core.recipe import members_of
from bertoxic.core.settings import cache_bytes
from bertoxic.data import checks
from bertoxic.data.augment.thesaurus import find_wordnet
from bertoxic.data.hatexplain import load_hatexplain
from bertoxic.data.raters import raters_files
from bertoxic.data.splits import load_splits
from bertoxic.data.wikipedia import load_wikipedia
from bertoxic.detector import learned_by
from bertoxic.models.encoders import check_depth, count_layers, load_tokenizer
from bertoxic.models.spacy_baseline import import_spacy
from bertoxic.training.bounds import bounded_kinds, notices_of_few_texts
from bertoxic.training.distillation import check_teacher, teacher_labels
from bertoxic.training.english import english_notices, is_foreign
from bertoxic.training.inputs import Inputs, is_taught
from bertoxic.training.warm_start import weights_version
from search.common.durations import duration
from search.execution.base_model import load_base, starting_from
from search.execution.languages import without_english
from search.registry.loading import load_detector, pinned
from search.space.space import Space, shipped_spaces

Notify = Callable[[str], None]


def load_space(source: str | Path, overrides: Mapping[str, Any], notify: Notify) -> Space:
    """A shipped space suits itself to the language. Only `quick` makes do with what this machine has."""
    space = Space.load(source, overrides)
    overrides = {key.removeprefix("space."): value for key, value in overrides.items()}
    if base_model := space.base.data.base_model:
        space = starting_from(base_model, space, overrides, notify)
    if source in shipped_spaces() and (changes := without_english(space, overrides, notify)):
        space, overrides = space.with_overrides(changes), overrides | changes
    if teacher := space.base.data.teacher:
        # An alias can move, perhaps to this very student.
        space = space.with_overrides({"data.teacher": pinned(teacher)})
    return _within_reach(space, overrides, notify) if source == "quick" else space


def read_inputs(space: Space, notify: Notify, run_teacher: bool = True) -> Inputs:
    if "spacy" in space.possible("model.kind"):
        import_spacy()
    data, teacher = space.base.data, None
    base = load_base(data.base_model) if data.base_model else None
    splits = load_splits(data, learned_by(base))
    for warning in checks.warnings({"train": splits.train, "dev": splits.dev}):
        notify(warning)
    if data.teacher and is_taught(space.possible):
        teacher = load_detector(data.teacher)
    if is_foreign(data, splits):
        tokenizers = {encoder: load_tokenizer(encoder) for encoder in space.possible("model.encoder")}
        for notice in english_notices(data, splits, space.possible, tokenizers, teacher):
            notify(notice)
    inputs = Inputs.read(splits, space.possible, data)
    for notice in notices_of_few_texts(inputs.tuning, bounded_kinds(space.possible)):
        notify(notice)
    if base:
        inputs = replace(inputs, base_model=(str(data.base_model), weights_version(base)))
        notify(
            f"Only posts that the base model did not train on judge: {len(splits.dev):,} in the dev set, "
            f"and {len(splits.holdout):,} in the holdout."
        )
    if skipped := inputs.hatexplain.skipped:
        notify(f"Skipped {skipped} HateXplain posts whose rationales do not fit their words.")
    if teacher:
        check_teacher(teacher, splits)
        seconds = (len(splits.train) + len(inputs.unlabelled)) / teacher.record.posts_per_second
        notify(
            f"The teacher first reads the training posts: about {duration(seconds)} at its recorded speed."
        )
        if run_teacher:
            inputs = replace(inputs, teacher=teacher_labels(teacher, inputs))
    return inputs


def check_layers(space: Space) -> None:
    """Refuse layers that an encoder does not have, and a cache setting that cannot be read."""
    cache_bytes()
    encoders, layers = space.possible("model.encoder"), space.possible("head.layers")
    drawn = [
        space.complete({"model.encoder": name, "head.layers": own, "model.kind": "frozen"})
        for name, own in product(encoders, layers)
    ]
    drawn += [
        space.complete({"model.encoder": name, "model.depth": depth, "model.kind": kind})
        for name, depth, kind in product(
            encoders, space.possible("model.depth"), space.possible("model.kind")
        )
    ]
    for recipe in [listed.recipe for listed in space.grid] or drawn:
        for member in members_of(recipe):
            if member.model.kind == "frozen":
                layer_numbers(member.head.layers, member.model.encoder, count_layers(member.model.encoder))
            elif depth := member.to_keys().get("model.depth"):
                check_depth(depth, member.model.encoder)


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
            "train.harmless_comments": 0,
        }
    elif (
        _needs_hatexplain(space) and "hatexplain.filter" not in overrides and not _is_at_hand(load_hatexplain)
    ):
        notify("HateXplain cannot be had (see `bertoxic data fetch`): leaving it out.")
        changes = {"hatexplain.filter": "none"}
    uses_semeval = "semeval:train" in space.base.data.train_sources and "data.train" not in changes
    if any(space.possible("train.soft_targets")) and "train.soft_targets" not in overrides:
        if not uses_semeval:
            changes["train.soft_targets"] = False
        elif not _is_at_hand(raters_files):
            notify("The raters' votes cannot be had (see `bertoxic data fetch`): training on the gold spans.")
            changes["train.soft_targets"] = False
    wants_comments = any(space.possible("train.harmless_comments")) and "data.train" not in changes
    if wants_comments and "train.harmless_comments" not in overrides and not _is_at_hand(load_wikipedia):
        notify("Wikipedia's comments cannot be had (see `bertoxic data fetch`): training without them.")
        changes["train.harmless_comments"] = 0
    if "train.learning_rate" in overrides:
        changes["head.learning_rate"] = None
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
    return any(option != "none" for option in space.possible("hatexplain.filter"))
