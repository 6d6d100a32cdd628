"""Rough times from the size of the posts and of the model, for a dry run and for a family's first trial.

After that, a search scales them by what its trials really took.
"""

import math
import time
import timeit
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from bertoxic.core.spans import Post
from bertoxic.data.splits import Splits
from bertoxic.recipe.layers import kept_depth, layer_numbers
from bertoxic.recipe.schema import Recipe, batch_tokens, members_of, train_settings
from bertoxic.recipe.variants import variant
from bertoxic.training.inputs import Inputs

if TYPE_CHECKING:
    from bertoxic.models.backbones.encoders import Shape

CHARACTERS_PER_TOKEN, TOKENS_PER_SENTENCE = 4.2, 18
# In operations of a pure matrix product that take as long: to train and to read one token with one of an
# encoder's parameters, to train on a token in a small network, and to export one weight of a vocabulary.
TRAINING, READING, SMALL_NETWORK, EXPORTING = 8, 2.2, 4e5, 12_000
# A mid-range GPU in half precision.
GPU_FLOPS = 1e14
# Where bf16 makes a CPU's matrix products N times as fast, an encoder gains N to this power.
BF16_EXPONENT = 0.75
# What any run takes to start, and to store its model.
RUN_SECONDS = 1
# Tracing an encoder to ONNX takes as long as reading so many tokens.
TRACING_TOKENS = 10_000
# The upload, the report, and the start of the gate's processes.
FINALIZATION_SECONDS = 20


@dataclass(frozen=True)
class Costs:
    flops: float = 75e9
    """Of one core of the driver's machine, which stands for the workers' too."""
    shapes: Mapping[str, "Shape"] = field(default_factory=dict)
    speedup: float = 1
    """How many times as fast as that core a trial runs its encoder."""
    cores: int = 1
    """The driver's, which share the finalization."""

    def trial(self, recipe: Recipe, inputs: Inputs) -> float:
        """Seconds for a run that finds nothing in the feature cache."""
        return self.training(recipe, inputs) + self.encoding(recipe, inputs)

    def training(self, recipe: Recipe, inputs: Inputs) -> float:
        """Seconds for one run, once a frozen encoder has read its posts."""
        return RUN_SECONDS + sum(self._training(member, inputs) for member in members_of(recipe))

    def _training(self, recipe: Recipe, inputs: Inputs) -> float:
        settings, folds, splits = train_settings(recipe), recipe.data.folds, inputs.splits
        size = self.size(recipe) if variant(recipe.model.kind).fine_tunes else 0
        epoch = _epoch(recipe, inputs)
        least = settings.min_steps * batch_tokens(
            settings.batch_size, _tokens(splits.train) / len(splits.train)
        )
        shares = [1 - 1 / folds] * folds + [1] if folds else [1]
        trained = sum(
            min(max(settings.epochs * each * epoch, least), settings.max_tokens or math.inf)
            for each in shares
        )
        if folds:
            trained /= 2 if size else 1  # A fine-tuning's folds are its first half.
            evaluated = len(shares) * _evaluated_tokens(inputs) + _tokens(splits.train)
        else:
            evaluated = _evaluated_tokens(inputs) * max(1, settings.reports_per_epoch)
        return (
            size * (TRAINING * trained + READING * evaluated) / (self.flops * self.speedup)
            + SMALL_NETWORK * trained / self.flops
        )

    def encoding(self, recipe: Recipe, inputs: Inputs) -> float:
        """Seconds that frozen encoders take to read its posts, once for all trials."""
        frozen = {
            member.model.encoder: self.size(member) * encoded_tokens(member, inputs)
            for member in members_of(recipe)
            if variant(member.model.kind).shares_encoder
        }
        return READING * sum(frozen.values()) / (self.flops * self.speedup)

    def size(self, recipe: Recipe) -> int:
        """The parameters of the encoder's layers that a token passes through."""
        kind, shape = variant(recipe.model.kind), self.shapes.get(recipe.model.encoder)
        if not kind.has_encoder or not shape:
            return 0
        if kind.shares_encoder:
            depth = layer_numbers(recipe.head.layers, recipe.model.encoder, shape.depth)[-1]
        else:
            depth = kept_depth(recipe.model.depth, recipe.model.encoder, shape.depth)
        return shape.size * depth // shape.depth

    def finalization(self, splits: Splits, members: Iterable[Recipe]) -> float:
        """Seconds for the work after the last run. The driver's CPU does it, however fast the trials were."""
        tokens = _tokens(splits.dev + splits.holdout) + _tokens(
            splits.harmless_tuning + splits.harmless_report
        )
        tokens, operations = tokens + TRACING_TOKENS, 0.0
        for member in filter(self.size, members):
            shape = self.shapes[member.model.encoder]
            one = READING * self.size(member) * tokens / self.cores + EXPORTING * (
                shape.parameters - shape.size
            )
            # Late fusion fine-tunes an encoder for its classifier too.
            is_doubled = member.model.ensemble == "late_fusion" and variant(member.model.kind).fine_tunes
            operations += 2 * one if is_doubled else one
        return FINALIZATION_SECONDS + operations / self.flops


def core_flops(precision: str = "fp32") -> float:
    """The operations a second that one core of this machine reaches in matrix products."""
    import torch

    from bertoxic.models.hardware.devices import Device
    from bertoxic.training.reproducible import reproducible

    device = Device.choose("cpu", precision)
    matrix = torch.ones(1024, 1024, dtype=torch.bfloat16 if device.precision == "bf16" else torch.float32)
    with reproducible(device, 1):
        # The best of several, by CPU time, or a moment's other work would put whole families out of reach.
        rounds = timeit.repeat(lambda: torch.mm(matrix, matrix), timer=time.thread_time, repeat=6, number=1)
    return 2 * len(matrix) ** 3 / max(2e-3, min(rounds))


def encoded_tokens(recipe: Recipe, inputs: Inputs) -> float:
    return _epoch(recipe, inputs) + _evaluated_tokens(inputs)


def _epoch(recipe: Recipe, inputs: Inputs) -> float:
    """The tokens that its networks read in one epoch."""
    splits, settings = inputs.splits, recipe.train
    own: float = len(splits.train) + min(settings.surplus_posts, len(splits.surplus))
    posts = own * (2 if recipe.model.ensemble in {"late_fusion", "multi_task"} else 1)
    posts += len(recipe.eda.operations) * min(own, recipe.eda.max_posts or own)
    posts += min(settings.rated_posts, len(inputs.rated)) + min(
        settings.harmless_comments, len(inputs.comments)
    )
    posts += len(splits.post_labels) + len(inputs.unlabelled)
    if recipe.hatexplain.filter != "none":
        posts += min(len(inputs.hatexplain.rated), recipe.hatexplain.max_posts or math.inf) / 2
    synthetic = (settings.harmless_sentences, settings.group_swaps, settings.respellings)
    return posts * _tokens(splits.train) / len(splits.train) + TOKENS_PER_SENTENCE * sum(
        min(own, each) for each in synthetic
    )


def _evaluated_tokens(inputs: Inputs) -> float:
    return _tokens(inputs.splits.dev) + _tokens(inputs.tuning.texts)


def _tokens(posts: Sequence[Post | str]) -> float:
    """From a sample, as it is asked for every candidate recipe."""
    step = 1 + len(posts) // 200
    return (
        step
        * sum(len(each if isinstance(each, str) else each.text) for each in posts[::step])
        / CHARACTERS_PER_TOKEN
    )
