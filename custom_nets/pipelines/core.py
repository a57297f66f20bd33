"""A core's job: read, normalise, segment, measure, render, write."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from custom_nets.analysis.core.result import CoreResult
from custom_nets.analysis.core.segmented import Core
from custom_nets.analysis.voids import budget
from custom_nets.bundle.provenance import Provenance, open_model
from custom_nets.inferers import SlabInferer
from custom_nets.io.datasets import MASK_SUFFIX, find_scans
from custom_nets.io.outputs import Outputs
from custom_nets.io.sources import PathOrArray, open_scan
from custom_nets.io.volumes import Volume, write_volume
from custom_nets.options.cores import CoreOptions
from custom_nets.pipelines.batch import BatchRun
from custom_nets.pipelines.destination import Destination, listed, settings_of
from custom_nets.pipelines.measure import measurement_files, write_measurements
from custom_nets.pipelines.pipeline import Pipeline, Prepared, Segmented
from custom_nets.report.core_preview import Preview
from custom_nets.training.processes import join_for_inference
from custom_nets.transforms import survey
from custom_nets.transforms.thumbnail import slabs_of
from custom_nets.utils.conventions import MASK_FORMATS, VOID

logger = logging.getLogger(__name__)

_FIX = "crop it, or write the mask alone with lithoseg core --report false"


def core_pipeline(options: CoreOptions, progress: bool = False) -> tuple[Pipeline, Provenance]:
    """The pipeline that `options` describe, and what its results will say of the model."""
    model, provenance = open_model("core", options.bundle, options.device, options.amp)
    prepare, finish = partial(prepare_core, options, model.scaling), partial(finish_core, options, provenance)
    return Pipeline(prepare, model.network, SlabInferer(amp=options.amp, progress=progress), finish), provenance


def prepare_core(options: CoreOptions, scaling: str, scan: PathOrArray) -> Prepared:
    """Reads a scan once, to find the sample and the grey levels that normalise it."""
    volume = open_scan(scan, options)
    check_measurable(volume, options)
    return Prepared(volume, survey(volume.data, scaling, options.sample))


def finish_core(
    options: CoreOptions, provenance: Provenance | None, found: Segmented, outputs: Outputs | None
) -> CoreResult | None:
    """Reads the scan again, through the network, and measures the mask. Only measuring holds it in memory."""
    volume, scan, segmentation = found.original, found.image, found.mask
    preview = Preview(volume.data, scan.scaling) if outputs and options.preview else None
    if outputs and not (options.report or options.mesh):
        slabs = (phases for phases, _ in segmentation.chunks()) if preview else segmentation
        for note in volume.notes:
            logger.info("%s: %s", outputs.name, note)
        _write_mask(options, found, slabs, preview, outputs)
        return None
    phases, unsure = segmentation.phases()
    greys = scan.greys if outputs else None
    core = Core(volume.path.name, phases, volume.spacing_mm, scan.extent, greys, unsure, volume.notes)
    result = CoreResult(core, options.connectivity, provenance and {**provenance, "precision": found.precision})
    if outputs:
        _write_mask(options, found, (slab for _, slab in slabs_of(phases)), preview, outputs)
        budget.check_memory(volume.path, scan.shape, f"its mask is written; {_FIX}", segmentation.void_voxels)
        write_measurements(result, outputs, options.report, options.mesh)
    return result


def segment_cores(scans: Sequence[Path], out: Path, overwrite: bool, options: CoreOptions) -> None:
    """Writes the results of scans, and of folders of scans, into `out`."""
    inputs, (pipeline, provenance) = find_scans(scans), core_pipeline(options, progress=True)
    destination = Destination(out, core_files(options), settings_of(options, provenance), overwrite)
    BatchRun(pipeline, inputs, destination, join_for_inference()).run()


def core_files(options: CoreOptions) -> list[str]:
    """The results of a scan, with ``{}`` for its name."""
    return [*_mask_files(options), *measurement_files(options.report, options.mesh)]


def check_measurable(volume: Volume, options: CoreOptions) -> None:
    """Refuses a scan that is to be measured and too large for that, from its shape alone."""
    if options.report or options.mesh:
        budget.check_memory(volume.path, volume.data.shape, _FIX)


def _mask_files(options: CoreOptions) -> list[str]:
    return ["{}" + MASK_SUFFIX + MASK_FORMATS[options.format], *["{}_preview.png"] * options.preview]


def _write_mask(
    options: CoreOptions, found: Segmented, phases: Iterable[NDArray[Any]], preview: Preview | None, outputs: Outputs
) -> None:
    volume, segmentation = found.original, found.mask
    files = [file.format(outputs.name) for file in _mask_files(options)]
    with outputs.writing(files[0]) as path:
        # Compressed bytes depend on how the data is cut, and slabs on the machine and the count of processes.
        slices = (
            one == VOID for slab in (preview.noting(phases) if preview else phases) for _, one in slabs_of(slab, 1)
        )
        write_volume(path, slices, volume.header, spacing_mm=volume.spacing_mm)
    if preview:
        with outputs.writing(files[1]) as path:
            preview.write(path, volume.spacing_mm)
    outputs.commit()
    voids = f"{segmentation.void_voxels:,} void voxels; --voxel_size MM gives mm3"
    if volume.spacing_mm:
        voids = f"{segmentation.void_voxels * math.prod(volume.spacing_mm):.4g} mm3 of voids"
    porosity = 100 * segmentation.porosity
    logger.info("%s: porosity %.2f %% (%s). Wrote %s", outputs.name, porosity, voids, listed(outputs, files))
