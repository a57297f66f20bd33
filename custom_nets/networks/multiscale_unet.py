"""The multi-scale attention 3D U-Net of the karst paper (doi 10.1038/s41598-025-26802-7)."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import cast

from torch import Tensor, nn
from torch.nn import functional as F

from custom_nets.networks.blocks import (
    Down,
    ResidualLevel,
    Up,
    channels_to_space,
    concatenate,
    conv_unit,
    crop,
    space_to_channels,
)

Region = Sequence[slice]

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

    def forward(self, x: Tensor, region: Region | None = None) -> Tensor:
        """With `region`, in positions of `x` and starting on even ones, the last step computes only that part."""
        x = self.stem(x)
        skips = []
        for level in self.encoder:
            skips.append(x)
            x = level(x)
        for up in self.decoder[:-1]:
            x = up(x, skips.pop())
        return self.decoder[-1](_part(x, region, 2), _part(skips.pop(), region, 1)) if skips else _part(x, region, 1)


def _coarser(region: Region | None, factor: int) -> Region | None:
    return region and [slice(part.start // factor, -(-part.stop // factor)) for part in region]


def _part(x: Tensor, region: Region | None, factor: int) -> Tensor:
    """`region` of a map that is `factor` times coarser than the region's grid."""
    return x[:, :, *coarse] if (coarse := _coarser(region, factor)) else x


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

    def forward(self, x: Tensor, keep: Region | None = None) -> Tensor:
        """The logits of `x`, or of its part `keep` (a slice with start and stop for each spatial axis).

        The rest of `x` is then context, on which the costly last layers spend no time. Without GroupNorm, the
        result is that part of the whole result.
        """
        if x.ndim != 5 or x.shape[1] != self.in_channels:
            raise ValueError(f"expected (batch, {self.in_channels}, x, y, z), got {tuple(x.shape)}")
        size = x.shape[2:]
        multiple = self.patch_size * 2 ** (len(self.paths) - 1)
        if any(n % multiple for n in size):
            x = F.pad(x, [side for n in reversed(size) for side in (0, -n % multiple)], mode="replicate")
        region = keep and [self._widened(part, n) for part, n in zip(keep, x.shape[2:], strict=True)]
        outputs = [self.paths[0](space_to_channels(x, self.patch_size), _coarser(region, self.patch_size))]
        for i, path in enumerate(self.paths[1:], start=1):
            x = F.avg_pool3d(x.float(), 2).to(x.dtype)  # Eq. 2 and 3.
            features = _part(path(space_to_channels(x, self.patch_size)), region, self.patch_size * 2**i)
            outputs.append(F.interpolate(features.clone(), scale_factor=2.0**i, mode="trilinear"))
        x = concatenate(outputs)
        del outputs
        logits = channels_to_space(self.head(x), self.patch_size)
        if not keep or not region:
            return crop(logits, size)
        return logits[:, :, *(slice(k.start - r.start, k.stop - r.start) for k, r in zip(keep, region, strict=True))]

    def _widened(self, part: slice, length: int) -> slice:
        """`part` with all that the head, the last fusion and the upsampling see of its surroundings."""
        grid = self.patch_size * max(2, 2 ** (len(self.paths) - 1))
        fusion = self.patch_size * (1 + max(1, self.attention_kernel // 2))
        reach = self.patch_size * (len(self.head) - 1) + max(fusion, grid // 2)
        return slice(max(0, (part.start - reach) // grid * grid), min(length, -(-(part.stop + reach) // grid) * grid))
