"""``lithoseg measure``: the structure of any mask, with no network."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from custom_nets.analysis.voids import budget
from custom_nets.io.labels import decode_alone, label_values, open_core_label
from custom_nets.io.volumes import RawLayout, Volume, check_same_grid, volume_name
from custom_nets.io.volumes.geometry import Spacing
from custom_nets.report.core_files import CoreFiles, check_memory
from custom_nets.report.core_views import Core, Greys
from custom_nets.utils.conventions import DEFAULT_CONNECTIVITY, OUTSIDE, UNLABELLED, VOID, LithosegError


def measure_mask(
    mask: Path,
    sample: Path | None,
    out: Path,
    spacing_mm: Spacing | None = None,
    ignored: float | None = None,
    raw: RawLayout | None = None,
    connectivity: int = DEFAULT_CONNECTIVITY,
    mesh: bool = False,
) -> None:
    """Writes what `CoreFiles` does for the `core_of` two files."""
    inputs = {path.resolve() for path in (mask, sample) if path}
    files = CoreFiles(out, volume_name(mask) or mask.stem, inputs, report=True, mesh=mesh)
    core = core_of(open_core_label(mask, raw), open_core_label(sample, raw) if sample else None, spacing_mm, ignored)
    check_memory(mask, core.phases, "crop it")
    files.write(core, connectivity)


def core_of(mask: Volume, sample: Volume | None, spacing_mm: Spacing | None, ignored: float | None) -> Core:
    """Decodes a mask. One that is too large to measure, or on another grid, is refused before a voxel is read.

    Args:
        sample: a mask of the sample, or the scan, which is not read whole. Without it, the box is sample.
        spacing_mm: in place of that of the files.
        ignored: the value of voxels outside the sample.
    """
    budget.check_memory(mask.path, mask.data.shape, "crop it")
    if sample:
        check_same_grid(mask, sample)
    label = _decoded(mask, ignored)
    label[label == UNLABELLED] = OUTSIDE
    core = Core(mask.path.name, label.view(np.uint8), spacing_mm or mask.spacing_mm, "box")
    if sample:
        core = _confined(core, sample)
    if (core.phases == OUTSIDE).all():
        raise LithosegError(f"{(sample or mask).path}: no voxel is inside the sample; check it, and --ignore_label.")
    return core


def _decoded(mask: Volume, ignored: float | None) -> NDArray[np.int8]:
    return decode_alone(replace(mask, data=np.asarray(mask.data)), ignored)


def _confined(core: Core, sample: Volume) -> Core:
    """Marks what lies outside `sample` in the phases of `core` themselves."""
    inside, extent, greys = _sample_in(sample)
    voids = core.phases == VOID
    dropped = np.count_nonzero(voids & ~inside)
    if greys is None and 2 * dropped > np.count_nonzero(voids):
        raise LithosegError(
            f"{sample.path}: most voids lie outside it; give a mask of the whole sample, voids included."
        )
    core.phases[~inside] = OUTSIDE
    notes = [f"{dropped:,} void voxels lie outside the sample, and are not counted."] if dropped else []
    return replace(core, spacing_mm=core.spacing_mm or sample.spacing_mm, sample=extent, greys=greys, notes=notes)


def _sample_in(volume: Volume) -> tuple[NDArray[np.bool_], str, Greys | None]:
    """The higher of two values, or in a scan, the outline that ``lithoseg core`` finds."""
    try:
        label_values(volume)
    except LithosegError:  # A file that cannot be read fails again below.
        from custom_nets.transforms.first_pass import check_measured, survey

        check_measured(volume)
        scan = survey(volume.data)
        return scan.sample(0, volume.data.shape[2]), scan.extent, scan.greys
    return _decoded(volume, None).view(bool), "mask", None
