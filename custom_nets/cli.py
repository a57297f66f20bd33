"""The ``lithoseg`` command: a thin layer over the bundle. Heavy imports wait until a command runs."""

from __future__ import annotations

import io
import json
import sys
from collections.abc import Callable
from contextlib import redirect_stderr
from functools import partial, wraps
from itertools import takewhile
from pathlib import Path
from typing import Any

import fire
from fire.parser import DefaultParseValue

from custom_nets import __version__
from custom_nets.conventions import LithosegError
from custom_nets.options import as_choice, as_count, as_flag, as_path, as_size, as_spacing

_PACKAGE = Path(__file__).parent
# The wheel carries the bundles inside the package, and a checkout beside it.
BUNDLES = _PACKAGE / "bundles" if (_PACKAGE / "bundles").is_dir() else _PACKAGE.parent / "bundles"
KARST_BUNDLE = BUNDLES / "karst_ct_segmentation"


def core(
    *scans: str,
    out: str,
    voxel_size: str | None = None,
    bundle: str | None = None,
    device: str = "auto",
    sample: str = "auto",
    amp: bool = True,
) -> None:
    """Segments the voids in core scans, and writes NAME_seg.nii.gz and NAME_preview.png for each.

    Args:
        scans: NIfTI files, or folders of them.
        out: the folder for the results.
        voxel_size: in mm, one number or x,y,z, in place of the file's.
        bundle: a bundle, a training run's folder or a checkpoint, in place of the shipped weights.
        device: auto, cpu, cuda or cuda:N.
        sample: auto finds the core in the scan; box takes the whole scan as rock.
        amp: false computes in float32.
    """
    options = {
        "dataset_dir": [as_path("scans", scan) for scan in scans],
        "output_dir": as_path("out", out),
        "checkpoint": KARST_BUNDLE if bundle is None else as_path("bundle", bundle),
        "voxel_size": as_spacing(voxel_size),
        "sample": as_choice("sample", sample, ("auto", "box")),
        "amp": as_flag("amp", amp),
    }
    from monai.bundle import ConfigWorkflow

    from custom_nets.inferers.hardware import pick_device

    config = str(KARST_BUNDLE / "configs" / "inference.json")
    workflow = ConfigWorkflow(config, workflow_type="infer", preview=True, device=pick_device(device), **options)  # type: ignore[arg-type]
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


def evaluate(
    prediction: str,
    label: str,
    *,
    ignore_label: str | None = None,
    voxel_size: str | None = None,
    connectivity: int = 26,
) -> None:
    """Scores a mask against a label, as JSON on standard output.

    Args:
        prediction: a NIfTI mask.
        label: the true mask, on the same grid.
        ignore_label: the label's value for voxels that are not labelled.
        voxel_size: in mm, one number or x,y,z, in place of the files'.
        connectivity: 26 or 6.
    """
    from custom_nets.io.labels import ignored_value, read_mask
    from custom_nets.io.nifti import check_same_grid
    from custom_nets.metrics import score_masks

    spacing_mm, neighbours = as_spacing(voxel_size), as_count("connectivity", connectivity)
    predicted = read_mask(as_path("prediction", prediction))
    true = read_mask(as_path("label", label), ignored_value(ignore_label))
    check_same_grid(true, predicted)
    scores = score_masks(predicted.data, true.data, spacing_mm or true.spacing_mm or predicted.spacing_mm, neighbours)
    print(json.dumps(scores, indent=2))


def _parse(arguments: list[str]) -> list[Callable[[], None]]:
    """The command to run, if any. Fire would run it before complaining of an unknown flag."""
    chosen: list[Callable[[], None]] = []

    def deferred(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def choose(*args: Any, **kwargs: Any) -> None:
            chosen.append(partial(command, *args, **kwargs))

        return choose

    commands = {"core": deferred(core), "simulate": {"core": deferred(simulate_core)}, "evaluate": deferred(evaluate)}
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
