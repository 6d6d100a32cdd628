"""These fail when torch moves a private name that we use."""

import torch

from bertoxic.core import internals


def test_tensors_are_copied_and_cast_together():
    targets = [torch.zeros(2, dtype=torch.bfloat16), torch.zeros(3, dtype=torch.bfloat16)]
    internals.copy_all(targets, [torch.ones(2), torch.full((3,), 2.0)])
    assert [each.tolist() for each in targets] == [[1, 1], [2, 2, 2]]


def test_the_cpu_is_asked_for_bf16():
    assert internals.cpu_has_bf16() in (True, False)


def test_fused_adamw_divides_the_gradient_that_it_reads():
    weight = torch.zeros(2, requires_grad=True)
    weight.grad = torch.tensor([4.0, 8.0])
    adamw = torch.optim.AdamW([weight], betas=(0.0, 0.0), fused=True)
    internals.divide_gradients(adamw, torch.tensor(4.0))
    adamw.step()
    assert adamw.state[weight]["exp_avg"].tolist() == [1, 2]
