"""The span extractor gives what a loop over all spans gives."""

from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from bertoxic import Recipe
from bertoxic.models.backbones.encoders import load_encoder
from bertoxic.models.backbones.frozen_encoder import FrozenEncoder
from bertoxic.models.backbones.spans import LENGTH_RATE, SpanHead
from bertoxic.models.base import network_class
from bertoxic.models.hardware.devices import Device
from bertoxic.text.words import SPELLING


@given(st.lists(st.integers(1, 9), min_size=1, max_size=4), st.integers(1, 7))
@torch.no_grad()
def test_a_token_has_the_odds_of_the_spans_that_hold_it_within_its_sequence(lengths, longest):
    torch.manual_seed(0)
    head, hidden, edges = SpanHead(4, longest), torch.randn(sum(lengths), 4), np.cumsum([0, *lengths])
    first, inside, last = head(hidden).T
    odds = torch.zeros(len(hidden))
    for opens, closes in pairwise(edges):
        for start in range(opens, closes):
            for end in range(start + 1, min(start + longest, closes) + 1):
                score = first[start] + inside[start:end].mean() + last[end - 1]
                odds[start:end] += (score + LENGTH_RATE * head.lengths[end - start - 1]).exp()
    logits = head.extract(hidden, torch.from_numpy(edges[1:].repeat(lengths)))
    torch.testing.assert_close(logits.softmax(-1)[:, 1], odds / (1 + odds))


@pytest.mark.parametrize("scale", [-1e4, 1e4])
def test_extreme_scores_leave_logits_and_gradients_finite(scale):
    torch.manual_seed(0)
    head = SpanHead(4, 32)
    logits = head.extract(scale * torch.randn(50, 4), torch.arange(50) % 2 * 50)
    logits.sum().backward()
    assert all(each.isfinite().all() for each in (logits, head.weight.grad, head.lengths.grad))


@pytest.mark.parametrize("keys", [{"model.kind": "ngram"}, {"model.kind": "frozen", "head.context": 1}])
@torch.no_grad()
def test_no_span_reaches_into_the_next_post_of_a_batch(keys, tiny_keys):
    recipe, random = Recipe.from_keys(tiny_keys | keys), np.random.default_rng(0)
    torch.manual_seed(0)
    network = network_class(recipe).new(
        recipe, ["tokens"], Device.choose("cpu", "fp32"), lambda name: FrozenEncoder(load_encoder(name))
    )
    assert isinstance(network.heads["tokens"], SpanHead)
    row = (SPELLING,) * (keys["model.kind"] == "ngram")
    posts = [random.integers(4, 100, (length, *row), np.int32) for length in (2, 11, 1, 5)]
    asked = [np.arange(len(post)) for post in posts]
    alone = [network("tokens", [post], [places]) for post, places in zip(posts, asked, strict=True)]
    torch.testing.assert_close(network("tokens", posts, asked), torch.cat(alone), atol=1e-3, rtol=0)
