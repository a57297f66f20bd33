"""Measuring a core: any mask, or the one that `pipelines.core` has just made. It needs no network."""

from __future__ import annotations

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from custom_nets.analysis.core.result import CoreResult
from custom_nets.analysis.core.segmented import Core, Greys
from custom_nets.analysis.voids import budget
from custom_nets.io.labels import decode_alone, label_values
from custom_nets.io.mesh import write_mesh
from custom_nets.io.outputs import Outputs, clear_leftovers
from custom_nets.io.sources import PathOrArray, check_measured, open_mask
from custom_nets.io.tables import write_json, write_table
from custom_nets.io.volumes import (
    Stream,
    Volume,
    check_same_grid,
    open_volume,
    raw_layout,
    volume_name,
    with_voxel_size,
)
from custom_nets.options.cores import MeasureOptions
from custom_nets.pipelines.destination import Destination, listed, settings_of, source_of
from custom_nets.utils.conventions import OUTSIDE, UNLABELLED, VOID, LithosegError

logger = logging.getLogger(__name__)

_REPORT, _SUMMARY, _VOIDS, _PROFILE = "{}_report.html", "{}_summary.json", "{}_voids.csv", "{}_profile.csv"
_MESH = "{}_voids.ply"


def measure_mask(
    mask: PathOrArray, sample: PathOrArray | None, options: MeasureOptions, outputs: Outputs | None = None
) -> CoreResult:
    """Reads and measures a mask. One that is too large, or on another grid, is refused before a voxel is read.

    Args:
        sample: a mask of the sample, or the scan, which is not read whole. Without it, the whole box is sample.
    """
    volume = with_voxel_size(open_mask("mask", mask, options), options.voxel_size)
    bounds = None if sample is None else open_mask("sample", sample, options)
    budget.check_memory(volume.path, volume.data.shape, "crop it")
    if bounds:
        check_same_grid(volume, bounds)
    label = _decoded(volume, options.ignore_label)
    label[label == UNLABELLED] = OUTSIDE
    core = Core(volume.path.name, label.view(np.uint8), volume.spacing_mm, "box", notes=volume.notes)
    if bounds:
        core = _confined(core, bounds, options)
    if (core.phases == OUTSIDE).all():
        raise LithosegError(f"{(bounds or volume).path}: no voxel is inside the sample; check it, and --ignore_label.")
    # Only pictures need the greys, which would keep the scan in memory.
    result = CoreResult(core if outputs else replace(core, greys=None), options.connectivity)
    if outputs:
        write_measurements(result, outputs, report=True, mesh=options.mesh)
    return result


def measure_file(mask: Path, sample: Path | None, out: Path, overwrite: bool, options: MeasureOptions) -> None:
    """Writes the measurements of a mask into `out`."""
    settings = settings_of(options) | {"sample": sample and source_of(sample).content}
    destination = Destination(out, measurement_files(True, options.mesh), settings, overwrite)
    clear_leftovers(out)
    with destination.outputs(
        volume_name(mask) or mask.stem, mask, {mask.resolve(), (sample or mask).resolve()}
    ) as outputs:
        if outputs:
            measure_mask(mask, sample, options, outputs)


def measurement_files(report: bool, mesh: bool) -> list[str]:
    return [_REPORT, _SUMMARY, _VOIDS, _PROFILE] * report + [_MESH] * mesh


def write_measurements(result: CoreResult, outputs: Outputs, report: bool, mesh: bool) -> None:
    """Renders and writes `measurement_files`. An earlier run's mesh is renewed, or it would not fit the report."""
    name, core, found = outputs.name, result.core, ""
    mesh = mesh or (_MESH.format(name) in outputs.outdated and not outputs.reason_to_keep(_MESH.format(name)))
    if report:
        from custom_nets.report.core_report import write_core_report  # A mask alone does not wait for Matplotlib.

        summary = result.summary
        with outputs.writing(_SUMMARY.format(name)) as path:
            write_json(path, summary)
        for file, table in ((_VOIDS, result.voids), (_PROFILE, result.profile)):
            with outputs.writing(file.format(name)) as path:
                write_table(path, table, ".6g")
        with outputs.writing(_REPORT.format(name)) as path:
            write_core_report(path, name, core, result.structure, summary, result.profile)
        for note in summary["notes"]:
            logger.info("%s: %s", name, note)
        crossed = ", ".join(axis for axis, percolates in summary["percolates"].items() if percolates) or "no axis"
        voids = f"{summary['void_count']:,} void{'s' * (summary['void_count'] != 1)}"
        found = f"{voids}, porosity {100 * summary['porosity']:.2f} %, percolating along {crossed}. "
    if mesh:
        with outputs.writing(_MESH.format(name)) as path:
            write_mesh(path, result.mask, core.spacing, "mm" if core.spacing_mm else "voxels")
    outputs.commit()
    files = [file.format(name) for file in measurement_files(report, mesh)]
    logger.info("%s: %sWrote %s", name, found, listed(outputs, files))


def _decoded(mask: Volume, ignored: float | None) -> NDArray[np.int8]:
    return decode_alone(replace(mask, data=np.asarray(mask.data)), ignored)


def _confined(core: Core, sample: Volume, options: MeasureOptions) -> Core:
    """Marks what lies outside `sample` in the phases of `core` themselves."""
    inside, extent, greys = _sample_in(sample, options)
    voids = core.phases == VOID
    dropped = np.count_nonzero(voids & ~inside)
    if greys is None and 2 * dropped > np.count_nonzero(voids):
        raise LithosegError(
            f"{sample.path}: most voids lie outside it; give a mask of the whole sample, voids included."
        )
    core.phases[~inside] = OUTSIDE
    notes = list(dict.fromkeys([*core.notes, *(() if core.spacing_mm else sample.notes)]))
    notes += [f"{dropped:,} void voxels lie outside the sample, and are not counted."] if dropped else []
    return replace(core, spacing_mm=core.spacing_mm or sample.spacing_mm, sample=extent, greys=greys, notes=notes)


def _sample_in(volume: Volume, options: MeasureOptions) -> tuple[NDArray[np.bool_], str, Greys | None]:
    """The higher of two values, or in a scan, the outline that ``lithoseg core`` finds."""
    try:
        label_values(volume)
    except LithosegError:  # A file that cannot be read fails again below.
        from custom_nets.transforms.first_pass import survey

        if isinstance(volume.data, Stream):  # It was opened as a label, which keeps a white-is-zero TIFF's numbers.
            volume = open_volume(volume.path, raw=raw_layout(options))
        check_measured(volume)
        scan = survey(volume.data)
        return scan.sample(0, volume.data.shape[2]), scan.extent, scan.greys
    return _decoded(volume, None).view(bool), "mask", None
