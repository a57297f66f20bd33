"""Simulated cores as a data set on disk."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from tqdm import trange

from custom_nets.io.nifti import new_header, write_volume
from custom_nets.simulation.core import SimulatedCore, simulate_core


def write_core(folder: Path, name: str, core: SimulatedCore) -> None:
    """Writes ``images/NAME.nii.gz`` and ``labels/NAME.nii.gz``."""
    header = new_header(core.image.shape, core.spacing_mm)
    write_volume(folder / "labels" / f"{name}.nii.gz", [core.label], header)
    write_volume(folder / "images" / f"{name}.nii.gz", [core.image], header, core.image.dtype)


def write_simulated(folder: Path, count: int, seed: int, shape: Sequence[int], setting: str | None = None) -> None:
    """Writes `count` cores with voids. Core i is ``simulate_core((seed, i), shape, setting, solid=False)``."""
    for i in trange(count, unit="core", leave=False, disable=None):
        write_core(folder, f"core_{seed}_{i:03}", simulate_core((seed, i), shape, setting, solid=False))
