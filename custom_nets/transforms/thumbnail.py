"""The first pass over a scan: a coarse copy that is enough to find the sample and its grey levels."""

from __future__ import annotations

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from custom_nets.utils.prefetch import prefetched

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


def slabs_ahead(source: SlabSource, multiple: int = 1) -> Generator[tuple[int, NDArray[Any]], None, None]:
    """`slabs_of`, each a `multiple` of slices thick, and read while the one before is in use."""
    slabs = slabs_of(source, multiple * max(1, _SLAB_VOXELS // (2 * multiple * source.shape[0] * source.shape[1])))
    yield from slabs if isinstance(source, np.ndarray) else prefetched(slabs, 1)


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
        plane_means: for each axis, the mean of some voxels in every plane across it.
    """

    shape: tuple[int, ...]
    cell: int
    means: NDArray[np.float64]
    probes: NDArray[np.float64]
    corner: float
    blank: NDArray[np.float64]
    plane_means: list[NDArray[np.float64]]

    @property
    def centres(self) -> list[NDArray[np.float64]]:
        """The cells' centres along x, y and z, in voxels."""
        starts = [np.arange(0, n, self.cell) for n in self.shape]
        return [(start + np.minimum(start + self.cell, n) - 1) / 2 for start, n in zip(starts, self.shape, strict=True)]


def _cell_side(shape: tuple[int, ...]) -> int:
    """About a million cells, with 64 to 256 across the scan; or down to 16, where a long one would pass two million."""
    width, side = sorted(shape)[1], (math.prod(shape) / _CELLS) ** (1 / 3)
    return math.ceil(max(2, min(width / 64, max(width / 256, side)), min(width / 16, side / 2 ** (1 / 3))))


class ThumbnailMaker:
    """Takes the slabs of a scan of `shape` in order. All but the last are a multiple of `cell` thick."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape, self.cell = shape, _cell_side(shape)
        self.xs, self.ys, zs = (np.arange(0, n, self.cell) for n in shape)
        self.areas = np.outer(np.diff(self.xs, append=shape[0]), np.diff(self.ys, append=shape[1]))
        self.means, self.probes, self.blank = (np.empty((*self.areas.shape, len(zs))) for _ in range(3))
        self.corner: Any = None
        self.plane_means = [np.zeros(n) for n in shape]

    def add(self, start: int, slab: NDArray[Any]) -> None:
        if not start:
            corners, counts = np.unique(slab[:, :, :1][[0, 0, -1, -1], [0, -1, 0, -1]], return_counts=True)
            self.corner = corners[counts.argmax()]
        for first, layer in slabs_of(slab, self.cell):
            cells = np.s_[:, :, (start + first) // self.cell]
            blank = layer == self.corner
            self.probes[cells] = self._probes(layer)
            if layer.dtype.kind == "f" and not (finite := np.isfinite(layer)).all():
                blank |= ~finite
                layer = np.where(finite, layer, np.quantile(layer[finite][::7], 0.75) if finite.any() else 0)
            self.means[cells], self.blank[cells] = self._means(layer), self._means(blank)
            xs, ys, zs = self.plane_means
            xs += layer[:, :: self.cell, 0].mean(axis=1, dtype=np.float64) / self.means.shape[2]
            ys += layer[:: self.cell, :, 0].mean(axis=0, dtype=np.float64) / self.means.shape[2]
            zs[start + first :][: layer.shape[2]] = layer[:: self.cell, :: self.cell].mean(
                axis=(0, 1), dtype=np.float64
            )

    def thumbnail(self) -> Thumbnail:
        return Thumbnail(
            self.shape, self.cell, self.means, self.probes, float(self.corner), self.blank, self.plane_means
        )

    def _probes(self, layer: NDArray[Any]) -> NDArray[np.float64]:
        xs, ys = (np.minimum([at, at + 1], n - 1) for at, n in zip((self.xs, self.ys), self.shape, strict=False))
        rows = [layer.T[:2, y] for y in ys]
        with np.errstate(invalid="ignore"):
            return np.mean([row.take(x, 2).mean(0, np.float64) for x in xs for row in rows], axis=0).T

    def _means(self, layer: NDArray[Any]) -> NDArray[np.float64]:
        if layer.dtype.kind == "f" or layer.itemsize > 2:
            sums = np.add.reduceat(layer.sum(axis=2, dtype=np.float64), self.xs, axis=0)
            return np.add.reduceat(sums, self.ys, axis=1) / (self.areas * layer.shape[2])
        # Integers add up exactly in any order, so whole rows go first, in the narrowest type that holds their sum.
        most = self.cell**2 * (1 if layer.dtype == bool else 2 ** (8 * layer.itemsize))
        dtype = np.min_scalar_type(-most if layer.dtype.kind == "i" else most)
        section = (layer.view(np.uint8) if layer.dtype == bool else layer).T.sum(axis=0, dtype=dtype)
        rows = section[:: self.cell].copy()
        for offset in range(1, self.cell):
            part = section[offset :: self.cell]
            rows[: len(part)] += part
        return np.add.reduceat(rows, self.xs, axis=1, dtype=np.int64).T / (self.areas * layer.shape[2])
