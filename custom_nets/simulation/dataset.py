"""Simulated cores and logs as a data set on disk."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import trange

from custom_nets.io.logs import write_picture
from custom_nets.io.outputs import Outputs
from custom_nets.io.record import Source, digest_of
from custom_nets.io.tables import write_json
from custom_nets.io.volumes import new_header, write_volume
from custom_nets.simulation.borehole import simulate_log
from custom_nets.simulation.core import simulate_core


def write_cores(
    folder: Path,
    count: int,
    seed: int,
    shape: Sequence[int],
    setting: str | None = None,
    overwrite: bool = False,
    mixture: str = "any",
) -> None:
    """Writes ``images/core_SEED_N.nii.gz`` with its label. Core N is ``simulate_core((seed, N), ..., solid=False)``."""
    for i in trange(count, unit="core", leave=False, disable=None):
        core, name = simulate_core((seed, i), shape, setting, solid=False, mixture=mixture), f"core_{seed}_{i:03}"
        files: dict[str, np.ndarray] = {"labels": core.label.view(np.uint8), "images": core.image}
        with _outputs(folder, name, [shape, setting, mixture], overwrite) as outputs:
            for part, data in files.items():
                with outputs.writing(f"{part}/{name}.nii.gz") as path:
                    write_volume(path, [data], new_header(data.shape, core.spacing_mm), data.dtype)
            outputs.commit()


def write_logs(
    folder: Path, count: int, seed: int, rows: int, columns: int | None, look: str | None, overwrite: bool = False
) -> None:
    """Writes ``images/log_SEED_N.png`` (``.tif`` for numbers), its label, and in ``truth/`` its geometry and planes.

    Log N is ``simulate_log((seed, N), rows, columns, look, fractured=True)``.
    """
    for i in trange(count, unit="log", leave=False, disable=None):
        log, name = simulate_log((seed, i), rows, columns, look, fractured=True), f"log_{seed}_{i:03}"
        numbers = log.image.dtype.kind == "f"
        planes = [asdict(plane) for plane in sorted(log.planes, key=lambda plane: plane.row)]
        with _outputs(folder, name, [rows, columns, look], overwrite) as outputs:
            with outputs.writing(f"labels/{name}.png") as path:
                write_picture(path, log.label)
            with outputs.writing(f"images/{name}.{'tif' if numbers else 'png'}") as path:
                Image.fromarray(log.image[..., 0]).save(path) if numbers else write_picture(path, log.image)
            with outputs.writing(f"truth/{name}.json") as path:
                write_json(
                    path, {"look": log.look, "diameter_mm": log.diameter_mm, "step_m": log.step_m, "planes": planes}
                )
            outputs.commit()


def _outputs(folder: Path, name: str, arguments: object, overwrite: bool) -> Outputs:
    source = Source("a simulation with other options", digest_of(arguments), digest_of(arguments))
    return Outputs(folder, f"{name}.simulated", source, overwrite=overwrite)
