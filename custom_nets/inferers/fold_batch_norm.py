"""A copy of a network that computes the same function faster, for inference only."""

from __future__ import annotations

from copy import deepcopy

import torch
from torch import nn
from torch.nn.modules.conv import _ConvNd
from torch.nn.utils import fuse_conv_bn_eval

from custom_nets.inferers.gathered_strip import GatheredStrip
from custom_nets.networks.blocks import ConvUnit
from custom_nets.networks.strip_convolution import DeformableStrip


def tune(network: nn.Module, dtype: torch.dtype) -> nn.Module:
    """`network`, `folded`, with `GatheredStrip`s, channels-last and in `dtype`."""
    copy = folded(network)
    for parent in list(copy.modules()):
        for name, child in list(parent.named_children()):
            if type(child) is DeformableStrip:
                setattr(parent, name, GatheredStrip(child))
    return channels_last(copy.to(dtype))


def folded(network: nn.Module) -> nn.Module:
    """A copy of `network` in evaluation mode, with BatchNorm folded into the convolutions."""
    copy = deepcopy(network).eval().requires_grad_(False)
    for unit in list(copy.modules()):
        if isinstance(unit, ConvUnit) and isinstance(unit.norm, nn.BatchNorm2d | nn.BatchNorm3d):
            unit.conv, unit.norm = fuse_conv_bn_eval(unit.conv, unit.norm), nn.Identity()
    return copy.requires_grad_(False)


def channels_last(network: nn.Module) -> nn.Module:
    """`network`, with its kernels in the layout that convolutions are fastest in."""
    for layer in network.modules():
        if isinstance(layer, _ConvNd) and layer.weight.ndim > 3:
            layer.to(memory_format=torch.channels_last_3d if layer.weight.ndim == 5 else torch.channels_last)  # type: ignore[call-overload]
    return network
