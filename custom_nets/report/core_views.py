"""A segmented core, and the sections and coarse copies of it that pictures are made from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets.conventions import OUTSIDE

Greys = Callable[[tuple[slice, ...]], NDArray[np.float32]]

OUTSIDE_COLOUR = (30, 70, 140)
_PLAIN_ROCK = 70


@dataclass(frozen=True)
class Core:
    """All that a report knows of a core. Volumes are (x, y, z).

    Attributes:
        source: the file's name.
        phases: `ROCK`, `VOID` or `OUTSIDE`.
        sample: what bounds the sample: an ``outline`` found in the scan, the whole ``scan`` where there is none, a
            given ``mask``, or for want of either the ``box``.
        greys: gives a box of the scan, if there is one.
        unsure: where the network was, if one made the mask.
    """

    source: str
    phases: NDArray[np.uint8]
    spacing_mm: tuple[float, ...] | None
    sample: str
    greys: Greys | None = None
    unsure: NDArray[np.bool_] | None = None
    notes: Sequence[str] = ()

    @property
    def spacing(self) -> tuple[float, ...]:
        return self.spacing_mm or (1.0, 1.0, 1.0)

    @property
    def normals(self) -> list[int]:
        """The axes across which a section is more than a line, z first."""
        return [axis for axis in (2, 1, 0) if min(np.delete(self.phases.shape, axis)) > 1] or [2]

    def extent(self, normal: int) -> NDArray[np.float64]:
        """A section's true width and height."""
        return np.delete(np.multiply(self.phases.shape, self.spacing), normal)

    def picture(self, normal: int, index: int) -> NDArray[np.uint8]:
        """A `section` of the scan, in greys that all sections share."""
        if self.greys is None:
            return np.full_like(section(self.phases, normal, index), _PLAIN_ROCK)
        black, white = self._grey_range
        return np.clip((self._greys(normal, index) - black) * (255 / (white - black or 1)), 0, 255).astype(np.uint8)

    def _greys(self, normal: int, index: int) -> NDArray[np.float32]:
        assert self.greys
        box = tuple(slice(index, index + 1) if axis == normal else slice(n) for axis, n in enumerate(self.phases.shape))
        return section(self.greys(box), normal, 0)

    @cached_property
    def _grey_range(self) -> list[float]:
        middles = [(normal, self.phases.shape[normal] // 2) for normal in self.normals]
        greys = np.concatenate([self._greys(*middle).ravel() for middle in middles])
        inside = np.concatenate([section(self.phases, *middle).ravel() for middle in middles]) != OUTSIDE
        black, white = np.quantile(greys[inside] if inside.any() else greys, [0.001, 0.995]).tolist()
        # The network sees voids near −1. Without any, noise alone would be stretched from black to white.
        return [min(black, white - 1), white]


def section(volume: NDArray[Any], normal: int, index: int) -> NDArray[Any]:
    """(rows, columns), with the lower of the two other axes running across."""
    return np.moveaxis(volume, normal, 0)[index].T


def coarsened(codes: NDArray[Any], cell: Sequence[int], least_share: float) -> NDArray[np.uint8]:
    """Each cell's highest code, or 0 where less than `least_share` of it has any. Memory order should be C's."""
    if max(cell) == 1:
        return codes.astype(np.uint8)
    layers = []
    for start in range(0, len(codes), cell[0]):
        block = codes[start : start + cell[0]]
        highest, filled = block.max(axis=0), (block != 0).sum(axis=0, dtype=np.uint32)
        for axis, side in enumerate(cell[1:]):
            starts = np.arange(0, highest.shape[axis], side)
            highest, filled = np.maximum.reduceat(highest, starts, axis), np.add.reduceat(filled, starts, axis)
        layers.append(highest * (filled >= least_share * len(block) * np.prod(cell[1:])))
    return np.array(layers, np.uint8)
