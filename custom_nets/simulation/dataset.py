"""Simulated cores and logs as a data set on disk."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import trange

from custom_nets.io.atomic import atomic_write, write_json
from custom_nets.io.logs import read_log, write_picture
from custom_nets.io.volumes import new_header, read_volume, write_volume
from custom_nets.simulation.borehole import SimulatedLog, simulate_log
from custom_nets.simulation.core import SimulatedCore, simulate_core
from custom_nets.utils.conventions import LithosegError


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


def write_log(folder: Path, name: str, log: SimulatedLog) -> None:
    """Writes ``images/NAME.png`` (``.tif`` for numbers), ``labels/NAME.png`` and ``truth/NAME.json``."""
    numbers = log.image.dtype.kind == "f"
    image, label = folder / "images" / f"{name}.{'tif' if numbers else 'png'}", folder / "labels" / f"{name}.png"
    for path, data in ((image, log.image), (label, log.label[..., None] * np.uint8(255))):
        if path.exists() and not np.array_equal(read_log(path).pixels[..., 0], data[..., 0], equal_nan=True):
            raise LithosegError(f"{path}: another image is already there; choose another --out or --seed.")
    write_picture(label, log.label)
    if numbers:
        with atomic_write(image) as file:
            Image.fromarray(log.image[..., 0]).save(file, "TIFF")
    else:
        write_picture(image, log.image if log.image.shape[2] == 3 else log.image[..., 0])
    geometry = {"look": log.look, "diameter_mm": log.diameter_mm, "step_m": log.step_m}
    planes = [asdict(plane) for plane in sorted(log.planes, key=lambda plane: plane.row)]
    write_json(folder / "truth" / f"{name}.json", geometry | {"planes": planes})


def write_simulated_logs(folder: Path, count: int, seed: int, rows: int, columns: int | None, look: str | None) -> None:
    """Writes `count` logs with fractures. Log i is ``simulate_log((seed, i), rows, columns, look, fractured=True)``."""
    for i in trange(count, unit="log", leave=False, disable=None):
        write_log(folder, f"log_{seed}_{i:03}", simulate_log((seed, i), rows, columns, look, fractured=True))
