"""The precision in which a recipe trains on this machine."""

from collections.abc import Iterator
from dataclasses import replace

from bertoxic.models.backbones.frozen import FrozenNetwork
from bertoxic.models.backbones.frozen_encoder import FrozenEncoder
from bertoxic.models.hardware.devices import Device, runs_int8
from bertoxic.recipe.conditions import heeds
from bertoxic.recipe.schema import Recipe, members_of
from bertoxic.training.corpus import Corpus

# In a narrower encoder, rounding the inputs takes as long as int8 saves.
MIN_INT8_WIDTH = 384


def device_for(recipe: Recipe, corpus: Corpus, name: str | None) -> Device:
    """On a CPU without bf16, `auto` runs frozen encoders in int8."""
    if not heeds(recipe.model.kind, "train.precision"):
        return Device.choose("cpu", "fp32")
    device = Device.choose(name, recipe.train.precision)
    widths = (encoder.module.config.hidden_size for encoder in _frozen_encoders(recipe, corpus))
    if device.precision == "int8":
        return device if any(widths) else replace(device, precision="fp32")
    may_round = recipe.train.precision == "auto" and device.precision == "fp32" and runs_int8(device.place)
    if may_round and any(width >= MIN_INT8_WIDTH for width in widths):
        return replace(device, precision="int8")
    return device


def _frozen_encoders(recipe: Recipe, corpus: Corpus) -> Iterator[FrozenEncoder]:
    if corpus.base:
        return (each.encoder for each in corpus.base.model.all_networks() if isinstance(each, FrozenNetwork))
    heads = (member for member in members_of(recipe) if member.model.kind == "frozen")
    return (corpus.frozen_encoder(head.model.encoder) for head in heads)
