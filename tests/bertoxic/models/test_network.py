"""The fast path computes what the plain Hugging Face model does."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModel, MPNetModel

from bertoxic import Recipe
from bertoxic.models.backbones import packing
from bertoxic.models.backbones.encoders import PACKED_FAMILIES, can_pack, load_encoder, load_tokenizer
from bertoxic.models.backbones.fine_tuned import FineTunedNetwork
from bertoxic.models.backbones.frozen_encoder import FrozenEncoder
from bertoxic.models.base import network_class
from bertoxic.models.hardware.devices import Device
from bertoxic.text.predicting import predict_tokens

LENGTHS = st.lists(st.integers(1, 200), min_size=1, max_size=40)
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


@pytest.mark.parametrize("place", DEVICES)
@pytest.mark.parametrize("family", [*PACKED_FAMILIES, "modernbert", "mpnet"])
def test_logits_and_gradients_are_the_plain_model_s(encoder_of, family, place):
    network = FineTunedNetwork(
        load_encoder(encoder_of(family)), ["tokens"], 512, Device.choose(place, "fp32")
    ).eval()
    plain = AutoModel.from_pretrained(encoder_of(family), attn_implementation="eager").to(place).eval()
    assert can_pack(plain.config) == (family in PACKED_FAMILIES)
    random = np.random.default_rng(0)
    sequences = [random.integers(4, 100, length) for length in (network.window, 3, 40, 17, 17, 60, 5)]

    logits = network("tokens", sequences, [np.arange(len(ids)) for ids in sequences])
    hidden = [plain(torch.tensor(ids, device=place)[None]).last_hidden_state[0] for ids in sequences]
    expected = network.heads["tokens"](torch.cat(hidden))
    torch.testing.assert_close(logits, expected, atol=1e-5, rtol=1e-4)

    weights = torch.randn_like(logits)
    ((logits + expected) * weights).sum().backward()
    gradients = {name: value.grad for name, value in plain.named_parameters() if value.grad is not None}
    assert len(gradients) > 10
    for name, gradient in gradients.items():
        torch.testing.assert_close(network.encoder.get_parameter(name).grad, gradient, atol=1e-4, rtol=1e-3)


@given(LENGTHS)
def test_packed_sequences_stay_whole_within_a_row(lengths):
    sequences = [np.full(length, number) for number, length in enumerate(lengths, start=1)]
    ids, positions, numbers = packing.fill(packing.pack(lengths, 128), sequences, 0)
    assert np.array_equal(ids, numbers)
    for number, length in enumerate(lengths, start=1):
        assert (numbers == number).any(axis=1).sum() == 1
        assert positions[numbers == number].tolist() == list(range(length))


@given(LENGTHS, st.integers(1, 500))
def test_chunks_hold_each_sequence_once_within_the_limit(lengths, limit):
    groups = packing.chunks(lengths, limit)
    assert sorted(index for group in groups for index in group) == list(range(len(lengths)))
    assert all(len(group) == 1 or sum(lengths[index] for index in group) <= limit for group in groups)


@pytest.fixture(params=["transformer", "frozen"])
def padded(request, encoder_of, monkeypatch):
    """A network on MPNet that takes as many tokens at once as on a GPU, and the shapes that it meets."""
    for module in ("fine_tuned", "frozen_encoder"):
        monkeypatch.setattr(f"bertoxic.models.backbones.{module}.tokens_to_predict_at_once", lambda _: 16384)
    recipe = Recipe.from_keys({"model.kind": request.param, "model.encoder": encoder_of("mpnet")})
    shapes, forward = [], MPNetModel.forward

    def watched(model, input_ids, **options):
        if len(input_ids) > watch.most_rows:
            raise torch.OutOfMemoryError
        shapes.append(input_ids.shape)
        return forward(model, input_ids, **options)

    monkeypatch.setattr(MPNetModel, "forward", watched)
    encoders, tokenizer = lambda name: FrozenEncoder(load_encoder(name)), load_tokenizer(recipe.model.encoder)
    network = network_class(recipe).new(recipe, ["tokens"], Device.choose("cpu", "fp32"), encoders)
    texts = ["you " * 126, *["you fool"] * 300]
    watch = SimpleNamespace(
        most_rows=999, shapes=shapes, predict=lambda: predict_tokens(network, tokenizer, texts).probabilities
    )
    return watch


def test_one_long_post_does_not_widen_a_whole_pass_of_a_padded_encoder(padded):
    padded.predict()
    assert max(width for _, width in padded.shapes) == 128
    assert max(rows * width for rows, width in padded.shapes) <= 16384


def test_prediction_goes_on_in_smaller_passes_when_memory_runs_out(padded):
    roomy, padded.most_rows = padded.predict(), 40
    assert padded.predict() == pytest.approx(roomy, abs=1e-3)
    padded.most_rows = 0
    with pytest.raises(torch.OutOfMemoryError):
        padded.predict()


@pytest.mark.parametrize(
    ("family", "precision", "is_longer"),
    [("bert", "bf16", True), ("bert", "fp16", False), ("mpnet", "bf16", False)],
)
def test_a_pass_is_longer_only_where_activations_are_smaller(encoder_of, family, precision, is_longer):
    encoder = load_encoder(encoder_of(family))
    exact, halved = (
        FineTunedNetwork(encoder, ["tokens"], 512, Device.choose("cpu", each)).tokens_per_pass(training=True)
        for each in ("fp32", precision)
    )
    assert (halved > exact) == is_longer
