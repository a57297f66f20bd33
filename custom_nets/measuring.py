"""``lithoseg measure``: the structure of any mask, with no network."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from custom_nets.conventions import DEFAULT_CONNECTIVITY, OUTSIDE, UNLABELLED, VOID, LithosegError
from custom_nets.io.labels import decode_alone, read_core_label, read_mask
from custom_nets.io.volumes import RawLayout, Volume, check_same_grid, volume_name
from custom_nets.report.core_files import CoreFiles, check_memory
from custom_nets.report.core_views import Core, Greys


def measure_mask(
    mask: Path,
    sample: Path | None,
    out: Path,
    spacing_mm: Sequence[float] | None = None,
    ignored: float | None = None,
    raw: RawLayout | None = None,
    connectivity: int = DEFAULT_CONNECTIVITY,
    mesh: bool = False,
) -> None:
    """Writes what `CoreFiles` does. `sample` is a mask of the sample, or the scan. `ignored` voxels are outside it."""
    inputs = {path.resolve() for path in (mask, sample) if path}
    files = CoreFiles(out, volume_name(mask) or mask.stem, inputs, report=True, mesh=mesh)
    volume = read_mask(mask, ignored, raw)
    phases, notes, greys = volume.data.view(np.uint8), [], None
    phases[volume.data == UNLABELLED] = OUTSIDE
    spacing_mm = spacing_mm or volume.spacing_mm
    if sample:
        other = read_core_label(sample, raw)
        check_same_grid(volume, other)
        spacing_mm = spacing_mm or other.spacing_mm
        inside, greys = _sample_in(other)
        if greys is None and (inside & (phases == VOID)).sum() < 0.5 * (phases == VOID).sum():
            raise LithosegError(
                f"{sample}: most voids lie outside it; give a mask of the whole sample, voids included."
            )
        if dropped := np.count_nonzero((phases == VOID) & ~inside):
            notes.append(f"{dropped:,} void voxels lie outside the sample, and are not counted.")
        phases[~inside] = OUTSIDE
    if (phases == OUTSIDE).all():
        raise LithosegError(f"{sample or mask}: no voxel is inside the sample; check it, and --ignore_label.")
    check_memory(mask, phases, "crop it")
    extent = "outline" if greys else "mask" if sample else "box"
    files.write(Core(mask.name, phases, tuple(spacing_mm or ()) or None, extent, greys, notes=notes), connectivity)


def _sample_in(volume: Volume) -> tuple[NDArray[np.bool_], Greys | None]:
    """The higher of two values, or in a scan, the outline that ``lithoseg core`` finds."""
    try:
        return decode_alone(volume, None).view(bool), None
    except LithosegError:
        from custom_nets.transforms.first_pass import survey

        scan = survey(volume.data)
        return scan.sample(0, volume.data.shape[2]), scan.greys
