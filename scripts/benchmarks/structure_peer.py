"""Measures a mask as users of PoreSpy and scikit-image do.

It needs PoreSpy and nibabel but not lithoseg, so it may have an environment of its own. It leaves out what they lack
(kinds, apertures, centre lines), and takes one surface for all voids, which is much faster than one for each.
"""

from __future__ import annotations

from typing import Any

import edt
import numpy as np
import porespy
from skimage import graph, measure

from benchmarks.masks import read
from benchmarks.worker import Timing, clock


def structure(mask: Any) -> dict[str, Any]:
    porespy.metrics.porosity_by_type(mask, conn="max")
    for axis in range(3):
        porespy.metrics.porosity_profile(mask, axis)
    labels = measure.label(mask)
    measure.regionprops_table(labels, properties=("area", "equivalent_diameter_area", "centroid", "inertia_tensor"))
    measure.mesh_surface_area(*measure.marching_cubes(mask, 0.5)[:2])
    distances = edt.edt(mask)
    crossed = [axis for axis in range(3) if porespy.metrics.is_percolating(mask, axis, conn="max")]
    for axis in crossed:
        porespy.metrics.find_porosity_threshold(mask, axis, distances, conn="max")
    return {
        "void_count": int(labels.max()),
        "euler_number": int(measure.euler_number(mask)),
        "mean_thickness": float(2 * porespy.filters.local_thickness(mask, distances)[mask].mean()),
        "crossed": crossed,
    }


def tortuosity(mask: Any, axis: int) -> float:
    """That of the shortest chain of voxels."""
    mask = np.moveaxis(mask, axis, 0)
    inlets, outlets = (np.insert(np.argwhere(mask[end]), 0, end, axis=1) for end in (0, len(mask) - 1))
    lengths = graph.MCP_Geometric(np.where(mask, 1.0, -1.0)).find_costs(inlets, outlets, find_all_ends=False)[0]
    return float(lengths[-1].min() / (len(mask) - 1))


def peers(path: str, with_tortuosity: bool) -> Timing:
    porespy.settings.tqdm["disable"] = True
    voids = np.ascontiguousarray(read(path), bool)
    structure(np.pad(np.ones((8, 8, 8), bool), 4))  # Compiles.
    seconds, found = clock(lambda: structure(voids))
    more, routes = clock(lambda: [round(tortuosity(voids, axis), 3) for axis in found["crossed"] if with_tortuosity])
    note = f"theirs {found['void_count']:,}, {found['euler_number']}, {found['mean_thickness']:.3f}, {routes}"
    return Timing(seconds + more, note)
