"""The sections and coarse copies of a core that pictures are made from."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets.analysis.core.segmented import Core
from custom_nets.utils.conventions import OUTSIDE

OUTSIDE_COLOUR = (30, 70, 140)
_PLAIN_ROCK = 70
_SLAB_VOXELS = 2**22


def scan_sections(core: Core, chosen: Mapping[int, Collection[int]]) -> dict[tuple[int, int], NDArray[np.uint8]]:
    """The scan's `section`s, given their indices by normal, in shared greys. The scan is read once, in order."""
    shape, wanted = core.phases.shape, [(normal, index) for normal in chosen for index in chosen[normal]]
    if core.greys is None:
        return {place: np.full_like(section(core.phases, *place), _PLAIN_ROCK) for place in wanted}
    middles = [(normal, shape[normal] // 2) for normal in normals(shape)]
    parts: dict[tuple[int, int], list[NDArray[np.float32]]] = {place: [] for place in wanted + middles}
    thickness = max(1, _SLAB_VOXELS // (shape[0] * shape[1]))
    for start in range(0, shape[2], thickness):
        slab = core.greys((slice(0, shape[0]), slice(0, shape[1]), slice(start, min(start + thickness, shape[2]))))
        for (normal, index), rows in parts.items():
            if 0 <= (place := index - start * (normal == 2)) < slab.shape[normal]:
                rows.append(section(slab, normal, place).copy())
    levels = grey_range(
        (np.concatenate(parts[place]) for place in middles), (section(core.phases, *place) for place in middles)
    )
    return {place: shaded(np.concatenate(parts.pop(place)), levels) for place in wanted}


def normals(shape: Sequence[int]) -> list[int]:
    """The axes across which a section is more than a line, z first."""
    return [axis for axis in (2, 1, 0) if min(np.delete(shape, axis)) > 1] or [2]


def extent(shape: Sequence[int], spacing: Sequence[float] | None, normal: int) -> NDArray[np.float64]:
    """A section's true width and height."""
    return np.delete(np.multiply(shape, spacing or 1.0), normal)


def grey_range(greys: Iterable[NDArray[np.float32]], phases: Iterable[NDArray[np.uint8]]) -> tuple[float, float]:
    """Black and white, from the sample in some sections."""
    values = np.concatenate([part.ravel() for part in greys])
    inside = np.concatenate([part.ravel() for part in phases]) != OUTSIDE
    black, white = np.quantile(values[inside] if inside.any() else values, [0.001, 0.995]).tolist()
    # The network sees voids near −1. Without any, noise alone would be stretched from black to white.
    return min(black, white - 1), white


def shaded(greys: NDArray[np.float32], levels: tuple[float, float]) -> NDArray[np.uint8]:
    black, white = levels
    return np.clip((greys - black) * (255 / (white - black or 1)), 0, 255).astype(np.uint8)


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
