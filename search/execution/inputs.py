"""The data of a search, read once at its start."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from bertoxic.core.settings import cache_bytes
from bertoxic.data import checks
from bertoxic.data.splits import load_splits
from bertoxic.detector import learned_by
from bertoxic.models.backbones.encoders import check_depth, count_layers, load_tokenizer
from bertoxic.models.baselines.spacy_baseline import import_spacy
from bertoxic.recipe.layers import layer_numbers
from bertoxic.recipe.schema import members_of
from bertoxic.training.bounds import bounded_kinds, notices_of_few_texts
from bertoxic.training.english import english_notices, is_foreign
from bertoxic.training.inputs import Inputs, is_taught
from bertoxic.training.targets.distillation import check_teacher, teacher_labels
from bertoxic.training.warm_start import weights_version
from search.common.durations import duration
from search.execution.base_model import load_base, starting_from
from search.execution.languages import without_english
from search.execution.shipped import Notify, giving_way, within_reach
from search.registry.serving.loading import load_detector, pinned
from search.space.space import Space, shipped_spaces


def load_space(source: str | Path, overrides: Mapping[str, Any], notify: Notify) -> Space:
    """A shipped space suits itself to the language. Only `quick` makes do with what this machine has."""
    space = Space.load(source, overrides)
    overrides = {key.removeprefix("space."): value for key, value in overrides.items()}
    if base_model := space.base.data.base_model:
        space = starting_from(base_model, space, overrides, notify)
    if source in shipped_spaces() and (changes := without_english(space, overrides, notify)):
        space, overrides = space.with_overrides(changes), overrides | changes
    if source in shipped_spaces():
        space = space.with_overrides(giving_way(str(source), space, overrides))
    if teacher := space.base.data.teacher:
        # An alias can move, perhaps to this very student.
        space = space.with_overrides({"data.teacher": pinned(teacher)})
    return within_reach(space, overrides, notify) if source == "quick" else space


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
            f"The teacher first reads the posts to train on: up to {duration(seconds)} at its recorded speed."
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
