"""The ``lithoseg`` command: a thin layer over the bundles. Heavy imports wait until a command runs."""

from __future__ import annotations

import io
import json
import logging
import sys
from collections import UserString
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr
from functools import partial, wraps
from itertools import takewhile
from pathlib import Path
from typing import Any

import fire
from fire.parser import DefaultParseValue

from custom_nets import __version__
from custom_nets.conventions import DEFAULT_CONNECTIVITY, MASK_FORMATS, REFERENCES, LithosegError
from custom_nets.options import as_choice, as_connectivity, as_count, as_flag, as_number, as_path, as_size, as_spacing

_PACKAGE = Path(__file__).parent
# The wheel carries the bundles inside the package, and a checkout beside it.
BUNDLES = _PACKAGE / "bundles" if (_PACKAGE / "bundles").is_dir() else _PACKAGE.parent / "bundles"
KARST_BUNDLE = BUNDLES / "karst_ct_segmentation"
LOG_BUNDLE = BUNDLES / "logging_fracture_segmentation"


def core(
    *scans: str,
    out: str,
    voxel_size: str | None = None,
    shape: str | None = None,
    dtype: str | None = None,
    format: str = "nifti",
    report: bool = True,
    mesh: bool = False,
    connectivity: int = DEFAULT_CONNECTIVITY,
    bundle: str | None = None,
    device: str = "auto",
    sample: str = "auto",
    amp: bool = True,
) -> None:
    """Segments the voids in core scans and measures them.

    For each it writes NAME_seg.nii.gz, NAME_report.html, NAME_summary.json, NAME_voids.csv, NAME_profile.csv and
    NAME_preview.png.

    Args:
        scans: NIfTI, NRRD, MetaImage, TIFF or raw files, slices, folders of slices or DICOM, or folders of these.
        out: the folder for the results.
        voxel_size: in mm, one number or x,y,z, in place of the file's.
        shape: of a raw file, as columns,rows,slices.
        dtype: of a raw file, such as uint16, or uint16be for big-endian.
        format: of the mask; tiff writes NAME_seg.tif for Fiji.
        report: false writes the mask and its preview alone.
        mesh: also write the voids' surface as NAME_voids.ply, for ParaView.
        connectivity: 26 joins voxels that touch at all; 6 only those that share a face.
        bundle: a bundle, a training run's folder or a checkpoint, in place of the shipped weights.
        device: auto, cpu, cuda or cuda:N.
        sample: auto finds the core in the scan; box takes the whole scan as rock.
        amp: false computes in float32.
    """
    options = {
        "voxel_size": as_spacing(voxel_size),
        "shape": _text(shape),
        "dtype": _text(dtype),
        "format": as_choice("format", format, MASK_FORMATS),
        "report": as_flag("report", report),
        "mesh": as_flag("mesh", mesh),
        "connectivity": as_connectivity(connectivity),
        "sample": as_choice("sample", sample, ("auto", "box")),
    }
    _infer(KARST_BUNDLE, scans, out, bundle, device, amp, options)


def measure(
    mask: str,
    *,
    out: str,
    voxel_size: str | None = None,
    sample: str | None = None,
    ignore_label: str | None = None,
    shape: str | None = None,
    dtype: str | None = None,
    mesh: bool = False,
    connectivity: int = DEFAULT_CONNECTIVITY,
) -> None:
    """Measures the voids in any core mask.

    It writes NAME_report.html, NAME_summary.json, NAME_voids.csv and NAME_profile.csv.

    Args:
        mask: two values, of which the higher is void, in any format that lithoseg core reads.
        out: the folder for the results.
        voxel_size: in mm, one number or x,y,z, in place of the file's.
        sample: a mask of the sample, or the scan to find its outline in. Without it, the whole box is sample.
        ignore_label: the mask's value for voxels that are not labelled, or outside the sample.
        shape: of a raw file, as columns,rows,slices.
        dtype: of a raw file, such as uint8.
        mesh: also write the voids' surface as NAME_voids.ply, for ParaView.
        connectivity: 26 joins voxels that touch at all; 6 only those that share a face.
    """
    paths = as_path("mask", mask), None if sample in (None, "box") else as_path("sample", sample)
    folder, spacing_mm = as_path("out", out), as_spacing(voxel_size)
    choices = as_connectivity(connectivity), as_flag("mesh", mesh)
    from custom_nets.io.labels import ignored_value
    from custom_nets.io.volumes import raw_layout
    from custom_nets.measuring import measure_mask
    from custom_nets.memory import keep_freed_memory

    keep_freed_memory()
    logging.basicConfig(format="%(message)s")
    logging.getLogger(__package__).setLevel(logging.INFO)
    measure_mask(*paths, folder, spacing_mm, ignored_value(ignore_label), raw_layout(shape, dtype), *choices)


def log(
    *images: str,
    out: str,
    diameter_mm: str | None = None,
    top_m: str | None = None,
    step_m: str | None = None,
    survey: str | None = None,
    inclination_deg: str | None = None,
    hole_azimuth_deg: str | None = None,
    reference: str = "auto",
    channel: str | None = None,
    window_m: str | None = None,
    bundle: str | None = None,
    device: str = "auto",
    amp: bool = True,
) -> None:
    """Segments the fractures in borehole images and picks their dips.

    For each it writes NAME_seg.png, NAME_report.html, NAME_picks.csv, NAME_density.csv and .las, NAME_summary.json
    and NAME_preview.png.

    Args:
        images: PNG, JPEG, TIFF, NIfTI, CSV, LAS or DLIS files, or folders of them.
        out: the folder for the results.
        diameter_mm: the hole's diameter, for dips and apertures.
        top_m: the depth of the shallowest row, in place of the file's.
        step_m: the depth from one row to the next, in place of the file's.
        survey: a CSV file of depth, inclination and azimuth, for true dips.
        inclination_deg: in place of a survey, for a straight hole; 0 is vertical.
        hole_azimuth_deg: where an inclined straight hole heads.
        reference: north or high_side, for the image's left edge; auto takes north in a hole within 5° of vertical.
        channel: the image to read from a file that has several.
        window_m: the length of the intervals of fracture density.
        bundle: a bundle, a training run's folder or a checkpoint, in place of the shipped weights.
        device: auto, cpu, cuda or cuda:N.
        amp: false computes in float32.
    """
    numbers = {
        "window_m": window_m,
        "diameter_mm": diameter_mm,
        "top_m": top_m,
        "step_m": step_m,
        "inclination_deg": inclination_deg,
        "hole_azimuth_deg": hole_azimuth_deg,
    }
    options: dict[str, Any] = {name: as_number(name, value) for name, value in numbers.items() if value is not None}
    options["survey"] = None if survey is None else as_path("survey", survey)
    options["reference"] = as_choice("reference", reference, REFERENCES)
    options["channel"] = _text(channel)
    _infer(LOG_BUNDLE, images, out, bundle, device, amp, options)


def _text(value: object) -> UserString | None:
    """Users' text goes to a config as an object, since MONAI would evaluate a string."""
    return None if value is None else UserString(value)


def _infer(
    shipped: Path, inputs: Sequence[str], out: str, bundle: str | None, device: str, amp: bool, options: dict[str, Any]
) -> None:
    """Runs a shipped bundle's inference."""
    options = options | {
        "dataset_dir": [as_path("input", place) for place in inputs],
        "output_dir": as_path("out", out),
        "checkpoint": shipped if bundle is None else as_path("bundle", bundle),
        "amp": as_flag("amp", amp),
    }
    from monai.bundle import ConfigWorkflow

    from custom_nets.inferers.hardware import pick_device

    config = str(shipped / "configs" / "inference.json")
    workflow = ConfigWorkflow(config, workflow_type="infer", preview=True, device=pick_device(device), **options)
    workflow.initialize()
    workflow.run()


def simulate_core(*, out: str, count: int = 1, seed: int = 0, size: int = 128, setting: str | None = None) -> None:
    """Writes a data set of simulated cores: images/core_SEED_N.nii.gz and labels/core_SEED_N.nii.gz.

    Args:
        out: the data set's folder.
        count: how many cores.
        seed: the same seed gives the same cores.
        size: in voxels, one number or x,y,z.
        setting: cube, air, sleeve or masked; without it, each core draws one.
    """
    from custom_nets.simulation import SETTINGS
    from custom_nets.simulation.dataset import write_simulated

    folder, cores = as_path("out", out), as_count("count", count)
    holder = None if setting is None else as_choice("setting", setting, SETTINGS)
    write_simulated(folder, cores, as_count("seed", seed, least=0), as_size("size", size), holder)
    print(f"Wrote {cores} simulated core{'s' * (cores > 1)} to {folder}", file=sys.stderr)


def simulate_log(
    *, out: str, count: int = 1, seed: int = 0, rows: int = 2000, columns: int | None = None, look: str | None = None
) -> None:
    """Writes a data set of simulated logs: images/, labels/, and truth/ with each hole's geometry and planes.

    Args:
        out: the data set's folder.
        count: how many logs.
        seed: the same seed gives the same logs.
        rows: the length of each.
        columns: around the hole; without it, each log draws a number.
        look: optical, acoustic or electrical; without it, each log draws one.
    """
    from custom_nets.simulation import LOOKS
    from custom_nets.simulation.dataset import write_simulated_logs

    folder, logs = as_path("out", out), as_count("count", count)
    shape = as_count("rows", rows), None if columns is None else as_count("columns", columns)
    tool = None if look is None else as_choice("look", look, LOOKS)
    write_simulated_logs(folder, logs, as_count("seed", seed, least=0), *shape, tool)
    print(f"Wrote {logs} simulated log{'s' * (logs > 1)} to {folder}", file=sys.stderr)


def evaluate(
    prediction: str,
    label: str,
    *,
    ignore_label: str | None = None,
    voxel_size: str | None = None,
    connectivity: int = DEFAULT_CONNECTIVITY,
    classes: str | None = None,
    shape: str | None = None,
    dtype: str | None = None,
) -> None:
    """Scores a mask against a label, as JSON on standard output.

    Args:
        prediction: a core's mask, or a log's picture.
        label: the true mask, on the same grid; for a log, also a Labelme file.
        ignore_label: the label's value for voxels that are not labelled.
        voxel_size: in mm, one number or x,y,z, in place of the files'.
        connectivity: 26 or 6.
        classes: the labels of a Labelme file that are fractures, with commas between.
        shape: of a raw file, as columns,rows,slices.
        dtype: of a raw file, such as uint8.
    """
    from custom_nets.io.labels import ignored_value, read_mask_pair
    from custom_nets.io.volumes import raw_layout
    from custom_nets.metrics import score_masks

    spacing_mm, neighbours = as_spacing(voxel_size), as_connectivity(connectivity)
    paths = as_path("prediction", prediction), as_path("label", label)
    predicted, true, own_spacing_mm = read_mask_pair(
        *paths,
        ignored_value(ignore_label),
        None if classes is None else str(classes).split(","),
        raw_layout(shape, dtype),
    )
    spacing_mm = spacing_mm[: true.ndim] if spacing_mm else own_spacing_mm
    print(json.dumps(score_masks(predicted, true, spacing_mm, neighbours), indent=2))


def _parse(arguments: list[str]) -> list[Callable[[], None]]:
    """The command to run, if any. Fire would run it before complaining of an unknown flag."""
    chosen: list[Callable[[], None]] = []

    def deferred(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def choose(*args: Any, **kwargs: Any) -> None:
            chosen.append(partial(command, *args, **kwargs))

        return choose

    simulators = {"core": deferred(simulate_core), "log": deferred(simulate_log)}
    commands = {
        "core": deferred(core),
        "log": deferred(log),
        "measure": deferred(measure),
        "simulate": simulators,
        "evaluate": deferred(evaluate),
    }
    if {"--help", "-h"} & set(arguments):
        arguments = [*takewhile(commands.__contains__, arguments), "--", "--help"]
    try:
        with redirect_stderr(io.StringIO()) as shown:
            fire.Fire(commands, [_as_text(argument) for argument in arguments], name="lithoseg")
    except fire.core.FireExit as stop:
        if stop.code:
            raise LithosegError(f"{stop.trace.elements[-1].ErrorAsStr()}; see lithoseg COMMAND --help.") from None
        print(shown.getvalue(), end="")
        return []
    return chosen


def _as_text(argument: str) -> str:
    """Quotes a value that Fire would turn into a number or a list, such as the folder ``2024.10``."""
    flag, equals, value = (
        argument.partition("=") if argument.startswith("-") and "=" in argument else ("", "", argument)
    )
    return argument if DefaultParseValue(value) == value else f"{flag}{equals}{value!r}"


def main(arguments: list[str] | None = None) -> None:
    """Runs the command line."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if arguments == ["--version"]:
        print(__version__)
        return
    try:
        for command in _parse(arguments):
            command()
    except LithosegError as error:
        raise SystemExit(str(error)) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None
