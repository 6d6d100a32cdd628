"""Frozen encoders in int8 on a CPU."""

import copy
import pickle

import numpy as np
import pytest
import torch

from bertoxic import BertoxicError, Detector, Recipe, train
from bertoxic.detector import splits_of
from bertoxic.metrics.span_scores import score
from bertoxic.models.backbones.encoders import layers_of, load_encoder
from bertoxic.models.backbones.frozen_encoder import INT8_FAMILIES, FrozenEncoder
from bertoxic.models.hardware import devices
from bertoxic.models.hardware.devices import Device, runs_int8
from bertoxic.models.hardware.int8 import quantise
from bertoxic.models.hardware.tracing import traced
from bertoxic.recipe.schema import vote_of
from bertoxic.runtime.graphs import Graph
from bertoxic.training import precision
from bertoxic.training.data_plan import corpus_for

pytestmark = pytest.mark.skipif(not runs_int8(torch.device("cpu")), reason="needs an x86 CPU")
RUDE = ["What an idiot you are."]


@torch.no_grad()
def rounded(linear, sample):
    graph = traced(
        linear,
        lambda values: [linear(values)],
        {"values": sample[None]},
        ["sums"],
        {"values": [0, 1], "sums": [0, 1]},
    )
    quantise(graph, {"values": sample[None].numpy()})
    session = Graph(graph.SerializeToString())
    return lambda values: torch.from_numpy(session.run({"values": values[None].numpy()})["sums"][0])


@torch.no_grad()
def test_large_channels_and_tokens_leave_the_others_their_precision():
    torch.manual_seed(0)
    linear, values = torch.nn.Linear(64, 48), torch.randn(40, 64)
    values[:, 3] *= 100
    linear.weight[:, 3] /= 100
    product = rounded(linear, values)
    values[0] *= 1000
    assert 0 < (product(values) - linear(values))[1:].norm() < 0.03 * linear(values)[1:].norm()
    assert torch.equal(product(values)[1:], product(values[1:]))


@torch.no_grad()
def test_the_largest_inputs_and_weights_do_not_overflow_and_zeros_stay_finite():
    linear, values = torch.nn.Linear(256, 16), torch.tensor([[1.0], [-1], [0]]).repeat(1, 256)
    linear.weight.fill_(1)
    torch.testing.assert_close(rounded(linear, values)(values), linear(values))


@pytest.mark.parametrize("family", INT8_FAMILIES)
def test_features_are_rounded_and_a_saved_part_gives_the_same(encoder_of, family, tmp_path):
    module, device = load_encoder(encoder_of(family)), Device.choose("cpu", "int8")
    for weights in layers_of(module).parameters():
        weights.data *= 8 if weights.ndim == 2 else 1  # So that attention to a wrong token would show.
    encoder = FrozenEncoder(module)
    sequences = [np.arange(4, 4 + length, dtype=np.int32) for length in (100, 3, 20)]
    features = encoder.encode(sequences, [1], device)
    for pair in zip(features, encoder.encode(sequences, [1], Device.choose("cpu", "fp32")), strict=True):
        found, exact = (torch.tensor(each).view(torch.bfloat16).float() for each in pair)
        assert 0 < (found - exact).norm() < 0.05 * exact.norm()
    encoder.save(tmp_path / encoder.identity, 1)
    loaded = FrozenEncoder.load(tmp_path / encoder.identity)
    assert all(map(np.array_equal, loaded.encode(sequences, [1], device), features))


@pytest.fixture
def laptop(monkeypatch):
    """A CPU without bf16, on which the tiny encoder counts as wide."""
    monkeypatch.setattr(devices, "cpu_has_bf16", lambda: False)
    monkeypatch.setattr(precision, "MIN_INT8_WIDTH", 8)
    return monkeypatch


@pytest.fixture
def head(tiny_keys):
    return Recipe.from_keys(
        tiny_keys | {"model.kind": "frozen", "train.epochs": 1, "train.precision": "auto"}
    )


def test_only_wide_frozen_encoders_are_rounded_and_only_without_bf16(head, laptop):
    corpus, tuned = corpus_for(head), head.replace({"model.kind": "transformer"})

    def chosen(recipe, asked="auto"):
        return precision.device_for(recipe.replace({"train.precision": asked}), corpus, "cpu").precision

    assert chosen(head) == chosen(vote_of([tuned, head])) == "int8"
    assert chosen(head, "fp32") == chosen(tuned) == chosen(tuned, "int8") == "fp32"
    laptop.setattr(precision, "MIN_INT8_WIDTH", 384)
    assert (chosen(head), chosen(head, "int8")) == ("fp32", "int8")
    laptop.setattr(devices, "cpu_has_bf16", lambda: True)
    assert chosen(head) == "bf16"
    laptop.setattr(devices, "runs_int8", lambda place: False)
    assert chosen(head, "int8") == "bf16"


def test_a_head_predicts_from_the_int8_features_that_it_learned_from(head, laptop, tmp_path):
    trained = train(head, device="cpu")
    assert trained.record.scored_in == "int8"
    trained.save(tmp_path / "head")
    laptop.undo()
    loaded, dev = Detector.load(tmp_path / "head", "cpu"), splits_of(trained).dev
    assert loaded.precision == "int8"
    assert score(loaded.predict(post.text for post in dev), dev).f1 == pytest.approx(trained.record.dev.f1)
    assert Detector.load(tmp_path / "head", "cpu", "fp32").precision == "fp32"
    for twin in (copy.deepcopy(loaded), pickle.loads(pickle.dumps(loaded))):
        assert twin.predict(RUDE) == loaded.predict(RUDE)


def test_a_vote_of_both_kinds_trains_and_only_a_fine_tuned_model_refuses_int8(head, laptop, tmp_path):
    tuned = head.replace({"model.kind": "transformer", "train.max_tokens": 500})
    train(vote_of([tuned, head]), device="cpu").save(tmp_path / "vote")
    assert Detector.load(tmp_path / "vote", "cpu").precision == "int8"
    train(tuned, device="cpu").save(tmp_path / "tuned")
    with pytest.raises(BertoxicError, match="Only a frozen encoder"):
        Detector.load(tmp_path / "tuned", precision="int8")
