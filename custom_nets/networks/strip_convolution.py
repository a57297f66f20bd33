"""The logging paper's deformable strip convolution (DSCN). Tensors are (batch, channel, row, column)."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def sample_strip(x: Tensor, offsets: Tensor, axis: int) -> Tensor:
    """Samples K taps along one axis by linear interpolation (eq. 7), with zeros outside.

    Args:
        offsets: (batch, group, K, row, column), in pixels from the taps of a centred strip.
        axis: 2 for a strip along the rows' index (y), 3 for one along the columns' (x).

    Returns:
        (batch, channel, K, row, column), in float32 at least: half precision cannot hold the positions.
    """
    batch, groups, taps, rows, columns = offsets.shape
    dtype = torch.promote_types(x.dtype, torch.float32)
    tap, row, column = [torch.arange(n, dtype=dtype, device=x.device) for n in [taps, rows, columns]]
    shift = offsets.to(dtype).flatten(0, 1) + (tap - taps // 2)[:, None, None]
    across, down = (column + shift, row[:, None]) if axis == 3 else (column, row[:, None] + shift)
    # One coordinate is whole, which makes the bilinear sampler a linear one.
    across, down = (2 * across + 1) / columns - 1, (2 * down + 1) / rows - 1
    grid = torch.stack([across.expand_as(shift), down.expand_as(shift)], dim=-1)
    grouped = x.to(dtype).reshape(batch * groups, -1, rows, columns)
    return F.grid_sample(grouped, grid.flatten(1, 2), align_corners=False).reshape(batch, -1, taps, rows, columns)


class DeformableStrip(nn.Module):
    """A weighted sum of deformable taps along x (eq. 4), then their plain sum along y (eq. 5).

    Each pixel, group of channels, axis and tap has its own offset, which starts at zero.
    """

    def __init__(self, channels: int, kernel_size: int = 3, groups: int = 4) -> None:
        super().__init__()
        if channels % groups or kernel_size % 2 == 0:
            raise ValueError(f"{groups} groups must divide {channels} channels, and {kernel_size} taps must be odd")
        self.groups = groups
        self.context = depthwise(channels)
        self.offsets = nn.Conv2d(channels, 2 * groups * kernel_size, 1)
        for parameter in self.offsets.parameters():
            nn.init.zeros_(parameter)
        self.weight = nn.Parameter(torch.randn(channels, kernel_size) / kernel_size)

    def forward(self, x: Tensor) -> Tensor:
        batch, _, rows, columns = x.shape
        along_x, along_y = self.offsets(self.context(x)).reshape(batch, 2, self.groups, -1, rows, columns).unbind(1)
        strips = (sample_strip(x, along_x, axis=3) * self.weight[:, :, None, None]).sum(2)
        return sample_strip(strips, along_y, axis=2).sum(2).to(x.dtype)


def depthwise(channels: int) -> nn.Conv2d:
    """A 3×3 convolution of each channel by itself."""
    return nn.Conv2d(channels, channels, 3, padding=1, groups=channels, bias=False)
