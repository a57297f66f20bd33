"""The logging paper's attention, which has no parameters. Tensors are (batch, channel, row, column)."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_LAMBDA = 1e-4


class SlicedSimAM(nn.Module):
    """SimAM within each of `slices` × `slices` blocks: the paper's SWS for 2, and plain SimAM for 1."""

    def __init__(self, slices: int = 2) -> None:
        super().__init__()
        self.slices = slices

    def forward(self, x: Tensor) -> Tensor:
        bands = x.chunk(self.slices, 2)
        return torch.cat([torch.cat([_simam(b) for b in band.chunk(self.slices, 3)], 3) for band in bands], 2)


class SlidingSimAM(nn.Module):
    """SimAM within the `window` × `window` pixels around each, so that it does not matter where a tile begins."""

    def __init__(self, window: int = 5) -> None:
        super().__init__()
        self.window = window

    def forward(self, x: Tensor) -> Tensor:
        values = _precise(x)
        mean, mean_square = (
            F.avg_pool2d(v, self.window, 1, self.window // 2, count_include_pad=False)
            for v in (values, values.square())
        )
        return _attend(x, (values - mean).square(), (mean_square - mean.square()).clamp(min=0))


def _simam(x: Tensor) -> Tensor:
    values = _precise(x)
    deviation = (values - values.mean((2, 3), keepdim=True)).square()
    return _attend(x, deviation, deviation.sum((2, 3), keepdim=True) / max(1, x.shape[2] * x.shape[3] - 1))


def _attend(x: Tensor, deviation: Tensor, variance: Tensor) -> Tensor:
    return x * torch.sigmoid(deviation / (4 * (variance + _LAMBDA)) + 0.5).to(x.dtype)


def _precise(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))
