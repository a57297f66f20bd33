"""Opens what a job is given: a path, or in Python an array. An array is never changed."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from custom_nets.io.datasets import find_logs
from custom_nets.io.labels import open_core_label
from custom_nets.io.logs import ImageLog, pictures, read_log
from custom_nets.io.logs.image_log import new_log
from custom_nets.io.volumes import Volume, open_volume, raw_layout, with_voxel_size
from custom_nets.io.volumes.geometry import unplaced_header
from custom_nets.options.cores import RawOptions, ScanOptions
from custom_nets.options.values import as_path
from custom_nets.utils.conventions import LithosegError

PathOrArray = str | os.PathLike[str] | ArrayLike

_ARRAY = Path("array")
"""In place of a file's name, in messages and summaries."""


def open_scan(scan: PathOrArray, options: ScanOptions) -> Volume:
    """A CT scan. A file's voxels are read as they are asked for."""
    if isinstance(scan, str | os.PathLike):
        volume = open_volume(as_path("scan", scan), raw=raw_layout(options))
    else:
        volume = _volume("scan", scan, "iuf", _ARRAY)
    check_measured(volume)
    return with_voxel_size(volume, options.voxel_size)


def open_mask(name: str, mask: PathOrArray, options: RawOptions) -> Volume:
    """A core's mask, or the scan or mask of its sample, as `name` says."""
    if isinstance(mask, str | os.PathLike):
        return open_core_label(as_path(name, mask), raw_layout(options))
    return _volume(name, mask, "biuf", _ARRAY if name == "mask" else Path(name))


def pictures_to_join(image: object) -> list[Path]:
    """The pictures of a folder or a list, or a single one. Any other log is not joined, and gives none."""
    places = image if isinstance(image, list | tuple) else [image]
    if not all(isinstance(place, str | os.PathLike) for place in places):
        return []
    found = find_logs(as_path("image", place) for place in places).values()
    return [path for path in found if path.suffix.lower() in pictures.SUFFIXES]


def open_log(image: PathOrArray, channel: str | None, depth_unit: str | None) -> ImageLog:
    if isinstance(image, str | os.PathLike):
        return read_log(as_path("image", image), channel, depth_unit)
    values = _array("image", image, "(rows, columns) or (rows, columns, colours)", "iuf")
    if values.shape[2] not in (1, 3, 4):
        raise LithosegError(f"image: its shape is {values.shape}; give (rows, columns), with 1, 3 or 4 colours last.")
    return new_log(_ARRAY, values[..., :3], alpha=values[..., 3] if values.shape[2] == 4 else None)


def check_measured(volume: Volume) -> None:
    """Fails if a scan has no finite value. It reads as far as the first."""
    slices = (volume.data[:, :, z : z + 1] for z in range(volume.data.shape[2]))
    if volume.data.dtype.kind == "f" and not any(np.isfinite(values).any() for values in slices):
        raise LithosegError(f"{volume.path}: no voxel has a finite value; export it again.")


def _volume(name: str, value: object, kinds: str, called: Path) -> Volume:
    """In the order of memory that files are read in."""
    values = np.asfortranarray(_array(name, value, "(x, y, z)", kinds))
    return Volume(called, values, unplaced_header(values.shape))


def _array(name: str, value: Any, axes: str, kinds: str) -> NDArray[Any]:
    """A read-only view with three axes, in a type that a file could have. What a masked array hides becomes NaN."""
    try:
        values = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise LithosegError(f"{name}: NumPy cannot read this {type(value).__name__}; give an array {axes}.") from error
    if values.ndim not in (2, 3) or not values.size:
        found = f"its shape is {values.shape}" if values.ndim else f"it is of type {type(value).__name__}"
        raise LithosegError(f"{name}: {found}; give a path, or an array {axes}.")
    if values.dtype.kind not in kinds:
        raise LithosegError(f"{name}: its values are {values.dtype}; give whole or floating-point numbers.")
    if np.ma.is_masked(value):
        values = np.where(value.mask, np.float32(np.nan), values)
    dtype = np.float32 if values.dtype == np.float16 else values.dtype.newbyteorder("=")
    view = np.atleast_3d(values.astype(dtype, copy=False)).view()
    view.flags.writeable = False
    return view
