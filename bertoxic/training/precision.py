"""The precision in which a recipe trains on this machine."""

from collections.abc import Iterator
from dataclasses import replace

from bertoxic.models.backbones.frozen_encoder import INT8_FAMILIES, FrozenEncoder
from bertoxic.models.backbones.sharing import by_encoder
from bertoxic.models.hardware.devices import Device, runs_int8
from bertoxic.recipe.schema import Recipe, members_of, uses_gpu
from bertoxic.recipe.variants import variant
from bertoxic.training.corpus import Corpus

# In a narrower encoder, rounding the inputs takes as long as int8 saves.
MIN_INT8_WIDTH = 384


def device_for(recipe: Recipe, corpus: Corpus, name: str | None) -> Device:
    """On a CPU without bf16, `auto` runs frozen encoders in int8."""
    if not uses_gpu(recipe):
        return Device.choose("cpu", "fp32")
    device = Device.choose(name, recipe.train.precision)
    configs = (encoder.module.config for encoder in _shared_encoders(recipe, corpus))
    widths = (config.hidden_size for config in configs if config.model_type in INT8_FAMILIES)
    if device.precision == "int8":
        return device if any(widths) else replace(device, precision="fp32")
    may_round = recipe.train.precision == "auto" and device.precision == "fp32" and runs_int8(device.place)
    if may_round and any(width >= MIN_INT8_WIDTH for width in widths):
        return replace(device, precision="int8")
    return device


def _shared_encoders(recipe: Recipe, corpus: Corpus) -> Iterator[FrozenEncoder]:
    if corpus.base:
        return (readers[0].encoder for readers in by_encoder(corpus.base.model.all_networks()).values())
    heads = (member for member in members_of(recipe) if variant(member.model.kind).shares_encoder)
    return (corpus.frozen_encoder(head.model.encoder) for head in heads)
