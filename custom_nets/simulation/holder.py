"""How a sample sits in the scan."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from custom_nets.simulation.grid import Field, occupancy
from custom_nets.simulation.shapes import Canvas
from custom_nets.utils.conventions import SETTINGS, LithosegError


@dataclass(frozen=True)
class Holder:
    """The share of each voxel that is sample, the attenuation of the rest, and the voxels that the scan keeps."""

    share: Field
    surroundings: Field | float = 0.0
    kept: NDArray[np.bool_] | None = None


def draw_holder(canvas: Canvas, setting: str) -> Holder:
    """A slightly tilted, off-centre and rough plug along z, or for ``"cube"`` the whole grid."""
    grid, rng = canvas.grid, canvas.rng
    if setting not in SETTINGS:
        raise LithosegError(f"The setting {setting!r} is unknown; use one of {', '.join(SETTINGS)}.")
    if setting == "cube":
        return Holder(grid.zeros() + 1)
    width = float(grid.extent[:2].min())
    x, y, z = grid.offsets(grid.extent / 2 + rng.uniform(-0.015, 0.015, 3) * width)
    tilt = (rng.uniform(-0.02, 0.02, 2) * min(1, width / grid.extent[2])).tolist()
    radial = np.sqrt((x - tilt[0] * z) ** 2 + (y - tilt[1] * z) ** 2)
    radius = width * (rng.uniform(0.36, 0.4) if setting == "sleeve" else rng.uniform(0.4, 0.47))
    share = occupancy(radial - radius + rng.uniform(0, 0.25) * canvas.roughness)
    if setting == "air":
        return Holder(share)
    if setting == "masked":
        return Holder(share, kept=radial < radius + rng.uniform(-2, 0.5))
    # Rubber or plastic grips the plug; aluminium, as dense as rock, stands off.
    rigid = rng.random() < 0.4
    inner = radius + (max(3.0, width * rng.uniform(0.02, 0.04)) if rigid else rng.uniform(0, 0.02) * width)
    wall = occupancy(inner - radial) * occupancy(radial - inner - width * rng.uniform(0.02, 0.05))
    return Holder(share, wall * (rng.uniform(0.8, 1.2) if rigid else rng.uniform(0.15, 0.5)))
