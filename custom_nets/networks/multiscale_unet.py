"""The multi-scale attention 3D U-Net of the karst paper (doi 10.1038/s41598-025-26802-7)."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from custom_nets.networks.blocks import (
    Down,
    ResidualLevel,
    Up,
    channels_to_space,
    check_input,
    concatenate,
    conv_unit,
    crop,
    space_to_channels,
)

PAPER_FEATURES = ((32, 64, 96, 128, 160), (64, 96, 128, 160, 192), (96, 128, 160, 192, 224))


class EncoderDecoder(nn.Module):
    """One path. Its output has the size of its input and the width of its first level."""

    def __init__(
        self,
        in_channels: int,
        features: Sequence[int],
        norm: str,
        act: str,
        attention_kernel: int,
        separable: bool,
        pool: bool,
    ) -> None:
        super().__init__()
        self.stem = ResidualLevel(in_channels, features[0], norm, act)
        self.encoder = nn.ModuleList(
            nn.Sequential(Down(fine, coarse, norm, act, pool), ResidualLevel(coarse, coarse, norm, act))
            for fine, coarse in pairwise(features)
        )
        self.decoder = nn.ModuleList(
            Up(coarse, fine, norm, act, attention_kernel, separable) for coarse, fine in pairwise(features[::-1])
        )

    def forward(self, x: Tensor) -> Tensor:
        x = self.stem(x)
        skips: list[Tensor] = []
        for level in self.encoder:
            skips.append(x)
            x = level(x)
        for up in self.decoder:
            x = up(x, skips.pop())
        return x


class MultiScaleAttentionUNet(nn.Module):
    """Encoder-decoders on the 1:1, 1:2 and 1:4 input, fused by a head. The defaults are the paper's network.

    Takes (batch, in_channels, x, y, z) of any spatial size and returns logits of the same size.

    Args:
        features: the widths of each path's levels. Path i sees the input at 1:2^i, so
            ``PAPER_FEATURES[:1]`` is the one-path ablation.
        head_features: the widths of the head's 3³ convolutions.
        attention_kernel: the size of the spatial attention's convolution; 0 removes the attention.
        norm: ``"batch"`` or ``"group"``, in the paths.
        head_norm: the same, in the head. GroupNorm makes a voxel's result depend on the whole window.
        act: a MONAI activation name.
        separable: fuse skips with a depthwise-separable convolution, or else a dense one.
        pool: average before each strided convolution.
        patch_size: p³ voxels enter as the channels of one position and leave as p³ logits. At 2, the network
            works on an eighth of the positions and still resolves single voxels.

    Example:
        >>> MultiScaleAttentionUNet().eval()(torch.zeros(1, 1, 33, 20, 7)).shape
        torch.Size([1, 1, 33, 20, 7])
    """

    def __init__(
        self,
        in_channels: int = 1,
        out_channels: int = 1,
        features: Sequence[Sequence[int]] = PAPER_FEATURES,
        head_features: Sequence[int] = (96, 48),
        attention_kernel: int = 7,
        norm: str = "batch",
        head_norm: str = "group",
        act: str = "leakyrelu",
        separable: bool = True,
        pool: bool = True,
        patch_size: int = 1,
    ) -> None:
        super().__init__()
        self.arguments = {
            "in_channels": in_channels,
            "out_channels": out_channels,
            "features": [list(widths) for widths in features],
            "head_features": list(head_features),
            "attention_kernel": attention_kernel,
            "norm": norm,
            "head_norm": head_norm,
            "act": act,
            "separable": separable,
            "pool": pool,
            "patch_size": patch_size,
        }
        """The constructor's arguments as plain data, for a checkpoint to store."""
        self.in_channels = in_channels
        self.attention_kernel = attention_kernel
        self.patch_size = patch_size
        self.stride = patch_size * max(2 ** (i + len(widths) - 1) for i, widths in enumerate(features))
        """Shifting the input by a multiple of this many voxels shifts the output alike."""
        self.paths = nn.ModuleList(
            EncoderDecoder(in_channels * patch_size**3, widths, norm, act, attention_kernel, separable, pool)
            for widths in features
        )
        head_widths = [sum(widths[0] for widths in features), *head_features]
        logits = nn.Conv3d(head_widths[-1], out_channels * patch_size**3, 1)
        self.head = nn.Sequential(
            *(conv_unit(wide, narrow, head_norm, act) for wide, narrow in pairwise(head_widths)),
            logits,
        )
        for module in self.modules():
            if isinstance(module, nn.Conv3d | nn.ConvTranspose3d):
                nn.init.kaiming_normal_(module.weight, a=0.01)
        # Voids are rare, so training starts from a quiet guess of rock.
        nn.init.normal_(logits.weight, std=0.05)
        nn.init.constant_(cast(Tensor, logits.bias), -2.0)

    def forward(self, x: Tensor) -> Tensor:
        check_input(x, self.in_channels, ["x", "y", "z"])
        size = list(x.shape[2:])
        multiple = self.patch_size * int(2 ** (len(self.paths) - 1))
        nx, ny, nz = [-n % multiple for n in size]
        if torch.jit.is_tracing() or nx + ny + nz > 0:
            x = F.pad(x, (0, nz, 0, ny, 0, nx), mode="replicate")
        return crop(channels_to_space(self.head(self._features(x)), self.patch_size), size)

    def _features(self, x: Tensor) -> Tensor:
        """Every path's output, on the grid of the first."""
        outputs: list[Tensor] = []
        for i, path in enumerate(self.paths):
            if i > 0:
                x = F.avg_pool3d(x.float(), 2).to(x.dtype)  # Eq. 2 and 3.
            features = path(space_to_channels(x, self.patch_size))
            outputs.append(F.interpolate(features, scale_factor=2.0**i, mode="trilinear") if i > 0 else features)
        return concatenate(outputs)
