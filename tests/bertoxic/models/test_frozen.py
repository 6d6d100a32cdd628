"""What is particular to heads on a frozen encoder. The contract of all variants is in test_train.py."""

import numpy as np
import pytest
import torch
from transformers import AutoModel

from bertoxic import BertoxicError, Detector, Recipe, train
from bertoxic.models import vote
from bertoxic.models.backbones.encoders import PACKED_FAMILIES, layers_of, load_encoder
from bertoxic.models.backbones.frozen_encoder import FrozenEncoder
from bertoxic.models.hardware.devices import Device
from bertoxic.recipe.layers import layer_numbers
from bertoxic.recipe.schema import vote_of

FAMILIES = [*PACKED_FAMILIES, "modernbert", "mpnet"]
SEQUENCES = [np.random.default_rng(length).integers(4, 100, length, np.int32) for length in (40, 3, 17, 17)]
CPU = Device.choose("cpu", "fp32")


def as_numbers(features):
    return torch.from_numpy(features.copy()).view(torch.bfloat16).float()


@pytest.fixture
def head(tiny_keys):
    return Recipe.from_keys(tiny_keys | {"model.kind": "frozen", "train.epochs": 1})


@pytest.mark.parametrize(
    ("place", "precision"),
    [("cpu", "fp32"), ("cpu", "bf16"), ("cpu", "int8"), pytest.param("cuda", "auto", marks=pytest.mark.gpu)],
)
@pytest.mark.parametrize("family", FAMILIES)
def test_features_are_the_plain_models_hidden_states(encoder_of, family, place, precision):
    plain = AutoModel.from_pretrained(encoder_of(family), attn_implementation="eager").eval()
    encoder = FrozenEncoder(load_encoder(encoder_of(family)))
    found = encoder.encode(SEQUENCES, [0, 1], Device.choose(place, precision))
    for ids, features in zip(SEQUENCES, found, strict=True):
        states = plain(torch.tensor(ids)[None].long(), output_hidden_states=True).hidden_states
        error = 1e-4 if precision == "fp32" else 0.06
        torch.testing.assert_close(as_numbers(features), torch.cat(states[:2]), rtol=2**-8, atol=error)


@pytest.mark.parametrize("family", FAMILIES)
def test_higher_layers_are_neither_run_nor_saved(encoder_of, family, tmp_path):
    encoder, calls = FrozenEncoder(load_encoder(encoder_of(family))), []
    layers_of(encoder.module)[1].register_forward_pre_hook(lambda *arguments: calls.append(1))
    before = encoder.encode(SEQUENCES, [1], CPU)
    assert not calls
    assert np.array_equal(encoder.encode(SEQUENCES, [1, 2], CPU)[0][:1], before[0]) and calls

    encoder.save(tmp_path / encoder.identity, 1)
    loaded = FrozenEncoder.load(tmp_path / encoder.identity)
    assert (loaded.depth, loaded.identity) == (1, encoder.identity)
    assert all(map(np.array_equal, loaded.encode(SEQUENCES, [1], CPU), before))
    encoder.save(tmp_path / encoder.identity, 2)
    assert FrozenEncoder.load(tmp_path / encoder.identity).depth == 2


@pytest.mark.parametrize("family", ["bert", "mpnet"])
def test_an_encoders_identity_follows_its_weights(encoder_of, family):
    first, again, revised = (load_encoder(encoder_of(family)) for _ in range(3))
    next(layers_of(revised)[1].parameters()).data[0] += 1e-3
    assert FrozenEncoder(first).identity == FrozenEncoder(again).identity != FrozenEncoder(revised).identity


def test_layers_are_named_by_number_or_by_depth(head):
    assert layer_numbers(Recipe().head.layers, "six", 6) == (2, 4, 6)
    assert layer_numbers(Recipe().head.layers, "two", 2) == (1, 2)
    assert layer_numbers([12, "50%", 0, 6], "twelve", 12) == (0, 6, 12)
    assert Recipe.from_keys({"head.layers": 3}).head.layers == (3,)
    for wrong in ([], [-1], [0.5], ["101%"], [True], "top"):
        with pytest.raises(BertoxicError, match=r"head\.layers"):
            Recipe.from_keys({"head.layers": wrong})
    with pytest.raises(BertoxicError, match=r"layer 3, and the encoder .* has 2"):
        train(head.replace({"head.layers": [1, 3]}))


def test_each_kind_reads_its_own_keys(head):
    tuned = head.replace({"model.kind": "transformer"}).to_keys()
    assert {"train.learning_rate", "train.freeze_layers"} <= tuned.keys() - head.to_keys().keys()
    assert not any(key.startswith("head.") for key in tuned)
    rate = head.train.learning_rate
    borrowed, own = (train(head.replace({"head.learning_rate": value})) for value in (None, rate))
    assert borrowed.record.reports == own.record.reports != train(head).record.reports


def test_a_votes_members_share_one_copy_and_one_pass_of_their_encoder(head, tmp_path, monkeypatch):
    members = [head.replace({"head.layers": layers}) for layers in ([1], [0, 2])]
    train(vote_of([*members, head.replace({"model.kind": "transformer"})])).save(tmp_path / "vote")
    detector, texts = Detector.load(tmp_path / "vote"), ["What an idiot you are", "", "Thanks a lot", "Fool."]
    assert len(list((tmp_path / "vote" / "encoders").iterdir())) == 1
    apart = vote.average(
        [member.predict_tokens(texts) for member in detector.model.members], detector.model.weights, texts
    )

    encoded, encode = [], FrozenEncoder.encode
    monkeypatch.setattr("bertoxic.text.voting.CHARACTERS_AT_ONCE", 20)
    monkeypatch.setattr(
        FrozenEncoder, "encode", lambda self, ids, *rest: encoded.extend(ids) or encode(self, ids, *rest)
    )
    together = detector.model.predict_tokens(texts)
    assert len(encoded) == 3
    assert np.array_equal(together.post, apart.post) and together.posts == 4
    assert together.probabilities == pytest.approx(apart.probabilities, abs=1e-3)
    low, _, _ = (member.all_networks()[0] for member in detector.model.members)
    assert detector.size == sum(member.size for member in detector.model.members) - low.encoder.size(1)


@pytest.mark.parametrize(
    ("keys", "still"),
    [
        ({"train.freeze_embeddings": True}, ("embeddings.",)),
        ({"train.freeze_layers": 1}, ("embeddings.", "encoder.layer.0.")),
    ],
)
def test_fine_tuning_leaves_frozen_parts_as_they_were(tiny_keys, keys, still):
    before = load_encoder(tiny_keys["model.encoder"]).state_dict()
    [network] = train(Recipe.from_keys(tiny_keys | keys | {"train.epochs": 0.5})).model.all_networks()
    same = {name for name, value in network.encoder.state_dict().items() if torch.equal(value, before[name])}
    assert same == {name for name in before if name.startswith(still)}
