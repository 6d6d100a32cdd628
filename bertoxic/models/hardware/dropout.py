"""Dropout from bulk random bits. torch's CPU dropout draws one number at a time, a large part of a step."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface

ATTENTION = "bertoxic"


class BulkDropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return bulk_dropout(input, self.p) if self.training and self.p else input


def use_bulk_dropout(model: nn.Module) -> None:
    """Swap the dropout layers of this one model."""
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if type(child) is nn.Dropout:
                setattr(parent, name, BulkDropout(child.p))


def bulk_dropout(values: Tensor, rate: float) -> Tensor:
    if values.device.type != "cpu":
        return nn.functional.dropout(values, rate)
    count = values.numel()
    # Quicker generators exist, but stored recipes and checkpoints would no longer train as they did.
    words = torch.empty(-(-count // 4), dtype=torch.int64).random_(-(2**63), None)
    draws = words.view(torch.int16)[:count].view(values.shape)
    # Comparing into a float tensor stays vectorised; going through booleans does not.
    noise = draws.to(values.dtype).ge_(rate * 2**16 - 2**15).mul_(1 / (1 - rate))
    return values * noise


def _attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor,
    dropout: float = 0.0,
    scaling: float | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    if dropout and query.device.type == "cpu":
        scaled = query * (scaling or query.size(-1) ** -0.5)
        weights = (scaled @ key.transpose(2, 3)).add_(attention_mask).softmax(-1)
        output = bulk_dropout(weights, dropout) @ value
    else:
        output = nn.functional.scaled_dot_product_attention(
            query, key, value, attention_mask, dropout, scale=scaling
        )
    return output.transpose(1, 2).contiguous(), None


# Adds a name that only our own models ask for; other models in the process are untouched.
AttentionInterface.register(ATTENTION, _attention)
