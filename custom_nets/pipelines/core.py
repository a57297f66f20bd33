"""A core's job: read, normalise, segment, measure, render, write."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets.analysis.core.result import CoreResult
from custom_nets.analysis.core.segmented import Core
from custom_nets.analysis.voids import budget
from custom_nets.bundle.provenance import Provenance, open_model
from custom_nets.inferers import SlabInferer
from custom_nets.io.datasets import MASK_SUFFIX, find_scans
from custom_nets.io.outputs import Outputs
from custom_nets.io.sources import PathOrArray, open_scan
from custom_nets.io.spool import SlabSpool
from custom_nets.io.volumes import Volume
from custom_nets.io.volumes.crop import Crop
from custom_nets.options.cores import CoreOptions
from custom_nets.pipelines.batch import BatchRun
from custom_nets.pipelines.core_volumes import ExtraVolumes, extra_names, single_slices, write_on_scan
from custom_nets.pipelines.destination import Destination, listed, settings_of
from custom_nets.pipelines.measure import check_has_depths, measurement_files, with_greys, write_measurements
from custom_nets.pipelines.pipeline import Pipeline, Prepared, Segmented
from custom_nets.report.core_preview import Preview
from custom_nets.training.processes import join_for_inference
from custom_nets.transforms.region import survey_region
from custom_nets.transforms.thumbnail import slabs_of
from custom_nets.utils.classes import Classes, classes_of
from custom_nets.utils.conventions import MASK_FORMATS, VOID, LithosegError

logger = logging.getLogger(__name__)

_PREVIEW = "{}_preview.png"
_FIX = "choose a part with --crop, or write the mask alone with lithoseg core --report false"


def core_pipeline(options: CoreOptions, progress: bool = False) -> tuple[Pipeline, Provenance]:
    """The pipeline that `options` describe, and what its results will say of the model."""
    model, provenance = open_model("core", options.bundle, options.device, options.amp)
    prepare, finish = partial(prepare_core, options, model.scaling), partial(finish_core, options, provenance)
    return Pipeline(prepare, model.network, SlabInferer(amp=options.amp, progress=progress), finish), provenance


def prepare_core(options: CoreOptions, scaling: str, scan: PathOrArray) -> Prepared:
    """Reads a scan once, to find the sample and the grey levels that normalise it."""
    volume = open_scan(scan, options)
    check_measurable(volume, options)
    return Prepared(volume, survey_region(volume, scaling, options))


def finish_core(
    options: CoreOptions, provenance: Provenance | None, found: Segmented, outputs: Outputs | None
) -> CoreResult | None:
    """Reads the scan again, through the network, and measures the mask. Only measuring holds it in memory."""
    volume, scan, segmentation = found.original, found.image, found.mask
    preview = Preview(scan.source.source, scan.scaling, scan.crop) if outputs and options.preview else None
    extras = ExtraVolumes(segmentation, options.probability)
    if outputs and not (options.report or options.mesh):
        for note in volume.notes:
            logger.info("%s: %s", outputs.name, note)
        _write_volumes(options, found, (phases for phases, _ in segmentation.chunks()), extras, preview, outputs)
        return None
    phases, unsure = segmentation.phases()
    if outputs:
        _write_volumes(options, found, (slab for _, slab in slabs_of(phases)), extras, preview, outputs)
        budget.check_memory(volume.path, scan.shape, f"its mask is written; {_FIX}", segmentation.void_voxels)
    core = Core(
        volume.path.name,
        phases,
        volume.spacing_mm,
        scan.extent,
        unsure=unsure,
        notes=volume.notes,
        crop=scan.crop,
        measured_porosity=options.measured_porosity,
        top_m=options.top_m,
        class_shares=extras.class_shares(phases),
    )
    core = with_greys(core, scan, pictured=outputs is not None)
    result = CoreResult(core, options.connectivity, provenance and {**provenance, "precision": found.precision})
    if not outputs:
        volumes = {name: core.placed(extras.array(name, phases)) for name in extras.names}
        return replace(result, probability=volumes.get("probability"), classes=volumes.get("classes"))
    write_measurements(result, outputs, options.report, options.mesh)
    return result


def segment_cores(scans: Sequence[Path], out: Path, overwrite: bool, options: CoreOptions) -> None:
    """Writes the results of scans, and of folders of scans, into `out`."""
    inputs, (pipeline, provenance) = find_scans(scans), core_pipeline(options, progress=True)
    files = core_files(options, classes_of(pipeline.network))
    destination = Destination(out, files, settings_of(options, provenance), overwrite)
    BatchRun(pipeline, inputs, destination, join_for_inference()).run()


def core_files(options: CoreOptions, classes: Classes | None = None) -> list[str]:
    """The results of a scan, with ``{}`` for its name."""
    if not options.report and (options.measured_porosity or options.top_m is not None):
        raise LithosegError("--measured_porosity and --top_m change only the measurements; add --report true.")
    return [*_mask_files(options, classes), *measurement_files(options.report, options.mesh)]


def check_measurable(volume: Volume, options: CoreOptions) -> None:
    """Refuses a scan that is to be measured and cannot be, from its header alone."""
    check_has_depths(volume.path, volume.spacing_mm, options.top_m)
    if options.report or options.mesh:
        crop = Crop.of(volume, options.crop)
        budget.check_memory(volume.path, crop.shape if crop else volume.data.shape, _FIX)


def _mask_files(options: CoreOptions, classes: Classes | None) -> list[str]:
    endings = [MASK_SUFFIX, *(f"_{name}" for name in extra_names(options.probability, classes))]
    return [*("{}" + ending + MASK_FORMATS[options.format] for ending in endings), *[_PREVIEW] * options.preview]


def _write_volumes(
    options: CoreOptions,
    found: Segmented,
    phases: Iterable[NDArray[Any]],
    extras: ExtraVolumes,
    preview: Preview | None,
    outputs: Outputs,
) -> None:
    volume, segmentation, kept = found.original, found.mask, SlabSpool()
    files = _mask_files(options, segmentation.classes)
    phases = preview.noting(phases) if preview else phases
    slices = single_slices(kept.keeping(phases) if extras.names else phases)
    write_on_scan(found, outputs, files[0], (one == VOID for one in slices), np.uint8)
    for file, name in zip(files[1:], extras.names, strict=False):
        write_on_scan(found, outputs, file, extras.slices(name, kept), extras.dtype(name))
    if preview:
        with outputs.writing(_PREVIEW.format(outputs.name)) as path:
            preview.write(path, volume.spacing_mm)
    outputs.commit()
    voids = f"{segmentation.void_voxels:,} void voxels; --voxel_size MM gives mm3"
    if volume.spacing_mm:
        voids = f"{segmentation.void_voxels * math.prod(volume.spacing_mm):.4g} mm3 of voids"
    written = listed(outputs, [file.format(outputs.name) for file in files])
    logger.info("%s: mask porosity %.2f %% (%s). Wrote %s", outputs.name, 100 * segmentation.porosity, voids, written)
