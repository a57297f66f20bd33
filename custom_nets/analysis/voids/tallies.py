"""One pass over the voxels, which sums for each void its moments, its surface and its Euler number."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

from custom_nets.analysis.voids.grid import FILL_BLOCK, STEPS, Distances, Floats, Grid, Indices, Labels, Phases
from custom_nets.utils.compiling import compiled
from custom_nets.utils.conventions import OUTSIDE, ROCK, VOID

_VOXELS, _OPEN, _EULER, _WALL, _MOUTH, _FIRST, _SECOND, _COLUMNS = 0, 1, 2, 3, 4, 5, 8, 17
_EARLIER = STEPS[:13]


@dataclass(frozen=True)
class Tallies:
    """A row for each void, in the grid's unit.

    Attributes:
        open_voxels: the sum of its voxels' open shares.
        open_profiles: not by void: for each axis, that sum in each slice across it.
        wall, mouth: the area against rock, and that on the sample's surface.
        centres, covariances: (n, 3) from the first voxel's centre, and (n, 3, 3).
    """

    voxels: Indices
    open_voxels: Floats
    open_profiles: list[Floats]
    euler: Indices
    wall: Floats
    mouth: Floats
    centres: Floats
    covariances: Floats


def tally(grid: Grid, labels: Labels, count: int, connectivity: int, fill: Distances) -> Tallies:
    """`labels` number the `count` voids from 0. `fill` is the open share of void voxels in each block (z, y, x)."""
    sums, slices = np.zeros((count, _COLUMNS)), np.zeros((3, grid.shape.max()))
    areas = np.stack([_crofton_areas(grid), math.prod(grid.spacing) * _faces(grid)])
    _add_up(
        grid.phases, labels, grid.shape, STEPS @ grid.strides, areas, _euler_steps(connectivity), fill, sums, slices
    )
    voxels, opened, eulers, wall, mouth = sums[:, :_FIRST].T
    means = sums[:, _FIRST:_SECOND] / voxels[:, None]
    # A voxel is a box, not a point, and has a variance of its own.
    spread = sums[:, _SECOND:].reshape(-1, 3, 3) / voxels[:, None, None] - means[:, :, None] * means[:, None]
    covariances = (spread + np.eye(3) / 12) * np.outer(grid.spacing, grid.spacing)
    centres = (means - 1) * grid.spacing
    profiles = [sums[1 : n - 1] for sums, n in zip(slices, grid.shape, strict=True)]
    return Tallies(
        voxels.astype(np.int64), opened, profiles, eulers.astype(np.int64), wall, mouth, centres, covariances
    )


def _euler_steps(connectivity: int) -> Indices:
    """What a voxel adds to the Euler number, for each pattern of void among its 13 earlier neighbours."""
    present = (np.arange(2**13)[:, None] >> np.arange(13) & 1).astype(bool)
    steps = np.zeros(2**13, np.int64)
    for cell in product((-1, 0, 1) if connectivity == 26 else (-1, 0), repeat=3):
        sharing = present[:, ((_EARLIER == 0) | np.equal(_EARLIER, cell)).all(axis=1)]
        if connectivity == 26:  # The cube's corners, edges, faces and body count unless an earlier cube has them.
            steps += (-1) ** cell.count(0) * ~sharing.any(axis=1)
        else:  # Voxels are the corners, and an edge, square or cube counts once its last corner is there.
            steps += (-1) ** cell.count(-1) * sharing.all(axis=1)
    return steps


def _faces(grid: Grid) -> Floats:
    """For each step, the area of the face that it crosses, over the voxel's volume. A diagonal crosses none."""
    return np.abs(STEPS) @ (grid.spanned / grid.spacing) * (np.abs(STEPS).sum(axis=1) == 1)


def _crofton_areas(grid: Grid) -> Floats:
    """For each step, the wall that one from void to rock stands for (Crofton's formula).

    A plane with normal n is crossed |n · step| times a voxel's volume. The areas are fitted so that planes of all
    orientations come out as nearly right as they can, and a ball exactly.
    """
    normals = np.random.default_rng(0).normal(size=(4000, 3)) * grid.spanned
    steps = _EARLIER * grid.spacing * ~(_EARLIER * ~grid.spanned).any(axis=1, keepdims=True)
    if not steps.any():
        return np.zeros(len(STEPS))
    crossings = np.abs(normals @ steps.T) / np.linalg.norm(normals, axis=1, keepdims=True) / math.prod(grid.spacing)
    areas = np.maximum(np.linalg.lstsq(crossings, np.ones(len(normals)))[0], 0)
    return np.r_[areas, areas[::-1]] / (crossings @ areas).mean()


@compiled
def _add_up(
    phases: Phases,
    labels: Labels,
    shape: Indices,
    offsets: Indices,
    areas: Floats,
    euler: Indices,
    fill: Distances,
    sums: Floats,
    slices: Floats,
) -> None:
    slot = 0
    for z in range(1, shape[2] - 1):
        for y in range(1, shape[1] - 1):
            for x in range(1, shape[0] - 1):
                i = (z * shape[1] + y) * shape[0] + x
                if phases[i] != VOID:
                    continue
                pattern, wall, mouth = 0, 0.0, 0.0
                for k in range(26):
                    beyond = phases[np.uint64(i + offsets[k])]
                    pattern |= (beyond == VOID) << k
                    wall += areas[0, k] * (beyond == ROCK)
                    mouth += areas[1, k] * (beyond == OUTSIDE)
                void, point = labels[slot], (x, y, z)
                slot += 1
                sums[void, _VOXELS] += 1
                share = fill[(z - 1) // FILL_BLOCK, (y - 1) // FILL_BLOCK, (x - 1) // FILL_BLOCK]
                sums[void, _OPEN] += share
                sums[void, _EULER] += euler[pattern % 2**13]
                sums[void, _WALL] += wall
                sums[void, _MOUTH] += mouth
                for a in range(3):
                    slices[a, point[a]] += share
                    sums[void, _FIRST + a] += point[a]
                    for b in range(3):
                        sums[void, _SECOND + 3 * a + b] += point[a] * point[b]
