"""A log's job: read, normalise, segment, pick, render, write."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from custom_nets.analysis.log.dips import Hole
from custom_nets.analysis.log.result import Interpretation, LogResult, interpret
from custom_nets.analysis.log.summary import summarise_log
from custom_nets.analysis.log.units import in_unit
from custom_nets.bundle.provenance import Provenance, open_model
from custom_nets.inferers import LogInferer
from custom_nets.io.datasets import MASK_SUFFIX, find_logs
from custom_nets.io.logs import pictures, write_picture
from custom_nets.io.outputs import Outputs
from custom_nets.io.sources import PathOrArray
from custom_nets.io.tables import write_json, write_table
from custom_nets.options.logs import LogOptions
from custom_nets.pipelines.batch import BatchRun
from custom_nets.pipelines.destination import Destination, Input, listed, settings_of
from custom_nets.pipelines.pipeline import Pipeline, Prepared, Segmented
from custom_nets.training.processes import join_for_inference
from custom_nets.transforms import scale_log
from custom_nets.transforms.log_wall import open_wall
from custom_nets.utils.conventions import LithosegError

logger = logging.getLogger(__name__)

_REPORT, _MASK, _PICKS = "{}_report.html", "{}" + MASK_SUFFIX + ".png", "{}_picks.csv"
_BEDDING = "{}_bedding.csv"
_DENSITY, _LAS, _SUMMARY, _PREVIEW = "{}_density.csv", "{}_density.las", "{}_summary.json", "{}_preview.png"


def log_pipeline(options: LogOptions, progress: bool = False) -> tuple[Pipeline, Provenance]:
    """The pipeline that `options` describe, and what its results will say of the model."""
    hole = Hole.from_options(options)
    model, provenance = open_model("log", options.bundle, options.device, options.amp)

    def finish(found: Segmented, outputs: Outputs | None) -> LogResult:
        planes = interpret(found.original, found.image, found.mask, hole, options.density_window_m)
        return finish_log(options, provenance, found, planes, outputs)

    inferer = LogInferer(amp=options.amp, progress=progress)
    return Pipeline(partial(prepare_log, options, model.scaling), model.network, inferer, finish), provenance


def prepare_log(options: LogOptions, scaling: str, image: PathOrArray) -> Prepared:
    log = open_wall(image, options)
    return Prepared(log, scale_log(log.pixels, log.nulls, scaling))


def finish_log(
    options: LogOptions,
    provenance: Provenance | None,
    found: Segmented,
    planes: Interpretation,
    outputs: Outputs | None,
) -> LogResult:
    """Summarises a log that has been picked, and with `outputs` renders and writes its results."""
    log, model = found.original, provenance and {**provenance, "precision": found.precision}
    summary = summarise_log(log, found.image.nulls, planes, options, model)
    picks = in_unit(planes.picks, options.result_unit) | {"set": planes.structure.set_numbers}
    result = LogResult(log.as_in_file(planes.mask), summary, picks, in_unit(planes.bedding, options.result_unit))
    if outputs:
        _write(options, found, planes, result, outputs)
    return result


def segment_logs(images: Sequence[Path], out: Path, overwrite: bool, options: LogOptions) -> None:
    """Writes the results of logs, and of folders of logs, into `out`."""
    inputs, (pipeline, provenance) = list_inputs(images, options), log_pipeline(options, progress=True)
    destination = Destination(out, log_files(options), settings_of(options, provenance), overwrite)
    BatchRun(pipeline, inputs, destination, join_for_inference()).run()


def list_inputs(places: Sequence[Path], options: LogOptions) -> dict[str, Input]:
    """The logs by name. With ``join``, the pictures of each folder are one, which has the folder's name."""
    inputs: dict[str, Input] = {}
    holes: dict[Path, list[Path]] = defaultdict(list)
    for name, path in find_logs(places, options.survey).items():
        if options.join and path.suffix.lower() in pictures.SUFFIXES:
            holes[path.parent.resolve()].append(path)
        else:
            inputs[name] = path
    names = [name.casefold() for name in (*inputs, *(folder.name for folder in holes))]
    for folder, paths in holes.items():
        name = folder.name if names.count(folder.name.casefold()) == 1 else f"{folder.parent.name}_{folder.name}"
        if inputs.setdefault(name, tuple(paths)) != tuple(paths):
            raise LithosegError(f"{folder}: another input has the same name, {name}; rename one of them.")
    return inputs


def log_files(options: LogOptions) -> list[str]:
    """The results of any log, with ``{}`` for its name. One with depths also gets a LAS file."""
    return [_REPORT, _MASK, _PICKS, _BEDDING, _DENSITY, _SUMMARY, *[_PREVIEW] * options.preview]


def _write(options: LogOptions, found: Segmented, planes: Interpretation, result: LogResult, outputs: Outputs) -> None:
    # Python's callers do not wait for Matplotlib.
    from custom_nets.report.log_preview import write_log_preview
    from custom_nets.report.log_report import write_log_report
    from custom_nets.report.log_tables import write_density, write_density_las, write_picks

    name, summary, structure, unit = outputs.name, result.summary, planes.structure, options.result_unit
    writers: dict[str, Callable[[Path], None]] = {
        _REPORT: lambda path: write_log_report(path, name, found.image, planes.mask, planes, summary, unit),
        _MASK: lambda path: write_picture(path, result.mask),
        _PICKS: lambda path: write_picks(path, result.picks),
        _BEDDING: lambda path: write_table(path, result.bedding),
        _DENSITY: lambda path: write_density(path, structure, planes.hole, found.original.file_rows, unit),
        _SUMMARY: lambda path: write_json(path, summary),
    }
    if structure.edge_depths_m is not None:
        writers[_LAS] = lambda path: write_density_las(path, name, structure, summary, unit)
    if options.preview:
        writers[_PREVIEW] = lambda path: write_log_preview(path, found.image, planes.mask, planes, unit)
    for file, write in writers.items():
        with outputs.writing(file.format(name)) as path:
            write(path)
    outputs.commit()
    outputs.remove({_LAS.format(name)} & {*outputs.outdated})
    files, share = listed(outputs, [file.format(name) for file in writers]), 100 * summary["fracture_share"]
    counts = summary["pick_count"], share, summary["bedding"]["count"]
    logger.info("%s: %d picks; fractures cover %.2f %% of the wall; %d bedding dips. Wrote %s", name, *counts, files)
    for note in summary["notes"]:
        logger.info("%s: %s", name, note)
