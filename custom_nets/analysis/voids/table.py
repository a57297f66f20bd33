"""The table of voids: size, shape, orientation and kind. Lengths are in the grid's unit."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from custom_nets.analysis.voids.grid import Floats, Grid, Indices
from custom_nets.analysis.voids.sheets import Probes
from custom_nets.analysis.voids.tallies import Tallies
from custom_nets.utils.void_sizes import equivalent_diameters, size_classes

KINDS = ("pore", "vug", "cave", "fracture", "channel")
FRACTURE, CHANNEL = KINDS.index("fracture"), KINDS.index("channel")
PAPER_VOXEL_MM = 0.05
"""Where the voxel size is unknown, pores, vugs and caves are told apart as if it were the paper's."""

_LONG = 4  # Thicknesses.
_DISTINCT = 1.1  # An axis has a direction if its length differs from the next one's by this factor.


@dataclass(frozen=True)
class Axes:
    """Principal axes, longest first: `lengths` (n, 3) of the box with a void's moments, `directions` by column."""

    lengths: Floats
    directions: Floats

    @classmethod
    def of(cls, grid: Grid, tallies: Tallies) -> Axes:
        variances, directions = np.linalg.eigh(tallies.covariances * np.outer(grid.spanned, grid.spanned))
        return cls(np.sqrt(12 * np.maximum(variances[:, ::-1], 0)), directions[:, :, ::-1])

    def long(self, thickness: Floats) -> NDArray[np.bool_]:
        """Which voids may be fractures or channels."""
        return self.lengths[:, 0] >= _LONG * thickness


@dataclass(frozen=True)
class Voids:
    """A row for each void. What a void does not have is NaN; see docs/structure.md."""

    kind: Indices
    voxels: Indices
    open_voxels: Floats
    volume: Floats
    diameter: Floats
    surface: Floats
    sphericity: Floats
    centre: Floats
    lengths: Floats
    thickness: Floats
    aperture: Floats
    dip_deg: Floats
    azimuth_deg: Floats
    plunge_deg: Floats
    trend_deg: Floats
    euler: Indices
    connected: NDArray[np.bool_]


def describe_voids(grid: Grid, tallies: Tallies, axes: Axes, thickness: Floats, probes: Probes, in_mm: bool) -> Voids:
    solid = bool(grid.spanned.all())
    spacing = np.delete(grid.spacing, [] if solid else [2 - int(grid.spanned[::-1].argmin())])
    volume = tallies.open_voxels * grid.spacing.prod()
    diameter = equivalent_diameters(tallies.open_voxels, spacing.tolist())
    round_surface = 2 * len(spacing) * volume / diameter

    sheet = np.isfinite(probes.aperture)
    probed, sheets, slowness = (
        np.bincount(probes.void, weights, len(volume)) for weights in (None, sheet, np.nan_to_num(1 / probes.aperture))
    )
    by_size = size_classes(diameter * (1 if in_mm else PAPER_VOXEL_MM))
    kind = np.where(probed == 0, by_size, np.where(2 * sheets >= probed, FRACTURE, CHANNEL))
    # The harmonic mean over the volume is the plain mean over the area.
    aperture = np.divide(sheets, slowness, out=np.full(len(kind), np.nan), where=kind == FRACTURE)

    longest, middle, shortest = axes.lengths.T
    plunge, trend = _plunge_and_trend(axes.directions[:, :, 0], longest > _DISTINCT * middle)
    pole, pole_trend = _plunge_and_trend(axes.directions[:, :, 2], (middle > _DISTINCT * shortest) & solid)
    return Voids(
        kind=kind,
        voxels=tallies.voxels,
        open_voxels=tallies.open_voxels,
        volume=volume,
        diameter=diameter,
        surface=tallies.wall,
        sphericity=round_surface / np.maximum(tallies.wall + tallies.mouth, round_surface),
        centre=tallies.centres,
        lengths=axes.lengths,
        thickness=thickness,
        aperture=aperture,
        dip_deg=90 - pole,
        azimuth_deg=(pole_trend + 180) % 360,
        plunge_deg=plunge,
        trend_deg=trend,
        euler=tallies.euler,
        connected=tallies.mouth > 0,
    )


def _plunge_and_trend(lines: Floats, defined: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """Degrees from the xy plane towards +z, and from +x towards +y. A line along z has no trend."""
    x, y, z = np.where(defined, np.round(lines.T, 9), np.nan)
    sign = np.where(z != 0, np.sign(z), np.where(y != 0, np.sign(y), np.sign(x)))
    trend = np.degrees(np.arctan2(sign * y, sign * x)) % 360
    return np.degrees(np.arcsin(np.abs(z))), np.where(np.abs(z) < 1, trend, np.nan)
