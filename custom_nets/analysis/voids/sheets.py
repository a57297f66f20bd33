"""Where voids are sheets, and how wide. Shape is judged locally, so a network of bent fractures counts too."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from custom_nets.analysis.voids.grid import (
    FILL_BLOCK,
    Directory,
    Distances,
    Floats,
    Grid,
    Indices,
    Labels,
    Phases,
    slot_of,
)
from custom_nets.analysis.voids.thickness import Radii
from custom_nets.utils.compiling import compiled
from custom_nets.utils.conventions import OUTSIDE, VOID

_VOXELS_PER_PROBE, _LEAST_PROBES, _MOST_PROBES = 40, 6, 2000
_REACH_RADII, _REACH_VOXELS = 3.0, 1.5
_FLAT = 0.35  # Least over middle variance within reach: 0.15 in the middle of a slab, and 1 in a tube.
_BROAD = 0.08  # Middle over greatest variance. A thread has too few hits to be told by the first test alone.
_GOLDEN = 0.6180339887498949


@dataclass(frozen=True)
class Probes:
    """Points spread evenly through the volume of some voids.

    Attributes:
        void: the index of each one's void.
        voxels: how many open voxels it stands for.
        aperture: the distance between the walls along their normal, or NaN where the void is no sheet.
    """

    void: Indices
    voxels: Floats
    aperture: Floats


def probe_sheets(
    grid: Grid, labels: Labels, radii: Radii, voxels: Indices, wanted: NDArray[np.bool_], fill: Distances
) -> Probes:
    """Probes the voids that are `wanted`, of which `voxels` gives the sizes. `fill` is as for `tally`."""
    counts = np.clip(voxels // _VOXELS_PER_PROBE, np.minimum(voxels, _LEAST_PROBES), _MOST_PROBES) * wanted
    places = _spread(grid.phases, labels, voxels, counts)
    slots = grid.slots(places)
    void = labels[slots].astype(np.int64)
    reaches = _REACH_RADII * grid.finest * radii[slots] + _REACH_VOXELS * grid.spacing[grid.spanned].max(initial=0)
    # A single slice is taken to go on unchanged, so that a line in it is a sheet.
    scale = grid.spanned / grid.spacing
    spreads = _covariances(grid.directory, labels, grid.points(places), void, reaches, _ball(), scale, grid.shape)
    variances, axes = np.linalg.eigh(spreads)
    sheet = (variances[:, 0] < _FLAT * variances[:, 1]) & (variances[:, 1] > _BROAD * variances[:, 2])
    normals = np.abs(axes[:, :, 0])
    across = (normals * grid.spanned).argmax(axis=1)
    chords = _chords(grid.phases, places, grid.strides[across]) * grid.spacing[across]
    apertures = chords * normals[np.arange(len(places)), across]
    shares = fill[tuple((grid.points(places)[:, ::-1].T - 1) // FILL_BLOCK)]
    return Probes(void, shares * voxels[void] / counts[void], np.where(sheet, shares * apertures, np.nan))


def _ball() -> Floats:
    """Some 500 points that fill the unit ball evenly, and lie in no common planes."""
    cube = 2 * (np.arange(480)[:, None] * 1.2207440846057596 ** -np.arange(1.0, 4) % 1) - 1
    half = cube[np.linalg.norm(cube, axis=1) < 1]
    return np.concatenate([half, -half])


@compiled
def _spread(phases: Phases, labels: Labels, voxels: Indices, counts: Indices) -> Indices:
    """One voxel from each of `counts` equal parts of each void, at an irregular place within the part."""
    places, filled, slot = np.empty(counts.sum(), np.int64), 0, -1
    seen, taken = np.zeros(len(counts), np.int64), np.zeros(len(counts), np.int64)
    for i in range(len(phases)):
        if phases[i] != VOID:
            continue
        slot += 1
        void = labels[slot]
        if taken[void] < counts[void]:
            seen[void] += 1
            if seen[void] * counts[void] > (taken[void] + (taken[void] + 1) * _GOLDEN % 1) * voxels[void]:
                places[filled] = i
                filled += 1
                taken[void] += 1
    return places[:filled]


@compiled
def _covariances(
    directory: Directory,
    labels: Labels,
    points: Indices,
    voids: Indices,
    reaches: Floats,
    ball: Floats,
    scale: Floats,
    shape: Indices,
) -> Floats:
    """Of the part of each point's own void that is within its reach."""
    result = np.zeros((len(points), 3, 3))
    for n in range(len(points)):
        hits, total = 1, np.zeros(3)
        for k in range(len(ball)):
            i = 0
            for a in (2, 1, 0):
                along = int(points[n, a] + 0.5 + ball[k, a] * reaches[n] * scale[a])
                i = i * shape[a] + min(max(along, 0), shape[a] - 1)
            slot = slot_of(directory, i)
            if slot >= 0 and labels[slot] == voids[n]:
                hits += 1
                for a in range(3):
                    total[a] += ball[k, a]
                    for b in range(3):
                        result[n, a, b] += ball[k, a] * ball[k, b]
        for a in range(3):
            for b in range(3):
                result[n, a, b] -= total[a] * total[b] / hits
    return result


@compiled
def _chords(phases: Phases, places: Indices, strides: Indices) -> Floats:
    """The voxels from rock to rock through each place, or NaN if the sample ends first."""
    chords = np.ones(len(places))
    for n in range(len(places)):
        for step in (strides[n], -strides[n]):
            i = places[n] + step
            while phases[i] == VOID:
                i += step
                chords[n] += 1
            if phases[i] == OUTSIDE:
                chords[n] = np.nan
    return chords
