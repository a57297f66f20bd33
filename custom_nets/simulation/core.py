"""Simulated core scans: rock, in a holder, through a scanner."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from custom_nets.simulation.grid import Grid
from custom_nets.simulation.holder import draw_holder
from custom_nets.simulation.rock import draw_matrix, draw_void_attenuation, draw_voids, new_canvas
from custom_nets.simulation.scanner import Scanner
from custom_nets.utils.conventions import SETTINGS, LithosegError

VOXEL_MM = 0.05
SIDES = (24, 1024)
MAX_VOXELS = 640**3
_SETTING_SHARES = (0.55, 0.15, 0.12, 0.18)
_SOLID_SHARE = 0.12


@dataclass(frozen=True)
class SimulatedCore:
    """A scan and its truth. Arrays are (x, y, z); `label` is true in the voids of `sample`."""

    image: NDArray[np.unsignedinteger]
    label: NDArray[np.bool_]
    sample: NDArray[np.bool_]
    scanner: Scanner
    setting: str

    @property
    def spacing_mm(self) -> tuple[float, float, float]:
        return VOXEL_MM, VOXEL_MM, VOXEL_MM * self.scanner.z_step


def simulate_core(
    seed: int | Sequence[int],
    shape: Sequence[int] = (128, 128, 128),
    setting: str | None = None,
    scanner: Scanner | None = None,
    solid: bool | None = None,
) -> SimulatedCore:
    """One core. The same arguments give the same core, and what is left as None is drawn from the seed.

    Args:
        setting: one of `SETTINGS`.
        solid: true for rock without a void, false for rock with some.
    """
    if len(shape) != 3 or not SIDES[0] <= min(shape) <= max(shape) <= SIDES[1] or np.prod(shape) > MAX_VOXELS:
        raise LithosegError(
            f"Cannot simulate a core of size {tuple(shape)}; "
            f"give three sides of {SIDES[0]} to {SIDES[1]} voxels, and at most 640³ voxels in all."
        )
    rng = np.random.default_rng(seed)
    scanner = scanner or Scanner.draw(rng)
    setting = setting or str(rng.choice(SETTINGS, p=_SETTING_SHARES))
    canvas = new_canvas(Grid(tuple(shape), scanner.z_step), rng)
    holder = draw_holder(canvas, setting)
    sample = holder.share >= 0.5
    if holder.kept is not None:
        sample &= holder.kept

    if rng.random() < _SOLID_SHARE if solid is None else solid:
        share, label = canvas.grid.zeros(), np.zeros_like(sample)
    else:
        share, label = draw_voids(canvas, scanner, sample)
    black_in_view = setting in ("air", "sleeve") or bool(np.mean(share > 0.9) > 0.003)
    attenuation = draw_matrix(canvas, scanner, black_in_view)
    attenuation += share * (draw_void_attenuation(canvas, scanner) - attenuation)
    # Phase contrast is strong only against the voids' weak absorption, so the outer edge is held to their scale.
    air = 1 - min(1.0, scanner.contrast * 12 / (1 + scanner.overshoot))
    outside = air + (1 - air) * holder.surroundings
    image = scanner.scan(outside + holder.share * (attenuation - outside), rng)
    if holder.kept is not None:
        image *= holder.kept
    return SimulatedCore(image, label, sample, scanner, setting)


def scan_pores(pores: NDArray[np.generic], scanner: Scanner, seed: int = 0) -> NDArray[np.unsignedinteger]:
    """What `scanner` makes of plain rock with the given pores (non-zero), such as a mask of real rock."""
    return scanner.scan(1 - np.float32(scanner.contrast) * (pores != 0), np.random.default_rng(seed))
