"""A replayed step is the plain step. On a CPU, the same code runs without being captured."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from bertoxic import Detector, Recipe, train
from bertoxic.models.backbones import cuda_graphs, packing
from bertoxic.models.backbones.cuda_graphs import GraphedEncoder
from bertoxic.models.backbones.encoders import PACKED_FAMILIES, load_encoder
from bertoxic.models.backbones.fine_tuned import FineTunedNetwork
from bertoxic.models.hardware.devices import Device
from bertoxic.models.tagger import cross_entropy
from bertoxic.recipe.schema import TrainSettings
from bertoxic.training.data_plan import corpus_for
from bertoxic.training.loop import Callbacks
from bertoxic.training.optimizer import Optimizer
from bertoxic.training.reproducible import reproducible
from bertoxic.training.targets.batch import Batch, Example
from bertoxic.training.train import train_on

PLACES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
# The first and the last have one shape.
LENGTHS = [(90, 60, 40, 30, 9), (5,), (128, 100, 100, 80, 70, 20), (100, 50, 50, 20)]


def batch(lengths, head="tokens"):
    sequences = [np.random.default_rng(length).integers(4, 100, length) for length in lengths]
    asked = [np.arange(len(ids) if head == "tokens" else 1) for ids in sequences]
    return Batch(
        head, [Example(ids, own, ids[own] % 3 == 0) for ids, own in zip(sequences, asked, strict=True)]
    )


def network_of(folder, place, precision="fp32", dropout=0, seed=0):
    torch.manual_seed(seed)
    network = FineTunedNetwork(
        load_encoder(folder), ["tokens", "sentences"], 512, Device.choose(place, precision)
    )
    network.set_dropout(dropout)
    return network


def optimizer_of(network, graphs=None, loss=cross_entropy):
    replay = graphs and graphs.for_encoder(network.encoder)
    settings = TrainSettings(learning_rate=3e-3)
    return Optimizer(network, settings, 40, loss, lambda *inputs: network(*inputs, replay=replay))


def gradient(optimizer, batch):
    loss = optimizer.compute_gradient(batch)
    found = [each.grad.to_dense().flatten() for each in optimizer._network.trained_by(batch.head)]
    return torch.cat([loss[None], *found]).cpu()


@pytest.fixture(autouse=True)
def _dense_embeddings(monkeypatch):
    """As on a GPU."""
    monkeypatch.setattr(FineTunedNetwork, "sparse_tables", lambda network: [])


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("frozen_layers", [0, 1])
@pytest.mark.parametrize("family", PACKED_FAMILIES)
def test_the_gradient_is_the_plain_one_in_every_shape_and_for_the_next_trial(
    encoder_of, family, frozen_layers, place
):
    graphs = None
    for trial in range(2):
        network = network_of(encoder_of(family), place, seed=trial).freeze(False, frozen_layers)
        with torch.no_grad():
            for weights in network.parameters():
                weights.add_(torch.randn_like(weights), alpha=0.02)
        graphs = graphs or GraphedEncoder(network.encoder, network.device)
        replayed, plain = optimizer_of(network, graphs), optimizer_of(network)
        for number, lengths in enumerate(LENGTHS, start=1):
            own = batch(lengths, "tokens" if number % 2 else "sentences")
            torch.testing.assert_close(gradient(replayed, own), gradient(plain, own), atol=1e-5, rtol=1e-3)
            plain.step(own, number)
    assert len(graphs._passes) == len(LENGTHS) - 1


@pytest.mark.parametrize("place", PLACES)
def test_in_bf16_it_is_near_the_one_in_fp32(tiny_encoder, place):
    network, own = network_of(tiny_encoder, place, "bf16"), batch(LENGTHS[0])
    halved = gradient(optimizer_of(network, GraphedEncoder(network.encoder, network.device)), own)
    exact = gradient(optimizer_of(network_of(tiny_encoder, place)), own)
    assert 0 < (halved - exact).norm() < 0.03 * exact.norm()


@pytest.mark.parametrize("place", PLACES)
def test_a_split_batch_and_a_loss_that_reads_its_rows_keep_their_gradient(tiny_encoder, place):
    rows = []

    def loss(logits, targets):
        rows.append(int(targets.sum()))  # This waits for the GPU, which no graph could.
        return cross_entropy(logits[targets[:, 1] > 0.5], targets[targets[:, 1] > 0.5])

    network, own = network_of(tiny_encoder, place), batch(LENGTHS[2])
    split = optimizer_of(network, graphs := GraphedEncoder(network.encoder, network.device), loss)
    split.tokens_per_pass = 200
    found = gradient(split, own)
    assert graphs._passes and len(rows) > 1 and sum(rows) == own.tokens
    torch.testing.assert_close(found, gradient(optimizer_of(network, loss=loss), own), atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("family", PACKED_FAMILIES)
def test_the_passes_never_read_a_value(encoder_of, family):
    """A meta tensor has none, and a graph could not wait for one."""
    encoder = load_encoder(encoder_of(family)).to("meta").train()
    weights = list(encoder.parameters())
    grids = torch.zeros((3, 4, 128), dtype=torch.long, device="meta")
    own = cuda_graphs._Pass(encoder, weights, list(map(torch.empty_like, weights)), grids)
    own.forward()
    own.backward()
    assert own.hidden.shape == (4, 128, encoder.config.hidden_size)


@given(st.lists(st.integers(1, 512), min_size=1, max_size=300))
def test_a_coarse_grid_holds_each_sequence_whole_and_adds_under_a_quarter_of_rows(lengths):
    layout = packing.pack_coarsely(lengths)
    ids, _, numbers = packing.fill(layout, [np.full(length, length) for length in lengths], 0)
    assert np.bincount(numbers.flatten())[1:].tolist() == lengths
    assert all((numbers == number).any(axis=1).sum() == 1 for number in range(1, len(lengths) + 1))
    assert layout.width in (128, 256, 512) and layout.rows < 1.25 * ids.any(axis=1).sum()


def wait_for_the_gpu(module, inputs):
    inputs[0].sum().item()


def spoil_the_capture(module, inputs):
    if torch.cuda.is_current_stream_capturing():
        torch.cuda.synchronize()


def fail_in_the_working_copy(module, inputs):
    if inputs[0].size(1) == packing.NARROWEST_GRID:
        raise RuntimeError("It cannot be captured.")


@pytest.mark.parametrize(
    ("place", "fault"),
    [
        ("cpu", fail_in_the_working_copy),
        *(
            pytest.param("cuda", fault, marks=pytest.mark.gpu)
            for fault in (fail_in_the_working_copy, wait_for_the_gpu, spoil_the_capture)
        ),
    ],
)
def test_after_a_failed_capture_it_trains_as_it_would_have_eagerly(tiny_encoder, place, fault, caplog):
    def trained(is_graphed):
        network = network_of(tiny_encoder, place, dropout=0.1)
        network.encoder.encoder.layer[1].register_forward_pre_hook(fault)
        graphs = GraphedEncoder(network.encoder, network.device) if is_graphed else None
        optimizer = optimizer_of(network, graphs)
        with reproducible(network.device, None):
            for number in range(1, 4):
                optimizer.step(batch((30, 9)), number)
        return network.state_dict()

    expected = trained(False)
    torch.testing.assert_close(trained(True), expected, atol=0, rtol=0)
    assert len([record for record in caplog.records if record.name == cuda_graphs.__name__]) == 1


@pytest.mark.gpu
def test_each_replay_draws_the_dropout_of_its_seed(tiny_encoder):
    network = network_of(tiny_encoder, "cuda", dropout=0.1)
    encode = GraphedEncoder(network.encoder, network.device).for_encoder(network.encoder)

    def hidden(seed):
        torch.cuda.manual_seed(seed)
        return encode([np.arange(4, 50)])[0].clone()

    first, other, again = map(hidden, (1, 2, 1))
    assert torch.equal(first, again) and not torch.equal(first, other)


@pytest.mark.gpu
def test_a_warm_worker_ends_with_the_weights_of_a_new_process(tiny_keys, tmp_path):
    recipe = Recipe.from_keys(tiny_keys | {"train.precision": "auto", "train.batch_size": "500 tokens"})
    (tmp_path / "recipe.yaml").write_text(recipe.to_yaml())
    command = [sys.executable, "-m", "search.cli", "train", "recipe.yaml", "--output", "out"]
    subprocess.run(command, cwd=tmp_path, check=True)
    corpus = corpus_for(recipe)
    train_on(corpus, recipe.replace({"train.seed": 1, "train.batch_size": 3, "train.epochs": 1}), Callbacks())
    [graphs] = corpus.graphs.values()
    warm = train_on(corpus, recipe, Callbacks())
    assert list(corpus.graphs.values()) == [graphs] and not graphs.has_failed and warm.record.dev.f1 > 0.8
    ours, theirs = (each.model.all_networks()[0] for each in (warm, Detector.load(tmp_path / "out")))
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=0, rtol=0)


@pytest.mark.gpu
@pytest.mark.parametrize("family", ["modernbert", "mpnet"])
def test_an_encoder_that_cannot_be_packed_trains_eagerly(tiny_keys, encoder_of, family):
    keys = {"model.encoder": encoder_of(family), "train.precision": "auto", "train.epochs": 6}
    detector = train(Recipe.from_keys(tiny_keys | keys | {"train.batch_size": "200 tokens"}), device="cuda")
    assert detector.record.dev.f1 > 0.8
