"""How far a network sees and how much memory it takes, from the layers that one input passes through."""

from __future__ import annotations

import math
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

_DEVIATIONS = 1.5
"""The halo, in standard deviations of the effective receptive field. Tests compare tiles with one whole pass."""


@dataclass
class LayerSizes:
    """Counts of values are for each voxel of the input, and lengths are along its first axis.

    Attributes:
        variance: of the effective receptive field, which is the sum of the kernels', in voxels².
        widest: the most values that one layer takes and gives.
        total: the values that all layers give, which training keeps for the gradients.
        shortest_side: that of the smallest map that a kernel runs over.
    """

    variance: float = 0
    widest: float = 0
    total: float = 0
    shortest_side: float = math.inf

    def inference_bytes(self, dtype: torch.dtype) -> float:
        """For each voxel: the widest layer, and as much again for skip connections and working copies."""
        return 2 * self.widest * dtype.itemsize


@torch.no_grad()
def layer_sizes(network: nn.Module, x: Tensor) -> LayerSizes:
    """Runs `network` on `x` in evaluation mode, and leaves it as it was."""
    sizes, voxels = LayerSizes(), x[:, 0].numel()

    def note(layer: Any, given: tuple[Any, ...], made: Any) -> None:
        if not (given and isinstance(given[0], Tensor) and isinstance(made, Tensor)):
            return
        sizes.widest = max(sizes.widest, (given[0].numel() + made.numel()) / voxels)
        sizes.total += 0 if made is given[0] else made.numel() / voxels
        if hasattr(layer, "kernel_size") and given[0].ndim == made.ndim == x.ndim:
            taps, dilation = (np.ravel(getattr(layer, name, 1))[0] for name in ("kernel_size", "dilation"))
            pitch = x.shape[2] / max(given[0].shape[2], made.shape[2])
            sizes.variance += (taps**2 - 1) / 12 * (dilation * pitch) ** 2
            sizes.shortest_side = min(sizes.shortest_side, given[0].shape[2], made.shape[2])

    with ExitStack() as undo:
        for layer in network.modules():
            undo.callback(setattr, layer, "training", layer.training)
            if not any(layer.children()):
                undo.enter_context(layer.register_forward_hook(note))
        network.eval()(x)
    return sizes


def halo_of(network: Any, channels: int, axes: int) -> int:
    """The context that a tile needs for one of our networks to give it the mask of a whole pass."""
    probe = next(network.parameters()).new_zeros(1, channels, network.stride, *[1] * (axes - 1))
    return round(_DEVIATIONS * math.sqrt(layer_sizes(network, probe).variance) / network.stride) * network.stride
