"""The first pass over a scan: a coarse copy that is enough to find the sample and its grey levels."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

_CELLS = 1_000_000
_SLAB_VOXELS = 2**22


class SlabSource(Protocol):
    """A volume with axes (x, y, z) that gives ``source[:, :, start:stop]`` as an array. An array is one."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, key: Any, /) -> Any: ...


def slabs_of(source: SlabSource, thickness: int | None = None) -> Iterator[tuple[int, NDArray[Any]]]:
    """Consecutive slabs with the index of their first slice, by default of a few million voxels each."""
    thickness = thickness or max(1, _SLAB_VOXELS // (source.shape[0] * source.shape[1]))
    return ((start, source[:, :, start : start + thickness]) for start in range(0, source.shape[2], thickness))


@dataclass(frozen=True)
class Thumbnail:
    """A scan in cubic cells, the last along each axis being smaller.

    Attributes:
        shape: the scan's, in voxels.
        cell: a cell's side in voxels.
        means: each cell's mean.
        probes: the mean of 2³ voxels in each cell, in which thin voids still show. It may not be finite.
        corner: the value in the scan's corners, which is its padding if it has any.
        blank: the share of each cell that has this value or is not finite.
    """

    shape: tuple[int, ...]
    cell: int
    means: NDArray[np.float64]
    probes: NDArray[np.float64]
    corner: float
    blank: NDArray[np.float64]

    @property
    def centres(self) -> list[NDArray[np.float64]]:
        """The cells' centres along x, y and z, in voxels."""
        starts = [np.arange(0, n, self.cell) for n in self.shape]
        return [(start + np.minimum(start + self.cell, n) - 1) / 2 for start, n in zip(starts, self.shape, strict=True)]


def make_thumbnail(source: SlabSource) -> Thumbnail:
    """Reads `source` once, a layer of cells at a time."""
    shape = tuple(source.shape)
    width = sorted(shape)[1]
    cell = max(2, math.ceil(min(width / 64, max(width / 256, (math.prod(shape) / _CELLS) ** (1 / 3)))))
    corners, counts = np.unique(source[:, :, :1][[0, 0, -1, -1], [0, -1, 0, -1]], return_counts=True)
    corner = corners[counts.argmax()]

    xs, ys = (np.arange(0, n, cell) for n in shape[:2])
    areas = np.outer(np.diff(xs, append=shape[0]), np.diff(ys, append=shape[1]))
    probe_xs, probe_ys = (np.minimum([at, at + 1], n - 1) for at, n in ((xs, shape[0]), (ys, shape[1])))

    def cell_means(slab: NDArray[Any], dtype: type) -> NDArray[np.float64]:
        sums = np.add.reduceat(slab.sum(axis=2, dtype=dtype), xs, axis=0, dtype=np.float64)
        return np.add.reduceat(sums, ys, axis=1) / (areas * slab.shape[2])

    layers = []
    for _, slab in slabs_of(source, cell):
        blank = slab == corner
        with np.errstate(invalid="ignore"):
            probes = np.mean([slab[x[:, None], y, :2].mean(2, np.float64) for x in probe_xs for y in probe_ys], axis=0)
        if slab.dtype.kind == "f" and not (finite := np.isfinite(slab)).all():
            blank |= ~finite
            slab = np.where(finite, slab, np.quantile(slab[finite][::7], 0.75) if finite.any() else 0)
        layers.append((cell_means(slab, np.float64), probes, cell_means(blank, np.uint16)))
    means, probes, blanks = (np.stack(parts, axis=2) for parts in zip(*layers, strict=True))
    return Thumbnail(shape, cell, means, probes, float(corner), blanks)
