"""A thumbnail as the sections across its core that `SampleNet` takes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from custom_nets.networks.sample_net import SIDE

Positions = Sequence[NDArray[np.float64]]
"""The coordinates of a grid along each of its axes, in voxels."""

Window = Sequence[tuple[float, float]]
"""The start and end of a box along each axis, in voxels. A scan's own starts at −0.5."""

_NEAR, _FAR = 8, 16  # Sections.
_MARGIN = 0.18


def interpolation(source: NDArray[Any], target: NDArray[Any], width: float) -> NDArray[np.float32]:
    """The matrix that takes values at `source` to `target` by a triangular kernel of that half-width."""
    weights = np.maximum(1 - np.abs(target.clip(source[0], source[-1])[:, None] - source) / width, 0)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def resampled(values: NDArray[Any], source: Positions, target: Positions) -> NDArray[np.float32]:
    """`values` on another grid, averaged where that is the coarser."""
    result = torch.from_numpy(np.ascontiguousarray(values, np.float32))
    for old, new in zip(source, target, strict=True):
        width = max(np.diff(old).max(initial=1), 0.8 * np.diff(new).max(initial=1))
        result = torch.tensordot(result, torch.from_numpy(interpolation(old, new, width)), ([0], [1]))
    return result.numpy()


def section_grid(window: Window, most: int) -> list[NDArray[np.float64]]:
    """Up to `most` sections along the first axis of `window`, about as far apart as their pixels."""
    sides = np.diff(window)[:, 0]
    count = int(np.clip(round(SIDE * sides[0] / np.sqrt(sides[1] * sides[2])), 1, most))
    counts = (count, SIDE, SIDE)
    return [start + (np.arange(n) + 0.5) * (end - start) / n for (start, end), n in zip(window, counts, strict=True)]


def close_up(inside: NDArray[np.bool_], grid: Positions, window: Window) -> Window:
    """The part of `window` around all that is `inside`, across the core."""
    closer = [window[0]]
    for axis in (1, 2):
        first, last = grid[axis][inside.any(axis=(0, 3 - axis))][[0, -1]]
        margin = _MARGIN * (last - first) + 2 * (grid[axis][1] - grid[axis][0])
        closer.append((max(window[axis][0], first - margin), min(window[axis][1], last + margin)))
    return closer


class Sections:
    """Gives each section with its neighbours: a holder goes on along the core, and pores do not.

    Args:
        greys: (sections, `SIDE`, `SIDE`), from 0 for the scan's darkest to 1 for its brightest.
        blank: the share of each pixel that is padding.
    """

    def __init__(self, greys: NDArray[np.float32], blank: NDArray[np.float32]) -> None:
        self.blank = torch.from_numpy(blank)
        self.greys = torch.from_numpy(greys).clamp(-0.2, 1.5) * 3 - 1.5

    def __len__(self) -> int:
        return len(self.greys)

    def __getitem__(self, indices: Sequence[int]) -> Tensor:
        return torch.stack([self._section(int(index)) for index in indices])

    def _section(self, index: int) -> Tensor:
        def at(start: int, stop: int) -> Tensor:
            return self.greys[torch.arange(index + start, index + stop).clamp(0, len(self) - 1)]

        far = self.greys[max(0, index - _FAR) : index + _FAR + 1]
        mean = far.mean(0)
        spread = (far - mean).square().mean(0).sqrt()
        return torch.stack(
            [*at(-2, 3), at(-_NEAR, -2).mean(0), at(3, _NEAR + 1).mean(0), mean, 2 * spread, self.blank[index]]
        )
