"""The simulated scans, masks and logs that the parts share."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.jobs import Input, call

STEP_M = 0.0025
_CORE = "core_0_000.nii.gz"
_BLOCK, _SLAB = 192, 16
_SECTION_ROWS, _SECTIONS = 2000, 20


def core_set(size: int, setting: str = "cube", count: int = 1) -> Input:
    """A data set. Its first core is noisy and 16-bit. A cube is the slowest case, since there is no air to skip."""
    return Input(f"{setting}_{size}_{count}", call(write_cores, size, setting, count))


def scan(size: int, setting: str = "cube") -> Input:
    return core_set(size, setting) / f"images/{_CORE}"


def label(size: int) -> Input:
    return core_set(size) / f"labels/{_CORE}"


def mirrored(shape: tuple[int, ...], suffix: str = ".nii.gz") -> Input:
    """A cube's scan, mirrored to any shape. Without a suffix it is a folder of TIFF slices."""
    name = "mirrored_" + "x".join(map(str, shape)) + suffix
    return Input(name, call(write_mirrored, scan(min(_BLOCK, max(32, *shape[:2]))), shape))


def well(rows: int, columns: int = 360, suffix: str = ".png") -> Input:
    """An optical log in colour, or in a table its brightness."""
    return Input(f"well_{rows}x{columns}{suffix}", call(write_well, rows, columns))


def log_set(rows: int, count: int) -> Input:
    return Input(f"logs_{rows}_{count}", call(write_logs, rows, count))


def write_cores(folder: str, size: int, setting: str, count: int) -> None:
    from custom_nets.simulation.dataset import write_cores

    write_cores(Path(folder), count, 0, (size,) * 3, setting)


def write_logs(folder: str, rows: int, count: int) -> None:
    from custom_nets.simulation.dataset import write_logs

    write_logs(Path(folder), count, 0, rows, 360, "optical")


def write_mirrored(path: str, block: str, shape: Sequence[int]) -> None:
    import tifffile

    from custom_nets.io.volumes import new_header, read_volume, write_volume

    pages = read_volume(Path(block)).data.T
    xs, ys, zs = (np.pad(np.arange(len(pages)), (0, n), "symmetric")[:n] for n in shape)
    slabs = (pages[zs[z : z + _SLAB]].take(ys, axis=1).take(xs, axis=2).T for z in range(0, len(zs), _SLAB))
    if Path(path).suffix:
        write_volume(Path(path), slabs, new_header(shape, (0.05,) * 3), pages.dtype)
        return
    Path(path).mkdir()
    for number, page in enumerate(page for slab in slabs for page in slab.T):
        tifffile.imwrite(Path(path) / f"slice_{number:05}.tif", page)


def write_well(path: str, rows: int, columns: int) -> None:
    from custom_nets.io.logs import write_picture
    from custom_nets.simulation import simulate_log

    count = min(_SECTIONS, -(-rows // _SECTION_ROWS))
    sections = (simulate_log((1, i), _SECTION_ROWS, columns, "optical").image for i in range(count))
    pixels = np.resize(np.concatenate([np.broadcast_to(s, (*s.shape[:2], 3)) for s in sections]), (rows, columns, 3))
    if path.endswith(".png"):
        write_picture(Path(path), pixels)
        return
    table = np.column_stack([1000 + STEP_M * np.arange(rows), pixels.mean(axis=2)])
    header = ",".join(["Depth (m)", *(f"AMP{i}" for i in range(columns))])
    np.savetxt(path, table, ["%.4f", *["%.1f"] * columns], ",", header=header, comments="")
