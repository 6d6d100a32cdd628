"""What training and closing cost, worked out from the size of the posts and of the model.

The times are rough, and were checked on one CPU. A search goes by them only until it has timed a real run.
"""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import TYPE_CHECKING, Any

from bertoxic.data.splits import Splits
from bertoxic.recipe.layers import layer_numbers
from bertoxic.recipe.schema import Recipe, batch_tokens, members_of, train_settings
from bertoxic.recipe.variants import ENSEMBLE, KIND, variant
from bertoxic.training.inputs import Inputs

if TYPE_CHECKING:
    from bertoxic.models.backbones.encoders import Shape

CHARACTERS_PER_TOKEN, CHARACTERS_PER_SENTENCE = 4.2, 75
# The shares of the rate of pure matrix products that these reach. A frozen encoder runs in int8 or bf16.
TRAINING_EFFICIENCY, PREDICTING_EFFICIENCY, ENCODING_EFFICIENCY = 0.5, 0.5, 0.9
# In operations that take as long: a token in a small network, a token in spaCy, and a step whatever its size.
CHEAP_TOKEN, SPACY_TOKEN, STEP = 3e5, 2e7, 2e8
# A mid-range GPU in half precision.
GPU_FLOPS = 1e14
# The upload, the report, and the start of the gate's processes.
CLOSING_OVERHEAD_SECONDS = 20
# What writing a model as ONNX and opening it again costs, in tokens that could be predicted instead.
EXPORT_IN_TOKENS = 10_000
# In operations that take as long: saving, converting and loading one weight of an encoder's vocabulary.
EMBEDDING_WEIGHT = 12_000
# The shares of labelled and of harmless text that a cascade's encoder reads.
PASSED_ON = 0.7, 0.3


@dataclass(frozen=True)
class Costs:
    flops: float = 75e9
    """Of one core of the driver's machine, which stands for the workers' too."""
    shapes: Mapping[str, "Shape"] = field(default_factory=dict)
    threads: int = 1
    """Those of one trial."""
    on_gpu: bool = False
    cores: int = 1
    """The driver's, which share the closing work."""
    int8_gain: float = 1
    """How many times as fast as in fp32 the driver scores the winner."""

    def training(self, recipe: Recipe, inputs: Inputs) -> float:
        """Seconds for one run, once a frozen encoder has read its posts."""
        # K folds train on K - 1 times the posts between them, and then one model trains on all.
        return max(1, recipe.data.folds) * sum(self._training(each, inputs) for each in members_of(recipe))

    def _training(self, recipe: Recipe, inputs: Inputs) -> float:
        kind, settings = variant(recipe.model.kind), train_settings(recipe)
        posts, tokens = _epoch(recipe, inputs)
        if not kind.network:
            return recipe.spacy.passes * tokens * SPACY_TOKEN / self.flops if kind.package else 0
        steps = math.ceil(tokens / batch_tokens(settings.batch_size, tokens / posts))
        epochs = max(settings.epochs, settings.min_steps / steps)
        epochs = min(epochs, (settings.max_tokens or math.inf) / tokens)
        looks = max(4, epochs * settings.reports_per_epoch) if settings.reports_per_epoch else 1
        looks = 1 if recipe.data.folds else looks
        judged = looks * _judged_tokens(inputs)
        size = self.size(recipe) if kind.fine_tunes else 0
        products = 2 * size * (3 * epochs * tokens / TRAINING_EFFICIENCY + judged / PREDICTING_EFFICIENCY)
        besides = epochs * steps * STEP + (epochs * tokens + judged / 3) * CHEAP_TOKEN
        return products / self._rate + besides / self.flops

    def encoding(self, recipe: Recipe, inputs: Inputs) -> float:
        """Seconds that frozen encoders take to read its posts, once for all trials."""
        frozen = {
            each.model.encoder: 2 * self.size(each) * (_epoch(each, inputs)[1] + _judged_tokens(inputs))
            for each in members_of(recipe)
            if variant(each.model.kind).shares_encoder
        }
        return sum(frozen.values()) / ENCODING_EFFICIENCY / self._rate

    def features(self, recipe: Recipe, inputs: Inputs) -> int:
        """The bytes that this leaves in the feature cache."""
        if "head.layers" not in recipe.to_keys() or not (shape := self.shapes.get(recipe.model.encoder)):
            return 0
        tokens = _epoch(recipe, inputs)[1] + _judged_tokens(inputs)
        return int(2 * shape.width * len(recipe.head.layers) * tokens)

    def size(self, recipe: Recipe) -> int:
        """The parameters of the encoder's layers that a token passes through."""
        own = recipe.to_keys()
        if not (shape := self.shapes.get(own.get("model.encoder", ""))):
            return 0
        read = layer_numbers(own.get("head.layers", ["100%"]), recipe.model.encoder, shape.depth)
        return shape.size * (own.get("model.depth") or read[-1]) // shape.depth

    def closing(self, splits: Splits, members: Sequence[Recipe], cascades: bool = False) -> float:
        """Seconds for the work after the last run. The driver's CPU does it, however fast the trials were."""
        # Dev is read in int8, at the gate, and in fp32 unless a GPU does that.
        labelled = sum(
            len(post.text) for post in (2 if self.int8_gain > 1 else 3) * splits.dev + splits.holdout
        )
        harmless = sum(map(len, splits.harmless_tuning + splits.harmless_report))
        shares = PASSED_ON if cascades else (1, 1)
        tokens = (shares[0] * labelled + shares[1] * harmless) / CHARACTERS_PER_TOKEN + EXPORT_IN_TOKENS
        members = [each for each in members for _ in range(encoders_in(each.to_keys()))]
        reading = (
            2 * sum(map(self.size, members)) * tokens / ENCODING_EFFICIENCY / self.cores / self.int8_gain
        )
        shapes = filter(None, (self.shapes.get(each.to_keys().get("model.encoder", "")) for each in members))
        copying = EMBEDDING_WEIGHT * sum(shape.parameters - shape.size for shape in shapes)
        return CLOSING_OVERHEAD_SECONDS + (reading + copying) / self.flops

    @property
    def _rate(self) -> float:
        return GPU_FLOPS if self.on_gpu else self.flops * self.threads


def encoders_in(keys: Mapping[str, Any]) -> int:
    """Late fusion fine-tunes one for its classifier too."""
    return 2 if keys.get(ENSEMBLE) == "late_fusion" and variant(keys[KIND]).fine_tunes else 1


def core_flops() -> float:
    """The operations a second that one core of this machine reaches in fp32 matrix products."""
    import torch

    from bertoxic.models.hardware.devices import Device
    from bertoxic.training.reproducible import reproducible

    matrix, seconds = torch.ones(1024, 1024), []
    with reproducible(Device.choose("cpu", "fp32"), 1):
        for _ in range(4):
            started = time.perf_counter()
            torch.mm(matrix, matrix)
            seconds.append(time.perf_counter() - started)
    return 2 * len(matrix) ** 3 / min(seconds)


def int8_gain() -> float:
    """Where a GPU scores the fp32 form, all that is left to the CPU is in int8."""
    import torch

    return 4 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 1.5


def _epoch(recipe: Recipe, inputs: Inputs) -> tuple[int, float]:
    """The posts and the tokens that its networks read in one epoch."""
    own, lengths = len(inputs.splits.train), list(map(len, inputs.trained_on(recipe)))
    settings = recipe.train
    sentences = sum(min(count, own) for count in (settings.harmless_sentences, settings.group_swaps))
    copies = len(recipe.eda.operations) * min(own, recipe.eda.max_posts or own)
    copies += own * (recipe.model.ensemble in {"late_fusion", "multi_task"})
    characters = sum(lengths) + copies * fmean(lengths[:own]) + sentences * CHARACTERS_PER_SENTENCE
    return len(lengths) + sentences + copies, characters / CHARACTERS_PER_TOKEN


def _judged_tokens(inputs: Inputs) -> float:
    texts = [post.text for post in inputs.splits.dev] + inputs.tuning.texts
    return sum(map(len, texts)) / CHARACTERS_PER_TOKEN
