"""The plan of a search. It is made once, before any compute, and then only read."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from bertoxic.core.errors import BertoxicError
from bertoxic.data.hashes import post_key
from bertoxic.data.sources import GatePosts, read_cases, read_gate_posts
from bertoxic.data.splits import Splits
from bertoxic.models.backbones.encoders import count_layers
from bertoxic.models.backbones.hub import check_encoder
from bertoxic.recipe.data_settings import DataSettings
from bertoxic.recipe.layers import kept_depth, layer_numbers
from bertoxic.recipe.schema import Recipe, describe_unused, members_of
from bertoxic.training.data_plan import DataPlan
from bertoxic.training.own_code import check_options
from search.common.durations import duration
from search.planning.adapting import Change, resolve
from search.planning.reach import download_notices, out_of_reach
from search.space.settings import MIN_POSTS
from search.space.space import Space
from search.space.space_file import SEARCH_KEYS, Source


@dataclass(frozen=True)
class Plan:
    space: Space
    """With the overrides and the changes in it."""
    changes: list[Change]
    unused_keys: list[str]
    data: DataPlan
    out_of_reach: dict[str, float]
    """The families that the time budget has no room for, with the seconds that each would need."""

    def notices(self) -> Iterator[str]:
        yield from map(str, self.changes)
        yield from describe_unused(self.unused_keys)
        yield from self.data.notices
        if not self.data.inputs.base_model:
            yield from download_notices(self.space.without(self.out_of_reach))
        if teacher := self.data.teacher:
            posts = len(self.data.inputs.trained_on(self.space.first_recipe))
            seconds = duration(posts / teacher.record.posts_per_second)
            yield f"The teacher first reads the posts to train on: up to {seconds} at its recorded speed."


def make_plan(source: Source, overrides: Mapping[str, Any], on_cluster: bool = False) -> Plan:
    """Whatever is wrong with the space or its data is refused here. Nothing is trained or stored."""
    space, changes, facts = resolve(source, overrides, on_cluster)
    for encoder in space.encoders:
        check_encoder(encoder, needs_weights=not facts.base)
    check_layers(space)
    written = Space.load(source)
    # A key that an override or an extending file has silenced is no mistake.
    own = written.file.written_keys.keys() - written.file.inherited
    asked = {*facts.given, *(key for key in own if not written.uses(key))} - {"model.kind"}
    unused = sorted(key for key in asked if key not in SEARCH_KEYS and not space.uses(key))
    data = DataPlan.make(space.base.data, space.possible, facts.teacher, facts.base, facts.splits(space))
    for recipe in _each_shape(space):
        check_options(data.inputs, recipe)
    if cases := space.settings.gate.cases:
        data = replace(data, inputs=replace(data.inputs, cases=read_cases(cases, space.base.data)))
    if source_of_posts := space.settings.gate.posts:
        posts = _gate_posts(source_of_posts, space.base.data, data.inputs.splits)
        data = replace(data, inputs=replace(data.inputs, gate_posts=posts))
    return Plan(space, changes, unused, data, out_of_reach(space, data.inputs, on_cluster))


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
            kept_depth(depth, encoder, count_layers(encoder))


def _gate_posts(source: str, data: DataSettings, splits: Splits) -> GatePosts:
    if data.is_test_source(source):
        raise BertoxicError("gate.posts names the test set, which must steer nothing. Name other posts.")
    given = read_gate_posts(source, data)
    seen = {post_key(post.text) for post in splits.train + splits.surplus + splits.dev}
    seen |= {post_key(label.text) for label in splits.post_labels}
    if (new := len({post_key(post.text) for post in given.posts} - seen)) < MIN_POSTS:
        raise BertoxicError(
            f"The gate needs {MIN_POSTS} posts that the search neither trains nor tunes on, and "
            f"gate.posts has {new}. Name a file with newer posts."
        )
    return given
