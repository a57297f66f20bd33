"""Brings a scan's grey levels to the scale that a network was trained on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from custom_nets.transforms.levels import Levels, air_grey
from custom_nets.transforms.outline import Outline
from custom_nets.transforms.thumbnail import Thumbnail

GREY_LIMIT = 4.0
VOID_GREY = -2.0
"""Where the scaling ``air`` puts an empty void. At −1, a hairline crack would span too few of the 8-bit codes."""


@dataclass(frozen=True)
class Scaling:
    """Maps grey g to (g − `zero`) / `unit`, within ±4.

    Attributes:
        padding: a constant around the sample that is brighter than air. It is shown to the network as `air`.
    """

    zero: float
    unit: float
    padding: float | None = None
    air: float = -1.0

    def __call__(self, values: NDArray[Any]) -> NDArray[np.float32]:
        """Scales an array (x, y, z)."""
        return self.of_slices(as_slices(values)).numpy().T

    def of_slices(self, values: Tensor) -> Tensor:
        """Scales what `as_slices` gives, on its device."""
        # Wide types subtract first, so that a large offset costs no precision.
        scaled = values.to(torch.float32 if values.itemsize <= 2 else torch.float64, copy=True)
        padding = None if self.padding is None else _in_runs(scaled == self.padding)
        scaled.sub_(self.zero).mul_(1 / self.unit)
        if values.is_floating_point():
            scaled.nan_to_num_(0, 0, 0)
        if padding is not None:
            scaled.masked_fill_(padding, self.air)
        return scaled.clamp_(-GREY_LIMIT, GREY_LIMIT).float()


def as_slices(values: NDArray[Any]) -> Tensor:
    """An array (x, y, z) as a tensor (z, y, x), in its own type. One in Fortran order is not copied."""
    dtype = values.dtype.newbyteorder("=") if values.itemsize <= 8 else np.float64
    # An axis of one voxel may have a negative stride, which PyTorch refuses.
    return torch.from_numpy(np.require(values.T, dtype, ["C", "W"]).ravel()).view(values.shape[::-1])


def _in_runs(equal: Tensor) -> Tensor:
    """`equal` without the scattered voxels of rock that happen to have the padding's value."""
    block = equal[..., 1:, 1:] & equal[..., :-1, 1:] & equal[..., 1:, :-1] & equal[..., :-1, :-1]
    covered = torch.zeros_like(equal)
    for corner in (covered[..., 1:, 1:], covered[..., :-1, 1:], covered[..., 1:, :-1], covered[..., :-1, :-1]):
        corner |= block
    return covered


def air_scaling(levels: Levels, padding: float | None) -> Scaling:
    """Puts the rock at 0, and the air or for want of it the darkest voids at `VOID_GREY`."""
    bright_padding = padding is not None and padding > levels.rock - 0.8 * levels.step
    return Scaling(levels.rock, -levels.step / VOID_GREY, padding if bright_padding else None, VOID_GREY)


def rock_scaling(thumbnail: Thumbnail, outline: Outline, inside: NDArray[np.bool_]) -> Scaling:
    """That of weights up to release 0.4: the rock at 0 and its darkest voids near −1, by quantiles inside the sample.

    Without voids the darkest values are only noise or bedding. The unit is then eight times the rock's spread,
    and never less than half the step down to the air, which keeps such rock near 0.
    """
    probes = thumbnail.probes[inside]
    if not len(probes):
        probes = thumbnail.means
    # The 60th percentile is still rock at 50 % porosity, and at 35 % of bright minerals.
    shares = [0.0002, 0.03, 0.45, 0.6, 0.75, 0.85, 1]
    darkest, dark, below, rock, above, bright, brightest = np.quantile(probes, shares).tolist()
    spread = min(rock - below, above - rock) / 0.4  # σ, for a normal distribution.
    # That distribution's dark side is 2.7 times its bright side. A far longer one shows that there are voids.
    evenness = min(1.0, 3 * (bright - rock) / (rock - dark)) if rock > dark else 1.0
    to_air = 0.0 if (air := air_grey(thumbnail.probes, outline)) is None else rock - air
    unit = max(rock - darkest, 8 * spread * evenness**2, 0.5 * to_air) or brightest - rock or abs(rock) or 1.0
    bright_padding = outline.padding is not None and outline.padding > rock - unit / 2
    return Scaling(rock, unit, outline.padding if bright_padding else None)


def minmax_scaling(low: float, high: float) -> Scaling:
    """The paper's scaling to [0, 1] (eq. 1). One metal speck changes it."""
    return Scaling(low, high - low or 1.0)
