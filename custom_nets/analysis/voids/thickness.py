"""Local thickness: at each void voxel, the diameter of the largest ball within the void that covers it."""

from __future__ import annotations

import math
import os
from typing import Any

import edt
import numpy as np
from numpy.typing import NDArray

from custom_nets.analysis.voids.grid import STEPS, Distances, Floats, Grid, Indices, Phases, compiled
from custom_nets.conventions import ROCK, VOID

Radii = NDArray[np.uint16]

# Off a ridge the distance rises at a slope of 1, and at 0.88 or more towards the best of the 26 neighbours.
_UPHILL = 0.85
_CENTRES_PER_RADIUS = 4


def wall_distances(grid: Grid) -> Distances:
    """From each voxel to the nearest voxel of rock. The sample's surface is no wall."""
    open_space = grid.volume(grid.phases != ROCK).T
    return edt.edt(open_space, anisotropy=tuple(grid.spacing[::-1]), parallel=os.cpu_count() or 1).ravel()


def local_radii(grid: Grid, distances: Distances) -> Radii:
    """Half the local thickness, in whole multiples of the finest spacing. It means nothing off the voids."""
    lengths = np.linalg.norm(STEPS * grid.spacing, axis=1)
    nearest_first = np.argsort(np.abs(STEPS).sum(axis=1), kind="stable")
    offsets = STEPS[nearest_first] @ grid.strides
    centres = _thinned(grid, distances, _ridges(grid.phases, distances, offsets, _UPHILL * lengths[nearest_first]))
    radii = np.zeros(len(distances), np.uint16)
    _paint(radii, grid.points(centres), distances[centres] / grid.finest, grid.shape, grid.spacing / grid.finest)
    _fill_gaps(radii, grid.phases, distances, offsets)
    return radii


def _thinned(grid: Grid, distances: Distances, centres: Indices) -> Indices:
    """Of large balls that lie close together, the largest. The work then grows with the volume alone."""
    sides = 2 ** np.floor(np.log2(np.maximum(distances[centres] / (_CENTRES_PER_RADIUS * grid.finest), 1)))
    kept = [centres[sides == 1]]
    for side in np.unique(sides[sides > 1]):
        alike = centres[sides == side]
        alike = alike[np.argsort(-distances[alike], kind="stable")]
        cells = (grid.points(alike) / np.maximum(side * grid.finest / grid.spacing, 1)).astype(np.int64) @ grid.strides
        kept.append(alike[np.unique(cells, return_index=True)[1]])
    return np.concatenate(kept)


@compiled
def _ridges(phases: Phases, distances: Distances, offsets: Indices, rises: Floats) -> Indices:
    """The void voxels whose ball no neighbour's ball nearly contains."""
    found = [np.int64(0) for _ in range(0)]
    for i in range(len(phases)):
        if phases[i] == VOID:
            for k in range(len(offsets)):
                if distances[i + offsets[k]] - distances[i] >= rises[k] and phases[i + offsets[k]] == VOID:
                    break
            else:
                found.append(np.int64(i))
    return np.array(found)


@compiled
def _paint(radii: Radii, centres: Indices, reaches: Distances, shape: Indices, spacing: Floats) -> None:
    for ball in range(len(centres)):
        x, y, z = centres[ball, 0], centres[ball, 1], centres[ball, 2]
        radius, reach = np.uint16(min(reaches[ball] + 1e-3, 65535)), reaches[ball] - 1e-3
        layers = int(reach / spacing[2])
        for k in range(max(1, z - layers), min(shape[2] - 1, z + layers + 1)):
            disc = max(reach**2 - ((k - z) * spacing[2]) ** 2, 0)
            rows = int(math.sqrt(disc) / spacing[1])
            for j in range(max(1, y - rows), min(shape[1] - 1, y + rows + 1)):
                half = int(math.sqrt(max(disc - ((j - y) * spacing[1]) ** 2, 0)) / spacing[0])
                row = (k * shape[1] + j) * shape[0]
                for i in range(np.uint64(row + max(1, x - half)), np.uint64(row + min(shape[0] - 1, x + half + 1))):
                    radii[i] = max(radii[i], radius)


@compiled
def _fill_gaps(radii: Radii, phases: Phases, distances: Distances, offsets: Indices) -> None:
    """A voxel that only a dropped ball covers takes the radius of the first covered voxel uphill from it."""
    for i in range(len(phases)):
        if phases[i] == VOID and not radii[i]:
            here = i
            while not radii[here]:
                start = here
                for offset in offsets:
                    if phases[start + offset] == VOID and distances[start + offset] > distances[here]:
                        here = start + offset
                if here == start:
                    break
            radii[i] = max(radii[here], 1)


@compiled
def tally_radii(phases: Phases, labels: NDArray[Any], radii: Radii, sums: Floats, histogram: Indices) -> None:
    """Adds each void voxel's radius to its void's sum, and to the histogram."""
    for i in range(len(phases)):
        if phases[i] == VOID:
            sums[labels[i]] += radii[i]
            histogram[radii[i]] += 1
