"""Porosity with the pores that are too fine to segment."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from custom_nets.analysis.core.segmented import Core
from custom_nets.analysis.voids.structure import Structure


@dataclass(frozen=True)
class TotalPorosity:
    """`basis` is ``measured``, or ``one_mineral`` if all that is darker than the main mineral is taken as porous.

    Attributes:
        profile: for each plane across the core's axis, if there is a scan.
    """

    mean: float
    basis: str
    profile: NDArray[np.float64] | None


def total_porosity(core: Core, structure: Structure) -> TotalPorosity | None:
    """None if there is neither a measured value nor a scan that shows the grey of a void."""
    greys, measured = core.partial_volume, core.measured_porosity
    weights = structure.sample_profiles[core.axis] * (np.isfinite(greys.attenuation) if greys else 0)
    if greys is None or not weights.any() or (mean := np.average(np.nan_to_num(greys.attenuation), 0, weights)) <= 0:
        return TotalPorosity(measured, "measured", None) if measured else None
    if measured:
        return TotalPorosity(measured, "measured", np.clip(1 - greys.attenuation * (1 - measured) / mean, 0, 1))
    if greys.solid is None:
        return None
    found = structure.void_profiles[core.axis] / np.maximum(structure.sample_profiles[core.axis], 1)
    total = max(1 - mean / greys.solid, structure.share(structure.voids.open_voxels))
    return TotalPorosity(min(1.0, float(total)), "one_mineral", np.clip(1 - greys.attenuation / greys.solid, found, 1))
