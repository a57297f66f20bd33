"""Simulated core scans: rock, in a holder, through a scanner."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from custom_nets.simulation.grid import Field, Grid
from custom_nets.simulation.holder import draw_holder
from custom_nets.simulation.rock import draw_matrix, draw_void_attenuation
from custom_nets.simulation.scanner import Scanner
from custom_nets.simulation.voids import draw_voids, new_canvas
from custom_nets.utils.conventions import SETTINGS, LithosegError

VOXEL_MM = 0.05
SIDES = (24, 1024)
MAX_VOXELS = 640**3
_SETTING_SHARES = (0.46, 0.2, 0.1, 0.13, 0.05, 0.03, 0.03)
_SOLID_SHARE = 0.12


@dataclass(frozen=True)
class SimulatedCore:
    """A scan and its truth. Arrays are (x, y, z); `label` is true in the voids of `sample`.

    Attributes:
        depth: how far below the sample's surface each voxel lies, in voxels; negative outside.
        air: true in the air around the sample.
    """

    image: NDArray[np.unsignedinteger]
    label: NDArray[np.bool_]
    depth: Field
    air: NDArray[np.bool_]
    scanner: Scanner
    setting: str

    @property
    def sample(self) -> NDArray[np.bool_]:
        return self.depth >= 0

    @property
    def spacing_mm(self) -> tuple[float, float, float]:
        return VOXEL_MM, VOXEL_MM, VOXEL_MM * self.scanner.z_step


def simulate_core(
    seed: int | Sequence[int],
    shape: Sequence[int] = (128, 128, 128),
    setting: str | None = None,
    scanner: Scanner | None = None,
    solid: bool | None = None,
    mixture: str = "any",
) -> SimulatedCore:
    """One core. The same arguments give the same core, and what is left as None is drawn from the seed.

    Args:
        setting: one of `SETTINGS`.
        solid: true for rock without a void, false for rock with some.
        mixture: of voids. ``"karst"`` has a partly filled cave, vugs, moulds, channels and a fracture, and
            ``"opening"`` one void that rivals the sample in size.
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
    while np.count_nonzero(holder.depth[::2, ::2] >= 0) < 0.002 * holder.depth.size:
        holder = draw_holder(canvas, setting)
    sample = holder.depth >= 0
    air = (holder.depth < -1) & (holder.surroundings < 0.03) & (True if holder.kept is None else holder.kept)

    if rng.random() < _SOLID_SHARE if solid is None else solid:
        share, label = canvas.grid.zeros(), np.zeros_like(sample)
    else:
        share, label = draw_voids(canvas, scanner, sample, mixture)
    attenuation = draw_matrix(canvas, scanner, bool(air.mean() > 0.03 or np.mean(share > 0.9) > 0.003))
    if setting != "cube" and (deepest := float(holder.depth.max())) > 0:  # Beam hardening follows the surface.
        rim = np.exp(-np.maximum(holder.depth, 0) / (rng.uniform(0.08, 0.5) * deepest))
        attenuation *= 1 + rng.random() * scanner.cupping * scanner.contrast * (rim - 0.3)
    attenuation += share * (draw_void_attenuation(canvas, scanner) - attenuation)
    # Phase contrast is strong only against the voids' weak absorption, so the outer edge is held to their scale.
    black = 1 - min(1.0, scanner.contrast * rng.uniform(6, 12) / (1 + scanner.overshoot))
    outside = black + (1 - black) * holder.surroundings
    image = scanner.scan(outside + holder.share * (attenuation - outside), rng)
    if holder.kept is not None:
        image[~holder.kept] = 0 if rng.random() < 0.75 else np.quantile(image[::3, ::3], rng.random() ** 2)
    return SimulatedCore(image, label, holder.depth, air, scanner, setting)


def scan_pores(pores: NDArray[np.generic], scanner: Scanner, seed: int = 0) -> NDArray[np.unsignedinteger]:
    """What `scanner` makes of plain rock with the given pores (non-zero), such as a mask of real rock."""
    return scanner.scan(1 - np.float32(scanner.contrast) * (pores != 0), np.random.default_rng(seed))
