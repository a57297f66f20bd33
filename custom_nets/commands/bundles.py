"""The shipped bundles, and how a command runs one."""

from __future__ import annotations

import os
import re
from collections import UserString
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from custom_nets.options.values import as_choice, as_device, as_flag, as_path, as_spacing
from custom_nets.utils.conventions import SAMPLES, LithosegError

_PACKAGE = Path(__file__).parent.parent
# The wheel carries the bundles inside the package, and a checkout beside it.
BUNDLES = _PACKAGE / "bundles" if (_PACKAGE / "bundles").is_dir() else _PACKAGE.parent / "bundles"
KARST_BUNDLE = BUNDLES / "karst_ct_segmentation"
LOG_BUNDLE = BUNDLES / "logging_fracture_segmentation"
SHIPPED = {"core": KARST_BUNDLE, "log": LOG_BUNDLE}


def check_shipped() -> None:
    """Fails in the copy of this package that a packed bundle carries, which has no shipped bundles."""
    if not BUNDLES.is_dir():
        raise LithosegError(
            f"{_PACKAGE}: this is a packed bundle's code; use python -m monai.bundle run, or lithoseg from elsewhere."
        )


def as_text(value: object) -> UserString | None:
    """Users' text goes to a config as an object, since MONAI would evaluate a string."""
    return None if value is None else UserString(value)


def check_layout(shape: str | None, dtype: str | None) -> None:
    if shape is not None or dtype is not None:
        from custom_nets.io.volumes import raw_layout

        raw_layout(shape, dtype)


def scan_options(voxel_size: str | None, shape: str | None, dtype: str | None, sample: str) -> dict[str, Any]:
    """The options of a core's first pass, checked and ready for a config."""
    check_layout(shape, dtype)
    return {
        "voxel_size": as_spacing(voxel_size),
        "shape": as_text(shape),
        "dtype": as_text(dtype),
        "sample": as_choice("sample", sample, SAMPLES),
    }


def run_config(config: Path, workflow_type: str, device: str, options: dict[str, Any]) -> None:
    device = as_device(device)
    check_shipped()
    from monai.bundle import ConfigWorkflow

    from custom_nets.utils.hardware import pick_device

    workflow = ConfigWorkflow(str(config), workflow_type=workflow_type, device=pick_device(device), **options)
    workflow.initialize()
    workflow.run()


def infer(
    shipped: Path, inputs: Sequence[str], out: str, bundle: str | None, device: str, amp: bool, options: dict[str, Any]
) -> None:
    """Runs a shipped bundle's inference."""
    _check_places(inputs, bundle)
    options = options | {
        "dataset_dir": [as_path("input", place) for place in inputs],
        "output_dir": as_path("out", out),
        "checkpoint": shipped if bundle is None else as_path("bundle", bundle),
        "amp": as_flag("amp", amp),
        "preview": True,
    }
    run_config(shipped / "configs" / "inference.json", "infer", device, options)


def _check_places(inputs: Sequence[str], bundle: str | None) -> None:
    """Refuses a run with nothing to work on. Beside others, a missing input fails in its turn and spares them."""
    paths = [as_path("input", place) for place in inputs]
    for place in inputs:
        if re.fullmatch(r"[\d.,]+", str(place)) and not Path(place).exists():
            raise LithosegError(
                f"{place}: no such file; if it belongs to an option, join its numbers with commas alone."
            )
    if not any(map(os.path.exists, paths)):
        raise LithosegError(
            f"{paths[0]}: no such file; check the path." if paths else "No input is given; name a file or a folder."
        )
    if bundle is not None and not (path := as_path("bundle", bundle)).exists():
        raise LithosegError(f"{path}: no such checkpoint or bundle; check the path.")
