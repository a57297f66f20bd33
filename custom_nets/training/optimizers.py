"""The optimiser of the ``compact`` recipe."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from custom_nets.utils.hardware import fast_dtype

_MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_ADAM_STEP_RMS = 0.2


class ConvMuon(torch.optim.AdamW):
    """Muon for the kernels of hidden convolutions, and AdamW for every other parameter.

    Muon steps along the orthogonalised momentum, and so learns more than AdamW in the few steps that a CPU affords.
    ``torch.optim.Muon`` takes only matrices; here a kernel is one with a row for each output channel.
    """

    def __init__(self, params: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        params = list(params)
        kernels = [p for p in params if _is_hidden_kernel(p)]
        others = [p for p in params if not _is_hidden_kernel(p)]
        groups: list[dict[str, Any]] = [{"params": kernels}, {"params": others, "weight_decay": 0}]
        super().__init__(groups, lr, weight_decay=weight_decay)

    @torch.no_grad()
    def step(self, closure: None = None) -> Any:  # type: ignore[override]
        group = self.param_groups[0]
        for kernel in group["params"]:
            if kernel.grad is None:
                continue
            if "momentum" not in (state := self.state[kernel]):
                # AdamW loads no state that lacks a step.
                state |= {"momentum": torch.zeros_like(kernel), "step": torch.zeros(())}
            state["momentum"].lerp_(kernel.grad, 1 - _MOMENTUM)
            update = _orthogonalise(kernel.grad.lerp(state["momentum"], _MOMENTUM).flatten(1))
            kernel.mul_(1 - group["lr"] * group["weight_decay"])
            kernel.sub_(update.reshape(kernel.shape) * (group["lr"] * _ADAM_STEP_RMS * max(update.shape) ** 0.5))
            kernel.grad = None  # AdamW passes over it.
        return super().step()


def _is_hidden_kernel(parameter: Tensor) -> bool:
    return parameter.ndim > 2 and len(parameter) > 1 and parameter.shape[2] > 1


def _orthogonalise(matrix: Tensor) -> Tensor:
    """`matrix` with its singular values brought near 1, by five Newton-Schulz steps."""
    a, b, c = _NEWTON_SCHULZ
    dtype = torch.bfloat16 if fast_dtype(matrix.device) == torch.bfloat16 else torch.float32
    matrix = (matrix / matrix.norm().clamp(min=1e-7)).to(dtype)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix.float()
