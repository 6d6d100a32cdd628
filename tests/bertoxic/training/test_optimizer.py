from types import SimpleNamespace

import numpy as np
import pytest
import torch

from bertoxic.models.backbones.encoders import load_encoder
from bertoxic.models.backbones.fine_tuned import FineTunedNetwork
from bertoxic.models.hardware.devices import Device
from bertoxic.models.tagger import cross_entropy
from bertoxic.recipe.schema import TrainSettings
from bertoxic.training.optimizer import Optimizer
from bertoxic.training.targets.batch import Batch, Example


def make(folder, place="cpu", precision="fp32", lengths=(90, 60, 40, 30, 20, 9)):
    torch.manual_seed(0)
    network = FineTunedNetwork(load_encoder(folder), ["tokens"], 512, Device.choose(place, precision))
    network.set_dropout(0)
    sequences = [np.random.default_rng(length).integers(4, 100, length) for length in lengths]
    batch = Batch("tokens", [Example(ids, np.arange(len(ids)), ids % 3 == 0) for ids in sequences])
    optimizer = Optimizer(network, TrainSettings(learning_rate=3e-3), 40, cross_entropy)
    return SimpleNamespace(network=network, batch=batch, optimizer=optimizer)


def gradient(setup):
    setup.optimizer.compute_gradient(setup.batch)
    return torch.cat([parameter.grad.flatten().cpu() for parameter in setup.network.parameters()])


def limit_memory(network, slots):
    """The allocator really refuses, in the last layer of any pass that has more slots than that."""

    def allocate(module, inputs):
        if inputs[0].shape[:2].numel() > slots:
            torch.empty(2**50)

    network.heads["tokens"].register_forward_pre_hook(allocate)


def test_out_of_memory_splits_the_batch_and_keeps_the_gradient(tiny_encoder):
    tight = make(tiny_encoder)
    limit_memory(tight.network, 100)
    torch.testing.assert_close(gradient(tight), gradient(make(tiny_encoder)))
    assert tight.optimizer.tokens_per_pass < tight.batch.tokens


@pytest.mark.parametrize("limit", [0.01, 1000])
def test_steps_are_those_of_plain_clipping_and_dense_adamw(tiny_encoder, limit):
    ours, plain = make(tiny_encoder), make(tiny_encoder).network.train()
    settings = TrainSettings(learning_rate=1e-3, weight_decay=0, warmup=0, max_grad_norm=limit)
    optimizer = Optimizer(ours.network, settings, 10**9, cross_entropy)
    plain.encoder.get_input_embeddings().sparse = False
    adamw = torch.optim.AdamW(plain.parameters(), 1e-3, weight_decay=0)
    for number, example in enumerate(ours.batch.examples, start=1):
        optimizer.step(Batch("tokens", [example]), number)
        logits, toxic = plain("tokens", [example.ids], [example.labelled]), torch.tensor(example.labels)
        torch.nn.functional.cross_entropy(logits, toxic.long()).backward()
        torch.nn.utils.clip_grad_norm_(plain.parameters(), limit)
        adamw.step()
        adamw.zero_grad()
    # Adam hardly feels the scale of a gradient, but its first moment does.
    for mine, theirs in zip(ours.network.parameters(), plain.parameters(), strict=True):
        moments = optimizer._adamw.state[mine]["exp_avg"], adamw.state[theirs]["exp_avg"]
        torch.testing.assert_close(*moments, atol=1e-7, rtol=1e-2)
    assert all(parameter.grad is None for parameter in ours.network.parameters())


def test_the_gradient_in_bf16_is_near_that_in_fp32(tiny_encoder):
    halved, exact = gradient(make(tiny_encoder, precision="bf16")), gradient(make(tiny_encoder))
    assert 0 < (halved - exact).norm() < 0.03 * exact.norm()


def test_a_post_that_cannot_fit_alone_is_an_error(tiny_encoder):
    tight = make(tiny_encoder)
    limit_memory(tight.network, 50)
    with pytest.raises(RuntimeError, match="allocate memory"):
        gradient(tight)


@pytest.mark.gpu
def test_a_full_gpu_splits_the_batch_and_keeps_the_gradient(tiny_encoder):
    lengths = [128] * 2000
    expected = gradient(make(tiny_encoder, "cuda", lengths=lengths))
    torch.cuda.empty_cache()
    tight = make(tiny_encoder, "cuda", lengths=lengths)
    total = torch.cuda.get_device_properties().total_memory
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 300e6) / total)
    try:
        torch.testing.assert_close(gradient(tight), expected, atol=1e-4, rtol=1e-3)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert tight.optimizer.tokens_per_pass < tight.batch.tokens


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_steps_learn_without_making_the_host_wait(tiny_encoder, precision):
    setup = make(tiny_encoder, "cuda", precision)
    first = setup.optimizer.step(setup.batch, 1)
    torch.cuda.set_sync_debug_mode("error")
    try:
        losses = [setup.optimizer.step(setup.batch, number) for number in range(2, 41)]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert losses[-1] < first / 2
