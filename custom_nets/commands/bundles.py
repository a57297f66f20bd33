"""The shipped bundles, and how a command runs one."""

from __future__ import annotations

import re
from collections import UserString
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from custom_nets.conventions import LithosegError
from custom_nets.options import as_device, as_flag, as_path

_PACKAGE = Path(__file__).parent.parent
# The wheel carries the bundles inside the package, and a checkout beside it.
BUNDLES = _PACKAGE / "bundles" if (_PACKAGE / "bundles").is_dir() else _PACKAGE.parent / "bundles"
KARST_BUNDLE = BUNDLES / "karst_ct_segmentation"
LOG_BUNDLE = BUNDLES / "logging_fracture_segmentation"


def check_shipped() -> None:
    """Fails in the copy of this package that a packed bundle carries, which has no shipped bundles."""
    if not BUNDLES.is_dir():
        raise LithosegError(
            f"{_PACKAGE}: this is a packed bundle's code; use python -m monai.bundle run, or lithoseg from elsewhere."
        )


def as_text(value: object) -> UserString | None:
    """Users' text goes to a config as an object, since MONAI would evaluate a string."""
    return None if value is None else UserString(value)


def run_config(config: Path, workflow_type: str, device: str, options: dict[str, Any]) -> None:
    device = as_device(device)
    check_shipped()
    from monai.bundle import ConfigWorkflow

    from custom_nets.inferers.hardware import pick_device

    workflow = ConfigWorkflow(str(config), workflow_type=workflow_type, device=pick_device(device), **options)
    workflow.initialize()
    workflow.run()


def infer(
    shipped: Path, inputs: Sequence[str], out: str, bundle: str | None, device: str, amp: bool, options: dict[str, Any]
) -> None:
    """Runs a shipped bundle's inference."""
    for place in inputs:
        if re.fullmatch(r"[\d.,]+", str(place)) and not Path(place).exists():
            raise LithosegError(
                f"{place}: no such file; if it belongs to an option, join its numbers with commas alone."
            )
    options = options | {
        "dataset_dir": [as_path("input", place) for place in inputs],
        "output_dir": as_path("out", out),
        "checkpoint": shipped if bundle is None else as_path("bundle", bundle),
        "amp": as_flag("amp", amp),
        "preview": True,
    }
    run_config(shipped / "configs" / "inference.json", "infer", device, options)
