"""The small network that tells a sample from its holder and the air, on coarse sections across the core."""

from __future__ import annotations

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from custom_nets.networks.blocks import ConvUnit

SIDE = 64
"""A section's pixels along each side."""

CHANNELS = 10
LOGITS_PER_PIXEL = 2.0
"""Near the sample's surface, the first output is this many times the depth below it, in pixels."""

_WIDTHS = (32, 48, 64, 80)


def _unit(in_channels: int, out_channels: int, stride: int = 1, kernel: int = 3) -> ConvUnit:
    return ConvUnit(nn.Conv2d(in_channels, out_channels, kernel, stride, kernel // 2, bias=False), "batch", "relu")


class SampleNet(nn.Module):
    """A 2D U-Net whose deepest level sees the whole section.

    Takes (batch, `CHANNELS`, `SIDE`, `SIDE`). Returns the logits of sample and of air, (batch, 2, `SIDE`, `SIDE`), and
    for each section the logit that its scan shows anything but sample.
    """

    def __init__(self) -> None:
        super().__init__()
        first, deepest = _WIDTHS[0], _WIDTHS[-1]
        self.stem = nn.Sequential(_unit(4 * CHANNELS, first), _unit(first, first))
        self.down = nn.ModuleList(nn.Sequential(_unit(a, b, 2), _unit(b, b)) for a, b in pairwise(_WIDTHS))
        self.whole = nn.Sequential(nn.Linear(2 * deepest, 2 * deepest), nn.ReLU(), nn.Linear(2 * deepest, deepest + 1))
        self.bottom = _unit(deepest, deepest)
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(_WIDTHS))
        self.up = nn.ModuleList(nn.Sequential(_unit(a, a), _unit(a, a)) for a in _WIDTHS[:-1])
        self.head = nn.Conv2d(first, 2 * 4, 1)

    def forward(self, sections: Tensor) -> tuple[Tensor, Tensor]:
        x = self.stem(F.pixel_unshuffle(sections, 2).contiguous(memory_format=torch.channels_last))
        skips = []
        for level in self.down:
            skips.append(x)
            x = level(x)
        whole = self.whole(torch.cat([x.mean((2, 3)), x.amax((2, 3))], 1))
        x = x + self.bottom(x + whole[:, 1:, None, None])
        for narrow, level in zip(self.narrow[::-1], self.up[::-1], strict=True):
            x = skips.pop() + F.interpolate(narrow(x), scale_factor=2.0)
            x = x + level(x)
        return F.pixel_shuffle(self.head(x), 2).float(), whole[:, 0].float()
