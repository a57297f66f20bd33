"""The logging paper's attention, which has no parameters. Tensors are (batch, channel, row, column)."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class SlicedSimAM(nn.Module):
    """SimAM within each of `slices` × `slices` blocks: the paper's SWS for 2, and plain SimAM for 1."""

    def __init__(self, slices: int = 2) -> None:
        super().__init__()
        self.slices = slices

    def forward(self, x: Tensor) -> Tensor:
        bands: list[Tensor] = []
        for band in _slices(x, self.slices, 2):
            bands.append(torch.cat([_simam(block) for block in _slices(band, self.slices, 3)], 3))
        return torch.cat(bands, 2)


class SlidingSimAM(nn.Module):
    """SimAM within the `window` × `window` pixels around each, so that it does not matter where a tile begins."""

    def __init__(self, window: int = 5) -> None:
        super().__init__()
        self.window = window

    def forward(self, x: Tensor) -> Tensor:
        values = _precise(x)
        count = self._sum(torch.ones_like(values[:1, :1]))
        mean, mean_square = [self._sum(v) / count for v in [values, values.square()]]
        return _attend(x, (values - mean).square(), (mean_square - mean.square()).clamp(min=0))

    def _sum(self, x: Tensor) -> Tensor:
        """See `OverlappingPool` for why it pads by itself."""
        return F.avg_pool2d(F.pad(x, [self.window // 2] * 4), self.window, 1, divisor_override=1)


def _slices(x: Tensor, count: int, axis: int) -> list[Tensor]:
    if not torch.jit.is_tracing():
        return list(x.chunk(count, axis))
    # A trace of chunk would keep the example's size.
    size = (x.shape[axis] + count - 1) // count
    return [
        x[:, :, i * size : (i + 1) * size] if axis == 2 else x[..., i * size : (i + 1) * size] for i in range(count)
    ]


def _simam(x: Tensor) -> Tensor:
    values = _precise(x)
    deviation = (values - values.mean((2, 3), keepdim=True)).square()
    others = x.shape[2] * x.shape[3] - 1 + 1e-20  # One pixel has no variance.
    return _attend(x, deviation, deviation.sum((2, 3), keepdim=True) / others)


def _attend(x: Tensor, deviation: Tensor, variance: Tensor, regulariser: float = 1e-4) -> Tensor:
    return x * torch.sigmoid(deviation / (4 * (variance + regulariser)) + 0.5).to(x.dtype)


def _precise(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))
