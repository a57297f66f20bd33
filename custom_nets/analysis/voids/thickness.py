"""Local thickness: at each void voxel, the diameter of the largest ball within the void that covers it."""

from __future__ import annotations

import math

import edt
import numpy as np
from numpy.typing import NDArray

from custom_nets.analysis.voids.grid import (
    STEPS,
    Directory,
    Distances,
    Floats,
    Grid,
    Indices,
    Labels,
    Phases,
    slot_of,
    voids_before,
)
from custom_nets.utils.compiling import compiled
from custom_nets.utils.conventions import ROCK, VOID

Radii = NDArray[np.uint16]

# Off a ridge the distance rises at a slope of 1, and at 0.88 or more towards the best of the 26 neighbours.
_UPHILL = 0.85
_CENTRES_PER_RADIUS = 4


def wall_distances(grid: Grid) -> Distances:
    """From each void voxel to the nearest voxel of rock. The sample's surface is no wall."""
    open_space = grid.volume(grid.phases != ROCK).T
    return grid.gather(edt.edt(open_space, anisotropy=tuple(grid.spacing[::-1])), np.float32)


def local_radii(grid: Grid, distances: Distances) -> Radii:
    """Half the local thickness, in whole multiples of the finest spacing."""
    steps = STEPS[np.argsort(np.abs(STEPS).sum(axis=1), kind="stable")]
    offsets, rises = steps @ grid.strides, _UPHILL * np.linalg.norm(steps * grid.spacing, axis=1)
    least = 1.999 * grid.finest  # A smaller ball has radius 1, which a voxel has without it.
    centres = _ridges(grid.phases, grid.directory, distances, offsets, rises, least)
    reaches = distances[grid.slots(centres)] / grid.finest
    kept, radii = _thinned(grid, centres, reaches), (distances < least).astype(np.uint16)
    _paint(radii, grid.directory, centres[kept], reaches[kept], grid.shape, grid.spacing / grid.finest)
    _fill_gaps(radii, grid.phases, grid.directory, distances, offsets)
    return radii


def _thinned(grid: Grid, centres: Indices, reaches: Distances) -> NDArray[np.bool_]:
    """Of large balls that lie close together, the largest. The work then grows with the volume alone."""
    sides = 2 ** np.floor(np.log2(np.maximum(reaches / _CENTRES_PER_RADIUS, 1)))
    kept = sides == 1
    for side in np.unique(sides[~kept]):
        alike = np.flatnonzero(sides == side)
        alike = alike[np.argsort(-reaches[alike], kind="stable")]
        cells = (grid.points(centres[alike]) / np.maximum(side * grid.finest / grid.spacing, 1)).astype(np.int64)
        kept[alike[np.unique(cells @ grid.strides, return_index=True)[1]]] = True
    return kept


@compiled
def _ridges(
    phases: Phases, directory: Directory, distances: Distances, offsets: Indices, rises: Floats, least: float
) -> Indices:
    """The void voxels whose ball no neighbour's ball nearly contains, and is of `least` radius or more."""
    found = [np.int64(0) for _ in range(0)]
    for i in range(len(phases)):
        if phases[i] == VOID:
            own = distances[voids_before(directory, i)]
            if own < least:
                continue
            for k in range(len(offsets)):
                other = slot_of(directory, i + offsets[k])
                if other >= 0 and distances[other] - own >= rises[k]:
                    break
            else:
                found.append(np.int64(i))
    return np.array(found)


@compiled
def _paint(
    radii: Radii, directory: Directory, centres: Indices, reaches: Distances, shape: Indices, spacing: Floats
) -> None:
    """Raises the void voxels in each ball to its radius. Those of one row have consecutive slots."""
    for ball in range(len(centres)):
        x, y, z = centres[ball] % shape[0], centres[ball] // shape[0] % shape[1], centres[ball] // (shape[0] * shape[1])
        radius, reach = np.uint16(min(reaches[ball] + 1e-3, 65535)), reaches[ball] - 1e-3
        layers = int(reach / spacing[2])
        for k in range(max(1, z - layers), min(shape[2] - 1, z + layers + 1)):
            disc = max(reach**2 - ((k - z) * spacing[2]) ** 2, 0)
            rows = int(math.sqrt(disc) / spacing[1])
            for j in range(max(1, y - rows), min(shape[1] - 1, y + rows + 1)):
                half = int(math.sqrt(max(disc - ((j - y) * spacing[1]) ** 2, 0)) / spacing[0])
                row = (k * shape[1] + j) * shape[0]
                first = voids_before(directory, row + max(1, x - half))
                stop = voids_before(directory, row + min(shape[0] - 1, x + half + 1))
                for slot in range(np.uint64(first), np.uint64(stop)):
                    radii[slot] = max(radii[slot], radius)


@compiled
def _fill_gaps(radii: Radii, phases: Phases, directory: Directory, distances: Distances, offsets: Indices) -> None:
    """A voxel that only a dropped ball covers takes the radius of the first covered voxel uphill from it."""
    for i in range(len(phases)):
        if phases[i] == VOID:
            here, start, slot = i, -1, voids_before(directory, i)
            while not radii[slot] and here != start:
                start = here
                for offset in offsets:
                    other = slot_of(directory, start + offset)
                    if other >= 0 and distances[other] > distances[slot]:
                        here, slot = start + offset, other
            radii[voids_before(directory, i)] = max(radii[slot], 1)


@compiled
def tally_radii(labels: Labels, radii: Radii, sums: Floats, histogram: Indices) -> None:
    """Adds each void voxel's radius to its void's sum, and to the histogram."""
    for slot in range(len(radii)):
        sums[labels[slot]] += radii[slot]
        histogram[radii[slot]] += 1
