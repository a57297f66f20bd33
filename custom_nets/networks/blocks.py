"""The karst network's building blocks, on (batch, channel, x, y, z). Some serve the logging network too."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

CHANNELS_PER_GROUP = 8
_PRESET_ACTIVATIONS = {"relu": nn.ReLU, "leakyrelu": nn.LeakyReLU}  # Importing MONAI for these would take seconds.


class ConvUnit(nn.Sequential):
    """A convolution, a norm (``"batch"`` or ``"group"``) and an activation (a MONAI name)."""

    def __init__(self, conv: nn.Conv2d | nn.Conv3d, norm: str, act: str) -> None:
        super().__init__()
        width = conv.out_channels
        self.conv = conv
        self.norm: nn.Module
        if norm == "batch":
            self.norm = nn.BatchNorm2d(width) if isinstance(conv, nn.Conv2d) else nn.BatchNorm3d(width)
        elif norm == "group":
            self.norm = nn.GroupNorm(max(1, width // CHANNELS_PER_GROUP), width)
        else:
            raise ValueError(f"norm is {norm!r}; use 'batch' or 'group'")
        self.act = _activation(act)
        if hasattr(self.act, "inplace"):
            self.act.inplace = True


def _activation(name: str) -> Any:
    if name in _PRESET_ACTIVATIONS:
        return _PRESET_ACTIVATIONS[name]()
    from monai.networks.layers.utils import get_act_layer

    return get_act_layer(name)


def conv_unit(in_channels: int, out_channels: int, norm: str, act: str, stride: int = 1) -> ConvUnit:
    """A 3³ `ConvUnit`."""
    return ConvUnit(nn.Conv3d(in_channels, out_channels, 3, stride, padding=1, bias=False), norm, act)


class ResidualLevel(nn.Module):
    """Two 3³ convolutions plus the input (eq. 5 and 6)."""

    def __init__(self, in_channels: int, out_channels: int, norm: str, act: str) -> None:
        super().__init__()
        self.first = conv_unit(in_channels, out_channels, norm, act)
        self.second = conv_unit(out_channels, out_channels, norm, act)
        self.projects = in_channels != out_channels
        self.shortcut = nn.Conv3d(in_channels, out_channels, 1) if self.projects else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        residual = self.second(self.first(x))
        # Adding in place spares the widest level a copy.
        return self.shortcut(x).add_(residual) if self.projects else residual + x


class Down(nn.Module):
    """Halves the size, rounding up: a stride-1 average pool if `pool`, then a stride-2 convolution (eq. 7)."""

    def __init__(self, in_channels: int, out_channels: int, norm: str, act: str, pool: bool) -> None:
        super().__init__()
        self.pool = pool
        self.unit = conv_unit(in_channels, out_channels, norm, act, stride=2)

    def forward(self, x: Tensor) -> Tensor:
        if self.pool:
            # Sums of neighbours, unlike avg_pool3d, work in bfloat16 on a CPU and keep the memory format.
            x = F.pad(x, [0, 1] * 3, mode="replicate")
            for axis in (2, 3, 4):
                x = x.narrow(axis, 0, x.shape[axis] - 1) + x.narrow(axis, 1, x.shape[axis] - 1)
            x = x / 8
        return self.unit(x)


class SpatialAttention(nn.Module):
    """Weights each voxel by a convolution of the channels' mean and maximum (eq. 8 and 9)."""

    def __init__(self, kernel_size: int) -> None:
        super().__init__()
        if kernel_size % 2 == 0:
            raise ValueError(f"attention_kernel is {kernel_size}, but must be odd")
        self.conv = nn.Conv3d(2, 1, kernel_size, padding=kernel_size // 2)

    def forward(self, x: Tensor) -> Tensor:
        last = x.dim() - 1  # ONNX takes no negative axis here.
        if torch.jit.is_scripting() or not x.requires_grad:
            return x * torch.sigmoid(self.conv(torch.stack([x.mean(1), x.amax(1)], dim=-1).movedim(last, 1)))
        # Gradients are then channels-last too, and that of max, unlike amax's, does not count ties in a wide copy.
        x = x.movedim(1, last)
        summary = torch.stack([x.mean(-1), x.max(-1)[0]], dim=-1).movedim(last, 1)
        return (x * torch.sigmoid(self.conv(summary)).movedim(1, last)).movedim(last, 1)


class Up(nn.Module):
    """Doubles the size and fuses the result with the attended skip (eq. 10 to 12)."""

    def __init__(
        self, in_channels: int, out_channels: int, norm: str, act: str, attention_kernel: int, separable: bool
    ) -> None:
        super().__init__()
        both = 2 * out_channels
        self.upsample = nn.ConvTranspose3d(in_channels, out_channels, 3, stride=2, padding=1, output_padding=1)
        self.attention = SpatialAttention(attention_kernel) if attention_kernel else nn.Identity()
        self.fuse: nn.Module
        if separable:
            self.fuse = nn.Sequential(
                nn.Conv3d(both, both, 3, padding=1, groups=both, bias=False),
                ConvUnit(nn.Conv3d(both, out_channels, 1, bias=False), norm, act),
            )
        else:
            self.fuse = conv_unit(both, out_channels, norm, act)

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        return self.fuse(concatenate([crop(self.upsample(x), list(skip.shape[2:])), self.attention(skip)]))


def check_input(x: Tensor, channels: int, axes: list[str]) -> None:
    """Fails unless `x` is a batch of images with these channels and spatial axes."""
    if not torch.jit.is_tracing() and (x.ndim != 2 + len(axes) or x.shape[1] != channels):
        found = ", ".join([str(n) for n in x.shape])
        raise ValueError(f"expected (batch, {channels}, {', '.join(axes)}), got ({found})")


def concatenate(maps: list[Tensor]) -> Tensor:
    """Joins channels. For channels-last maps, joining along the last axis is twice as fast."""
    if maps[0].stride(1) != 1:
        return torch.cat(maps, dim=1)
    last = maps[0].ndim - 1  # ONNX takes no negative axis here.
    return torch.cat([x.movedim(1, last) for x in maps], dim=last).movedim(last, 1)


def crop(x: Tensor, size: list[int]) -> Tensor:
    """The corner of `x` at the origin with the given spatial size."""
    return x[:, :, : size[0], : size[1], : size[2]]


def space_to_channels(x: Tensor, patch: int) -> Tensor:
    """(B, C, X, Y, Z) to (B, C·p³, X/p, Y/p, Z/p): each patch of p³ voxels becomes one position."""
    if patch == 1:
        return x
    b, c, nx, ny, nz = x.shape
    x = x.reshape(b, c, nx // patch, patch, ny // patch, patch, nz // patch, patch)
    return x.permute(0, 2, 4, 6, 1, 3, 5, 7).flatten(4).movedim(4, 1)


def channels_to_space(x: Tensor, patch: int) -> Tensor:
    """The inverse of `space_to_channels`."""
    if patch == 1:
        return x
    b, _, nx, ny, nz = x.shape
    x = x.reshape(b, -1, patch, patch, patch, nx, ny, nz)
    return x.permute(0, 1, 5, 2, 6, 3, 7, 4).reshape(b, -1, nx * patch, ny * patch, nz * patch)
