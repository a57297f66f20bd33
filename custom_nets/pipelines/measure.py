"""Measuring a core: any mask, or the one that `pipelines.core` has just made. It needs no network."""

from __future__ import annotations

import logging
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from custom_nets.analysis.core.result import CoreResult
from custom_nets.analysis.core.segmented import Core
from custom_nets.analysis.voids import budget
from custom_nets.io.labels import LabelCoding, decode_alone, distinct_values, label_values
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
from custom_nets.options.cores import MeasureOptions, RegionOptions
from custom_nets.options.training import ScoreOptions
from custom_nets.pipelines.destination import Destination, listed, settings_of, source_of
from custom_nets.utils.conventions import OUTSIDE, UNLABELLED, VOID, LithosegError

if TYPE_CHECKING:
    from custom_nets.transforms import SurveyedScan

logger = logging.getLogger(__name__)

_REPORT, _SUMMARY, _VOIDS, _PROFILE = "{}_report.html", "{}_summary.json", "{}_voids.csv", "{}_profile.csv"
_MESH = "{}_voids.ply"
_MOST_PHASES = 8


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
    spacing_mm = volume.spacing_mm or (bounds.spacing_mm if bounds else None)
    check_has_depths(volume.path, spacing_mm, options.top_m)
    label = _decoded(volume, options)
    sample_notes = bounds.notes if bounds and not volume.spacing_mm else []
    notes, scan, extent = list(dict.fromkeys([*volume.notes, *sample_notes])), None, "box"
    if bounds:
        inside, scan = sample_in(bounds, options)
        notes += _confine(label, inside, bounds.path, is_scan=scan is not None)
        extent = scan.extent if scan else "mask"
    if (label == UNLABELLED).all():
        raise LithosegError(f"{(bounds or volume).path}: no voxel is inside the sample; check it, and --ignore_label.")
    if scan:
        scan.check_voids_are_dark(label, volume.path)
    elif options.void_label is None and volume.data.dtype != bool:
        _check_mostly_rock(label, volume.path)
    label[label == UNLABELLED] = OUTSIDE
    core = Core(volume.path.name, label.view(np.uint8), spacing_mm, extent, notes=notes)
    core = replace(core, measured_porosity=options.measured_porosity, top_m=options.top_m)
    result = CoreResult(with_greys(core, scan, pictured=outputs is not None) if scan else core, options.connectivity)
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
        total = "" if summary["total_porosity"] is None else f" ({100 * summary['total_porosity']:.2f} % in total)"
        found = f"{voids}, porosity {100 * summary['porosity']:.2f} %{total}, percolating along {crossed}. "
    if mesh:
        with outputs.writing(_MESH.format(name)) as path:
            write_mesh(path, core.phases == VOID, core.spacing, "mm" if core.spacing_mm else "voxels", core.origin)
    outputs.commit()
    files = [file.format(name) for file in measurement_files(report, mesh)]
    logger.info("%s: %sWrote %s", name, found, listed(outputs, files))


def with_greys(core: Core, scan: SurveyedScan, pictured: bool) -> Core:
    """`core` with what its scan says of porosity. Only pictures need the greys, which would keep the scan open."""
    from custom_nets.analysis.core.partial_volume import measure_partial_volume

    return replace(
        core, partial_volume=measure_partial_volume(scan, core.phases), greys=scan.greys if pictured else None
    )


def check_has_depths(path: Path, spacing_mm: object, top_m: float | None) -> None:
    if top_m is not None and not spacing_mm:
        raise LithosegError(f"{path}: its voxel size is unknown, so --top_m gives no depths; add --voxel_size MM.")


def sample_in(volume: Volume, options: MeasureOptions | ScoreOptions) -> tuple[NDArray[np.bool_], SurveyedScan | None]:
    """The higher of two values; or in a scan, which is then given too, the outline that ``lithoseg core`` finds."""
    try:
        label_values(volume)
    except LithosegError:  # A file that cannot be read fails again below.
        from custom_nets.transforms.region import survey_region

        if isinstance(volume.data, Stream):  # It was opened as a label, which keeps a white-is-zero TIFF's numbers.
            volume = open_volume(volume.path, raw=raw_layout(options))
        check_measured(volume)
        scan = survey_region(volume, "air", RegionOptions.read(invert=bool(options.invert)))
        return scan.sample(0, volume.data.shape[2])[0], scan
    return decode_alone(replace(volume, data=np.asarray(volume.data)), None).view(bool), None


def _decoded(mask: Volume, options: MeasureOptions) -> NDArray[np.int8]:
    """With ``void_label``, every other value is rock."""
    mask, void = replace(mask, data=np.asarray(mask.data)), options.void_label
    if void is not None and 2 < len(values := distinct_values(mask.data) - {options.ignore_label}) <= _MOST_PHASES:
        return LabelCoding.decide({mask.path: values & {void} or values}, options.ignore_label, void=void).decoded(mask)
    return decode_alone(mask, options.ignore_label, void=void)


def _confine(label: NDArray[np.int8], inside: NDArray[np.bool_], sample: Path, is_scan: bool) -> list[str]:
    """Clears `label` outside the sample, and gives any note on that."""
    voids = label == VOID
    dropped = np.count_nonzero(voids & ~inside)
    if not is_scan and 2 * dropped > np.count_nonzero(voids):
        raise LithosegError(f"{sample}: most voids lie outside it; give a mask of the whole sample, voids included.")
    label[~inside] = UNLABELLED
    return [f"{dropped:,} void voxels lie outside the sample, and are not counted."] if dropped else []


def _check_mostly_rock(label: NDArray[np.int8], path: Path) -> None:
    if 0.5 < (share := np.count_nonzero(label == VOID) / np.count_nonzero(label != UNLABELLED)) < 1:
        raise LithosegError(
            f"{path}: its higher value fills {share:.0%} of it, and may be the rock; "
            "give the value of the pores with --void_label."
        )
