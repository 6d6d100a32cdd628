"""Training goes on when memory runs out, resumes after a stop, and encodes no post twice."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from io import BytesIO
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.gpu_check.setting import Setting, expect, settled_loss_scale
from benchmarks.ratios import peak_memory, reset_peak_memory
from bertoxic import Detector
from bertoxic.metrics.record import Report
from bertoxic.models.backbones.encoders import load_encoder, load_tokenizer, shape_of_encoder
from bertoxic.models.backbones.frozen_encoder import FrozenEncoder
from bertoxic.models.base import network_class
from bertoxic.models.hardware.devices import Device
from bertoxic.models.methods.losses import cross_entropy
from bertoxic.models.methods.tagger import TAGGER
from bertoxic.models.network import Network
from bertoxic.text.predicting import predict_tokens
from bertoxic.training.card_memory import CONTEXT_BYTES, card_bytes
from bertoxic.training.corpus import Corpus
from bertoxic.training.inputs import possible_in
from bertoxic.training.learner import new_learner
from bertoxic.training.loop import Callbacks
from bertoxic.training.optimizer import Optimizer
from bertoxic.training.reproducible import reproducible
from bertoxic.training.targets.batch import Batch
from bertoxic.training.train import train_on

# Between the gradients of a whole batch and a split one, as a share of the first one's length.
GRADIENT_TOLERANCE = 0.03
# The share of a batch's activations that there is room for.
ROOM = 0.4


def splits(setting: Setting, precision: str) -> str:
    recipe, device = setting.recipe({"train.dropout": 0}), Device.choose(setting.place, precision)
    learner = new_learner(recipe, setting.corpus(recipe), TAGGER, device, cross_entropy)
    network, examples = learner.network, learner._batches[0].examples
    # On a GPU it must dwarf the blocks in which torch takes memory.
    batch = Batch("tokens", examples * (100 if device.is_gpu else 2))

    def gradient(optimizer: Optimizer) -> torch.Tensor:
        network.zero_grad()
        optimizer.compute_gradient(batch)
        return torch.cat([weights.grad.flatten().cpu() for weights in network.trained_by("tokens")])

    with settled_loss_scale():
        roomy, tight = (Optimizer(network, recipe.train, 1, cross_entropy) for _ in range(2))
    with reproducible(device, None):
        if device.is_gpu:
            torch.cuda.reset_peak_memory_stats()
        expected = gradient(roomy)
        with _capped_card() if device.is_gpu else _refusing(network, ROOM * batch.tokens):
            found = gradient(tight)
    expect(roomy.tokens_per_pass >= batch.tokens, "the batch did not fit whole to begin with")
    expect(tight.tokens_per_pass < batch.tokens, "memory never ran out")
    gap = float((found - expected).norm() / expected.norm())
    outcome = f"{batch.tokens:,} tokens in passes of {tight.tokens_per_pass:,}, gradient within {gap:.2%}"
    expect(gap <= GRADIENT_TOLERANCE, outcome)
    return outcome


@contextmanager
def _capped_card() -> Iterator[None]:
    torch.cuda.empty_cache()
    room = ROOM * (torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated())
    total = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + room) / total)
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


@contextmanager
def _refusing(network: Network, most_tokens: float) -> Iterator[None]:
    """A CPU's memory cannot be capped safely, so a longer pass asks its allocator for a petabyte."""

    def allocate(module: torch.nn.Module, inputs: tuple) -> None:
        if inputs[0].shape[:2].numel() > most_tokens:
            torch.empty(2**48)

    with network.heads["tokens"].register_forward_pre_hook(allocate):
        yield


def reads_long_beside_short(setting: Setting) -> str:
    """A padded encoder would take rows x width x width for these posts in one pass."""
    name, texts, found = setting.encoder("mpnet", timed=True), ["you " * 510, *["You fool."] * 300], []
    for kind in ("transformer", "frozen"):
        recipe = setting.recipe({"model.kind": kind, "model.encoder": name})
        reset_peak_memory(setting.device)
        device = replace(setting.device, precision="fp32")  # As in scoring.
        network = network_class(recipe).new(
            recipe, ["tokens"], device, lambda name: FrozenEncoder(load_encoder(name))
        )
        predict_tokens(network, load_tokenizer(name), texts)
        peak, allowed = (
            peak_memory(device),
            card_bytes([shape_of_encoder(name)], possible_in(recipe)) - CONTEXT_BYTES,
        )
        found.append(f"{kind}: a peak of {peak / 1e9:.2f} GB")
        if device.is_gpu:
            expect(peak <= allowed, f"{found[-1]}, of {allowed / 1e9:.2f} GB allowed")
        del network
    return "; ".join(found)


class _StoppedError(Exception):
    pass


class _Checkpoints:
    """They pass through torch's file format and the CPU, as those of a search do."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self.saves = 0

    def load(self, part: str) -> dict[str, Any] | None:
        return torch.load(BytesIO(self.files[part]), "cpu", weights_only=True) if part in self.files else None

    def is_due(self) -> bool:
        return True

    def save(self, part: str, state: dict[str, Any]) -> None:
        torch.save(state, file := BytesIO())
        self.files[part], self.saves = file.getvalue(), self.saves + 1


def resumes(setting: Setting, precision: str) -> str:
    def stop_half_way(report: Report) -> None:
        if report.progress >= 0.5:
            raise _StoppedError

    for kind in ("transformer", "frozen"):
        recipe = setting.recipe({"model.kind": kind, "train.precision": precision})
        corpus, checkpoints = setting.corpus(recipe), _Checkpoints()
        whole = train_on(corpus, recipe, Callbacks(), device=setting.place)
        with suppress(_StoppedError):
            train_on(corpus, recipe, Callbacks(stop_half_way, checkpoints), device=setting.place)
        expect(0 < checkpoints.saves < len(whole.record.reports), f"{kind}: it did not stop half-way")
        resumed = train_on(corpus, recipe, Callbacks(checkpoints=checkpoints), device=setting.place)
        expect(checkpoints.saves == len(whole.record.reports), f"{kind}: it started over")
        expect(_are_alike(whole, resumed), f"{kind}: it did not end as the run without a stop did")
    return "a fine-tuned encoder and a head end with the losses and weights of an unbroken run, bit for bit"


def caches_features(setting: Setting) -> str:
    # Its window makes sequences that no other check has cached.
    recipe = setting.recipe({"model.kind": "frozen", "model.window": 16, "head.layers": [0, 1, 2]})
    encode, counts, detectors = FrozenEncoder.encode, [], []

    def counting(encoder: FrozenEncoder, sequences: list[np.ndarray], *rest: Any) -> Any:
        counts[-1] += len(sequences)
        return encode(encoder, sequences, *rest)

    # A run would end by timing some posts without the cache.
    with (
        patch.object(FrozenEncoder, "encode", counting),
        patch("bertoxic.training.trainer.sample_speed", return_value=1),
    ):
        for _ in range(2):
            counts.append(0)
            detectors.append(train_on(Corpus.for_recipe(recipe), recipe, Callbacks(), device=setting.place))
    outcome = f"a first trial encoded {counts[0]:,} sequences, and a second {counts[1]:,}"
    expect(counts[0] and not counts[1], outcome)
    expect(_are_alike(*detectors), "the second trial ended with other weights")
    return outcome


def _are_alike(first: Detector, second: Detector) -> bool:
    losses = [[report.loss for report in each.record.reports] for each in (first, second)]
    weights = [each.model.all_networks()[0].state_dict().values() for each in (first, second)]
    return losses[0] == losses[1] and all(map(torch.equal, *weights))
