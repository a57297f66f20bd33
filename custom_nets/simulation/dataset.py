"""Simulated cores as a data set on disk."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tqdm import trange

from custom_nets.conventions import LithosegError
from custom_nets.io.nifti import new_header, read_volume, write_volume
from custom_nets.simulation.core import SimulatedCore, simulate_core


def write_core(folder: Path, name: str, core: SimulatedCore) -> None:
    """Writes ``images/NAME.nii.gz`` and ``labels/NAME.nii.gz``."""
    header = new_header(core.image.shape, core.spacing_mm)
    files: dict[Path, np.ndarray] = {
        folder / "labels" / f"{name}.nii.gz": core.label.view(np.uint8),
        folder / "images" / f"{name}.nii.gz": core.image,
    }
    for path, data in files.items():
        if path.exists() and not np.array_equal(read_volume(path).data, data):
            raise LithosegError(f"{path}: another volume is already there; choose another --out or --seed.")
    for path, data in files.items():
        write_volume(path, [data], header, data.dtype)


def write_simulated(folder: Path, count: int, seed: int, shape: Sequence[int], setting: str | None = None) -> None:
    """Writes `count` cores with voids. Core i is ``simulate_core((seed, i), shape, setting, solid=False)``."""
    for i in trange(count, unit="core", leave=False, disable=None):
        write_core(folder, f"core_{seed}_{i:03}", simulate_core((seed, i), shape, setting, solid=False))
