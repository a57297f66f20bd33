"""Files of voxels alone, whose shape and type the user or the scanner's side-file gives."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets.io.volumes.geometry import unplaced_header
from custom_nets.io.volumes.side_files import described, side_size
from custom_nets.io.volumes.stream import Stream
from custom_nets.io.volumes.volume import Volume, checked_shape
from custom_nets.io.volumes.voxels import Stored, stored_voxels
from custom_nets.options.cores import RawOptions
from custom_nets.utils.conventions import LithosegError

_CHECKED_VOXELS = 2**20
SUFFIXES = (".raw", ".vol")


@dataclass(frozen=True)
class RawLayout:
    """The sides of a raw file, with the fastest first, and the type and byte order of its voxels."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]


def raw_layout(options: RawOptions) -> RawLayout | None:
    return RawLayout(options.shape, np.dtype(options.dtype)) if options.shape else None


def open_raw(path: Path, layout: RawLayout | None) -> Volume:
    if not (layout := layout or _scanner_s_layout(path)):
        raise LithosegError(
            f"{path}: a raw file does not state its layout; name its .mhd or .nhdr, or add --shape X,Y,Z and --dtype."
        )
    shape = checked_shape(path, layout.shape)
    if (size := path.stat().st_size) != (needed := math.prod(shape) * layout.dtype.itemsize):
        raise LithosegError(
            f"{path}: it has {size:,} bytes, but {layout.shape} voxels of {layout.dtype.name} take {needed:,}; "
            "check --shape and --dtype, and that the file is whole."
        )
    data = stored_voxels(path, [Stored(path)], shape, layout.dtype)
    _check_layout(path, data)
    spacing_mm, note = side_size(path, shape)
    header = unplaced_header(layout.shape, spacing_mm or (1, 1, 1), in_mm=bool(spacing_mm))
    return Volume(path, data, header, spacing_mm, note)


def _scanner_s_layout(path: Path) -> RawLayout | None:
    """Nikon and GE write three types, which the file's length tells apart."""
    size, sides = path.stat().st_size, [sides for _, _, sides in described(path)]
    layouts = (RawLayout(shape, np.dtype(name)) for shape in sides for name in ("u1", "<u2", "<f4"))
    return next((one for one in layouts if math.prod(one.shape) * one.dtype.itemsize == size), None)


def _check_layout(path: Path, data: Stream) -> None:
    """Fails if neighbours are clearly more alike with the shape reversed, or in the other byte order."""
    z, first = divmod(max(0, (math.prod(data.shape) - _CHECKED_VOXELS) // 2), area := data.shape[0] * data.shape[1])
    run = data[:, :, z : z + (first + _CHECKED_VOXELS) // area + 1].ravel("F")[first : first + _CHECKED_VOXELS]
    if len(run) < _CHECKED_VOXELS // 32:
        return

    def unlike(values: NDArray[Any], lags: Sequence[int]) -> float:
        bright = values > np.sort(values)[len(values) // 2]
        return float(np.mean([np.mean(bright[lag:] != bright[:-lag]) for lag in lags]))

    def is_row(length: int) -> bool:
        return 8 <= length < len(run) // 4 and unlike(run, [length]) < 0.93 * unlike(run, [length - 4, length + 4])

    if unlike(run, [1]) > 0.9 * unlike(run, [37, 101]) and 0 < unlike(run.byteswap(), [1]) < 0.8 * unlike(run, [1]):
        raise LithosegError(f"{path}: it reads as noise; give --dtype the other byte order, as uint16be is to uint16.")
    sides = [side for side in data.shape if side > 1]
    if is_row(sides[-1]) and not is_row(sides[0]) and abs(sides[0] - sides[-1]) > 1:
        likely = ",".join(map(str, sides[::-1]))
        raise LithosegError(f"{path}: its rows are {sides[-1]} long; columns come first, as in --shape {likely}.")
