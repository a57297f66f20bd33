"""A copy of a network that computes the same function faster, for inference only."""

from __future__ import annotations

from copy import deepcopy

import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from custom_nets.networks.blocks import ConvUnit


def tune(network: nn.Module, dtype: torch.dtype) -> nn.Module:
    """`network` in evaluation mode, channels-last and `dtype`, with BatchNorm folded into the convolutions."""
    tuned = deepcopy(network).eval().requires_grad_(False)
    for unit in list(tuned.modules()):
        if isinstance(unit, ConvUnit) and isinstance(unit.norm, nn.BatchNorm3d):
            unit.conv, unit.norm = fuse_conv_bn_eval(unit.conv, unit.norm), nn.Identity()
    return tuned.to(dtype=dtype, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
