"""A core's measurements as a summary and two tables, with the unit in each name."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets import __version__
from custom_nets.analysis.core.segmented import Core
from custom_nets.analysis.core.total_porosity import total_porosity
from custom_nets.analysis.voids.percolation import Passage
from custom_nets.analysis.voids.structure import Structure, profiles
from custom_nets.analysis.voids.table import KINDS, PAPER_VOXEL_MM
from custom_nets.utils.conventions import VOID
from custom_nets.utils.void_sizes import SIZE_CLASSES, size_classes

Table = dict[str, NDArray[Any]]


def named(structure: Structure, name: str, power: int = 1) -> str:
    """Such as ``volume_mm3``, or ``volume_voxels`` where the voxel size is unknown."""
    return f"{name}_{structure.unit}{power if power > 1 and structure.spacing_mm else ''}"


def summarise_core(core: Core, structure: Structure, provenance: Mapping[str, str] | None) -> dict[str, Any]:
    """The content of ``NAME_summary.json``. What is unknown is None."""
    voids, crossing, thickness = structure.voids, structure.percolating_voxels, structure.thickness
    porosity, total = structure.share(voids.open_voxels), total_porosity(core, structure)

    def by_axis(value: Callable[[int], object], known: Mapping[int, object]) -> dict[str, object]:
        return {name: value(axis) if axis in known else None for axis, name in enumerate("xyz")}

    def by_passage(value: Callable[[Passage], float | None]) -> dict[str, object]:
        return by_axis(lambda axis: value(structure.passages[axis]), structure.passages)

    return {
        "lithoseg": __version__,
        "source": core.source,
        "shape": list(core.crop.whole if core.crop else core.phases.shape),
        "crop": core.crop and str(core.crop),
        "voxel_size_mm": structure.spacing_mm,
        "sample": core.sample,
        "connectivity": structure.connectivity,
        "porosity": porosity,
        "mask_porosity": structure.share(voids.voxels),
        "total_porosity": total and total.mean,
        "microporosity": total and max(0.0, total.mean - porosity),
        "total_porosity_basis": total and total.basis,
        "connected_porosity": structure.share(voids.open_voxels[voids.connected]),
        "isolated_porosity": structure.share(voids.open_voxels[~voids.connected]),
        "percolating_porosity": by_axis(lambda axis: structure.share(crossing[axis]), crossing),
        "class_shares": core.class_shares and dict(core.class_shares),
        "void_count": len(voids.voxels),
        named(structure, "sample_volume", 3): structure.sample_voxels * math.prod(structure.spacing),
        named(structure, "void_volume", 3): float(voids.volume.sum()),
        named(structure, "surface", 2): float(voids.surface.sum()),
        "euler_number": int(voids.euler.sum()),
        "percolates": by_axis(lambda axis: crossing[axis] > 0, crossing),
        "tortuosity": by_passage(lambda passage: passage.tortuosity),
        "centre_line_tortuosity": by_passage(lambda passage: passage.centre_line_tortuosity),
        named(structure, "throat_diameter"): by_passage(lambda passage: passage.throat),
        "kinds": _groups(structure, KINDS, voids.kind),
        "size_classes": structure.spacing_mm and _groups(structure, SIZE_CLASSES, size_classes(voids.diameter)),
        named(structure, "local_thickness"): thickness.statistics()
        | {
            "values": thickness.values.tolist(),
            "volume_shares": (thickness.weights / thickness.weights.sum()).tolist(),
        },
        named(structure, "fracture_aperture"): structure.aperture.statistics(),
        "unsure": _doubt(core, structure),
        "model": provenance and dict(provenance),
        "notes": list(_notes(core, structure)),
    }


def _groups(structure: Structure, names: tuple[str, ...], members: NDArray[Any]) -> dict[str, dict[str, float]]:
    counts, volumes = (np.bincount(members, weights, len(names)) for weights in (None, structure.voids.volume))
    return {
        name: {
            "count": int(count),
            "count_share": float(count / max(1, counts.sum())),
            named(structure, "volume", 3): float(volume),
            "volume_share": float(volume / (volumes.sum() or 1)),
        }
        for name, count, volume in zip(names, counts, volumes, strict=True)
    }


def _doubt(core: Core, structure: Structure) -> dict[str, float] | None:
    """The unsure share of the sample, and the mask's porosity if all of that were rock, or void."""
    if core.unsure is None:
        return None
    unsure, voids = np.count_nonzero(core.unsure), structure.voids.voxels.sum()
    marked = np.count_nonzero(core.phases.T[core.unsure.T] == VOID)
    counts = {"share": unsure, "least_porosity": voids - marked, "most_porosity": voids - marked + unsure}
    return {name: structure.share(count) for name, count in counts.items()}


def _notes(core: Core, structure: Structure) -> Iterator[str]:
    yield from core.notes
    if core.sample == "box":
        yield "A mask has no outline, so the whole box counts as sample; --sample SCAN_OR_MASK gives one."
    if core.partial_volume and (change := core.partial_volume.change) > 0.1:
        yield (
            f"The rock's grey changes by {change:.0%} along the core. Total porosity takes that for porosity; "
            "disregard it if the cause is another mineral, or scans that were joined."
        )
    if (measured := core.measured_porosity) and measured < structure.share(structure.voids.open_voxels):
        yield "The voids that were found exceed --measured_porosity, which may leave out isolated pores and open vugs."
    if not structure.spacing_mm:
        yield (
            "The voxel size is unknown, so lengths are in voxels and there are no size classes; --voxel_size MM gives "
            f"both. Pores, vugs and caves are told apart as if a voxel were {PAPER_VOXEL_MM} mm."
        )
    if gaps := np.count_nonzero(np.trim_zeros(structure.sample_profiles[2]) == 0):
        yield f"{gaps:,} slices within the sample are blank, empty or not labelled, and cut every void that meets them."
    if 1 in core.phases.shape:
        yield "This is one slice: diameters are those of discs, and voids that meet in 3D are counted apart."


def void_table(core: Core, structure: Structure) -> Table:
    """The content of ``NAME_voids.csv``, largest first."""
    voids = structure.voids
    lengths = {
        **dict(zip("xyz", (voids.centre + np.multiply(core.origin, core.spacing)).T, strict=True)),
        **dict(zip(("length", "width", "height"), voids.lengths.T, strict=True)),
        "thickness": voids.thickness,
        "aperture": voids.aperture,
    }
    return {
        "void": np.arange(1, len(voids.kind) + 1),
        "kind": np.array(KINDS)[voids.kind],
        "voxels": voids.voxels,
        named(structure, "volume", 3): voids.volume,
        named(structure, "diameter"): voids.diameter,
        named(structure, "surface", 2): voids.surface,
        "sphericity": voids.sphericity,
        **{named(structure, name): values for name, values in lengths.items()},
        **{name: getattr(voids, name) for name in ("dip_deg", "azimuth_deg", "plunge_deg", "trend_deg")},
        "euler_number": voids.euler,
        "connected": voids.connected.astype(int),
    }


def profile_table(core: Core, structure: Structure) -> Table:
    """The content of ``NAME_profile.csv``: every slice across each axis."""
    shape, sample = core.phases.shape, np.concatenate(structure.sample_profiles)
    slices = np.concatenate([first + np.arange(n) for first, n in zip(core.origin, shape, strict=True)])
    positions, along = slices * np.repeat(structure.spacing, shape), np.repeat(range(3), shape) == core.axis

    def shares(counts: Sequence[NDArray[Any]]) -> NDArray[np.float64]:
        return np.concatenate(counts) / np.where(sample, sample, np.nan)

    table = {
        "axis": np.repeat(list("xyz"), shape),
        "slice": slices,
        named(structure, "position"): positions,
        "sample_voxels": sample,
        "porosity": shares(structure.void_profiles),
    }
    if core.unsure is not None:
        table["unsure_share"] = shares(profiles(core.unsure))
    if (total := total_porosity(core, structure)) and total.profile is not None:
        table["total_porosity"] = np.full(len(slices), np.nan)
        table["total_porosity"][along] = total.profile
    if core.top_m is not None:
        table["depth_m"] = np.where(along, core.top_m + positions / 1000, np.nan)
    return table
