"""Every private or undocumented name of torch that this package uses. A test fails when one of them moves."""

from collections.abc import Sequence

import torch


@torch.no_grad()
def copy_all(targets: Sequence[torch.Tensor], sources: Sequence[torch.Tensor]) -> None:
    """In a few kernels, where a loop would launch one for each tensor."""
    torch._foreach_copy_(list(targets), list(sources))


def cpu_has_bf16() -> bool:
    """Without these instructions bf16 is emulated, and slower than fp32."""
    if hasattr(torch.cpu, "get_capabilities"):
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.cpu._is_avx512_bf16_supported()  # Older versions have only this.


def divide_gradients(adamw: torch.optim.AdamW, divisor: torch.Tensor) -> None:
    """Fused AdamW does so as it reads them in its next step, which saves a pass over all of them."""
    adamw.grad_scale = divisor  # type: ignore[attr-defined]
