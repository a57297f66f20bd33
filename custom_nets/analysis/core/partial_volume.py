"""Porosity from the greys. Blur conserves attenuation, so the grey that is missing around a void gives its volume."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from custom_nets.analysis.core.segmented import PartialVolume
from custom_nets.analysis.core.solid_grey import BINS, GREYS, HIGHEST, LOWEST, solid_grey
from custom_nets.analysis.voids.grid import FILL_BLOCK, Floats, Phases
from custom_nets.utils.bit_masks import Bits, dilated, pack, unpack
from custom_nets.utils.compiling import compiled
from custom_nets.utils.conventions import OUTSIDE, VOID

if TYPE_CHECKING:
    from custom_nets.transforms.first_pass import SurveyedScan

# What a voxel is. Thin voids are too narrow for a cube of 3³, and their halo is the rock that their blur reaches.
_ROLES = 10
_UNUSED, _PLAIN, _HALO, _THIN, _WALL, _THICK, _INTERIOR, _ROCK_AT_SKIN, _THIN_AT_SKIN, _THICK_AT_SKIN = range(_ROLES)
_HALO_VOXELS = 2
_CONTEXT = 6  # Slices that a role depends on, to each side.
_SLAB_VOXELS = 2**23

_LEAST_INTERIOR = 200  # Voxels.
_AIR_FILLED = 0.25  # Voids whose grey is this near to the air's are empty, and only blur or scatter lightens them.
_LEAST_FILL = 0.05


def measure_partial_volume(scan: SurveyedScan, phases: Phases) -> PartialVolume:
    """Reads `scan` once more. `phases` has its `ROCK`, `VOID` and `OUTSIDE`."""
    axis, blocks = scan.outline.axis, [-(-n // FILL_BLOCK) for n in phases.shape[::-1]]
    sums = np.zeros((*blocks, _ROLES, 2), np.float32)
    planes, interior = np.zeros((phases.shape[axis], BINS), np.int64), np.zeros(BINS, np.int64)
    skins = np.zeros((len(planes), 2), np.int64)
    air = None if scan.air is None else (scan.air - scan.levels.rock) / scan.levels.step
    # Levelling along the core has evened out beds too, which total porosity needs to see.
    gains = np.ones(len(planes)) if scan.drift is None or air is None else scan.drift.gains
    for start in range(0, phases.shape[2], step := max(8, _SLAB_VOXELS // (phases.shape[0] * phases.shape[1]))):
        if (roles := _roles(scan, phases, start, min(start + step, phases.shape[2]))).any():
            greys = np.ascontiguousarray(scan.in_steps(np.s_[:, :, start : start + step]).T)
            _add_up(greys, roles, start, axis, 1 / gains, air or 0.0, sums, planes, skins, interior)

    void = air
    if interior.sum() >= _LEAST_INTERIOR:
        own = _median(interior)
        void = own if own < -0.2 and (air is None or abs(own - air) > _AIR_FILLED) else air
    fill = None if void is None else _fill(sums, void)
    densest_bed = gains <= 1.03 * gains[planes.any(axis=1)].min(initial=gains.max())
    solid, densest = solid_grey(planes[densest_bed].sum(axis=0))
    # Dense minerals count as solid.
    above_void = np.where(densest < GREYS, solid, GREYS) - (-1.0 if void is None else void)
    # The outside blurs into the skin, whose rock is therefore taken to be like that of the plane's bright part.
    bright = planes * (above_void > above_void[np.searchsorted(GREYS, solid)] / 2)
    rock = bright @ above_void / np.maximum(bright.sum(axis=1), 1)
    counts = planes.sum(axis=1) + skins.sum(axis=1)
    attenuation = (planes @ above_void + skins[:, 0] * rock) / np.where(planes.any(axis=1), counts, np.nan)
    return PartialVolume(fill, axis, attenuation, None if void is None else solid - void, float(np.ptp(1 / gains)))


def _roles(scan: SurveyedScan, phases: Phases, start: int, stop: int) -> Phases:
    """(z, y, x) for those slices."""
    first = max(0, start - _CONTEXT)
    around, own = phases[:, :, first : stop + _CONTEXT], slice(start - first, stop - first)
    voids, outside = pack(around == VOID), pack(around == OUTSIDE)

    def eroded(bits: Bits, steps: int) -> Bits:
        return ~dilated(~bits, steps)

    centres = eroded(voids, 1)
    thick = dilated(centres, 2) & voids
    thin = voids & ~thick
    wall = dilated(thick, _HALO_VOXELS) & ~voids
    halo = dilated(thin, _HALO_VOXELS) & ~voids & ~wall
    interior = eroded(centres, 2)
    deep = pack(scan.outline.slab(phases.shape, start, stop, scan.outline.skin + 1)[0]) & ~outside[own]
    members = {
        _PLAIN: ~(voids | wall | halo)[own] & deep,
        _HALO: halo[own] & deep,
        _THIN: thin[own] & deep,
        _WALL: wall[own] & deep,
        _THICK: (thick & ~interior)[own] & deep,
        _INTERIOR: interior[own] & deep,
        _ROCK_AT_SKIN: ~(voids | outside)[own] & ~deep,
        _THIN_AT_SKIN: thin[own] & ~deep,
        _THICK_AT_SKIN: thick[own] & ~deep,
    }
    roles = np.zeros(phases[:, :, start:stop].shape[::-1], np.uint8)
    for bit in range(_ROLES.bit_length()):
        having = np.bitwise_or.reduce([bits for role, bits in members.items() if role >> bit & 1])
        roles += unpack(having, phases.shape[0]).T.view(np.uint8) * np.uint8(1 << bit)
    return roles


@compiled
def _add_up(
    greys: NDArray[np.float32],
    roles: Phases,
    start: int,
    axis: int,
    factors: Floats,
    air: float,
    sums: NDArray[np.float32],
    planes: NDArray[np.int64],
    skins: NDArray[np.int64],
    interior: NDArray[np.int64],
) -> None:
    """Each block's count and sum of greys by role; each plane's histogram, and its rock and void in the skin."""
    for z in range(greys.shape[0]):
        for y in range(greys.shape[1]):
            blocks = sums[(start + z) // FILL_BLOCK, y // FILL_BLOCK]
            for x in range(greys.shape[2]):
                role, grey = roles[z, y, x], greys[z, y, x]
                if role == _UNUSED:
                    continue
                blocks[x // FILL_BLOCK, role, 0] += 1
                blocks[x // FILL_BLOCK, role, 1] += grey
                plane = x if axis == 0 else y if axis == 1 else start + z
                if role >= _ROCK_AT_SKIN:
                    skins[plane, int(role > _ROCK_AT_SKIN)] += 1
                    continue
                place = (air + (grey - air) * factors[plane] - LOWEST) * (BINS / (HIGHEST - LOWEST))
                level = int(min(max(place, 0.0), BINS - 1.0))
                planes[plane, level] += 1
                interior[level] += role == _INTERIOR


def _fill(sums: NDArray[np.float32], void: float) -> NDArray[np.float32]:
    """The open share of the marked voxels in each block, from the blocks around it. Thick voids are wholly open."""
    counts, greys = np.moveaxis(sums, (4, 3), (0, 1))

    def nearby(part: NDArray[Any], whole: NDArray[Any], usual: float) -> NDArray[np.float32]:
        """The ratio of two sums, which tends to that of the whole scan where few voxels are near."""
        usual = part.sum(dtype=float) / whole.sum(dtype=float) if whole.any() else usual
        part, whole = (ndimage.uniform_filter(values, 3, mode="constant") for values in (part, whole))
        return (part + np.float32(usual)) / (whole + 1)

    rock = nearby(greys[_PLAIN], counts[_PLAIN], 0.0)
    missing = (rock * (counts[_THIN] + counts[_HALO]) - greys[_THIN] - greys[_HALO]) / np.maximum(rock - void, 0.1)
    share = nearby(missing, counts[_THIN], 1.0).clip(_LEAST_FILL, 1)
    thin = counts[_THIN] + counts[_THIN_AT_SKIN]
    marked = thin + counts[_THICK] + counts[_INTERIOR] + counts[_THICK_AT_SKIN]
    return np.ascontiguousarray(1 - (1 - share) * thin / np.maximum(marked, 1), np.float32)


def _median(histogram: NDArray[Any]) -> float:
    return float(GREYS[np.searchsorted(histogram.cumsum(), histogram.sum() / 2)])
