"""The logits in what any segmentation network returns."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor


def output_maps(output: Any, ndim: int) -> list[Tensor]:
    """The maps with `ndim` axes, the main one first. Deep supervision adds others, in a list or stacked on axis 1."""
    maps = [output] if isinstance(output, Tensor) else [part for part in output if isinstance(part, Tensor)]
    return [*maps[0].unbind(1)] if maps[0].ndim > ndim else [part for part in maps if part.ndim == ndim]


def void_logit(logits: Tensor) -> Tensor:
    """(batch, 1, ...), positive in voids, from a network's one channel, or from the second of its classes."""
    if logits.shape[1] == 1:
        return logits
    solids = logits[:, :1] if logits.shape[1] == 2 else solid_logits(logits).logsumexp(1, keepdim=True)
    return logits[:, 1:2] - solids


def solid_logits(logits: Tensor) -> Tensor:
    """All channels but the void's."""
    return torch.cat([logits[:, :1], logits[:, 2:]], 1)
