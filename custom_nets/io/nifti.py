"""NIfTI volumes. Arrays have the file's axes, (x, y, z), and are never resampled or reoriented."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import nibabel as nib
import numpy as np
from isal import igzip, isal_zlib
from numpy.typing import DTypeLike, NDArray

from custom_nets.conventions import LithosegError
from custom_nets.io.atomic import atomic_write

SUFFIXES = (".nii.gz", ".nii")
MAX_VOXELS = 2**35
_MM_PER_UNIT_CODE = {1: 1000.0, 2: 1.0, 3: 0.001}
_WRITER = b"written by lithoseg"
_CHUNK_BYTES = 2**22
_DAMAGE: tuple[Any, ...] = (
    OSError,
    EOFError,
    ValueError,
    zlib.error,
    isal_zlib.error,
    nib.filebasedimages.ImageFileError,
    nib.spatialimages.HeaderDataError,
)


@dataclass(frozen=True)
class Volume:
    """A NIfTI file in memory. `data` is (x, y, z), in the file's own dtype wherever that keeps the values' order."""

    path: Path
    data: NDArray[Any]
    header: nib.Nifti1Header

    @property
    def mm_per_unit(self) -> float | None:
        """The file's unit of length, if it names one."""
        return _MM_PER_UNIT_CODE.get(int(self.header["xyzt_units"]) % 8)

    @property
    def spacing_mm(self) -> tuple[float, ...] | None:
        """The voxel size along x, y and z by the affine, or None if the file gives none or no unit."""
        steps = np.linalg.norm(self.header.get_best_affine()[:3, :3], axis=0) * (self.mm_per_unit or np.nan)
        return tuple(steps.tolist()) if np.isfinite(steps).all() and steps.all() else None


def volume_name(path: Path) -> str | None:
    """The file's name without its NIfTI suffix, or None if it has none."""
    return next((path.name[: -len(suffix)] for suffix in SUFFIXES if path.name.lower().endswith(suffix)), None)


def read_volume(path: Path, true_values: bool = False) -> Volume:
    """Reads and checks a whole file.

    Args:
        true_values: apply the header's slope and intercept. Scans do without, since they are rescaled anyway.
    """
    if path.is_dir():
        raise LithosegError(f"{path}: it is a folder, and holds no .nii or .nii.gz file to use; check the path.")
    if not path.is_file():
        raise LithosegError(f"{path}: no such file; check the path.")
    if volume_name(path) is None:
        raise LithosegError(
            f"{path}: not a NIfTI file; convert it to .nii or .nii.gz, or for a borehole image use lithoseg log."
        )
    try:
        image: Any = nib.load(path)
        stored = image.dataobj
        shape = _checked_shape(path, stored.shape, stored.dtype)
        data = _read_voxels(path, stored.offset, math.prod(shape), stored.dtype).reshape(shape, order="F")
    except LithosegError:
        raise
    except MemoryError as error:
        raise LithosegError(f"{path}: too large for this machine's memory; crop it or split it along z.") from error
    except _DAMAGE as error:
        raise LithosegError(f"{path}: truncated or unreadable ({error}); copy or export it again.") from error
    if stored.slope < 0 or (true_values and (stored.slope, stored.inter) != (1, 0)):
        data = data * np.float32(stored.slope) + np.float32(stored.inter)
    return Volume(path, data, image.header)


def _checked_shape(path: Path, shape: tuple[int, ...], dtype: np.dtype[Any]) -> tuple[int, ...]:
    if len(shape) < 2 or min(shape) < 1 or math.prod(shape[3:]) != 1:
        raise LithosegError(f"{path}: its shape is {shape}; export one volume with two or three axes.")
    if dtype.kind not in "iuf":
        raise LithosegError(f"{path}: its voxels are {dtype}; export it as grey levels.")
    if math.prod(shape) > MAX_VOXELS:
        raise LithosegError(f"{path}: its shape {shape} is past the limit of {MAX_VOXELS:,} voxels; split it along z.")
    return (*shape, 1)[:3]


def _read_voxels(path: Path, offset: int, count: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    data = np.empty(count, dtype)
    remaining = data.view(np.uint8).data
    with igzip.open(path) if _compressed(path) else path.open("rb") as file:
        file.read(offset)
        while remaining:
            if not (read := file.readinto(remaining[:_CHUNK_BYTES])):
                raise EOFError(f"{len(remaining):,} of {data.nbytes:,} bytes are missing")
            remaining = remaining[read:]
        file.read(1)  # Reaching the end has gzip verify its checksum.
    return data if dtype.isnative else data.byteswap(inplace=True).view(dtype.newbyteorder())


def check_same_grid(first: Volume, second: Volume) -> None:
    """Fails unless both have one shape, and their voxels lie in the same places to a tenth of a voxel."""
    if first.data.shape != second.data.shape:
        problem = f"its shape is {second.data.shape}, but that of {first.path} is {first.data.shape}"
    else:
        one, other = first.header.get_best_affine(), second.header.get_best_affine()
        if first.mm_per_unit and second.mm_per_unit:
            other = other * (second.mm_per_unit / first.mm_per_unit)
        shift = np.abs(one - other)[:3] @ (*(n - 1 for n in first.data.shape), 1)
        if shift.max() <= 0.1 * np.linalg.norm(one[:3, :3], axis=0).min():
            return
        problem = f"its spacing, origin or orientation differs from that of {first.path}"
    raise LithosegError(f"{second.path}: {problem}; save both on the same grid.")


def new_header(shape: tuple[int, ...], spacing_mm: tuple[float, ...]) -> nib.Nifti1Header:
    """The header of a volume whose axes are the scanner's."""
    header = nib.Nifti1Header()
    header.set_data_shape(shape)
    header.set_qform(np.diag([*spacing_mm, 1]), code="scanner")
    header.set_sform(np.diag([*spacing_mm, 1]), code="scanner")
    header.set_xyzt_units("mm")
    return header


def write_volume(
    path: Path, slabs: Iterable[NDArray[Any]], like: nib.Nifti1Header, dtype: DTypeLike = np.uint8
) -> None:
    """Writes consecutive (x, y, some z) `slabs` as they come, with the grid, affine and units of `like`."""
    header = like.copy()
    header.extensions.clear()
    header.set_data_dtype(dtype)
    header.set_slope_inter(1, 0)
    header.set_intent("none")
    header["descrip"] = _WRITER
    header.set_data_offset(header.single_vox_offset)
    header["cal_min"] = header["cal_max"] = 0
    with (
        atomic_write(path) as raw,
        igzip.IGzipFile("", "wb", 1, raw, mtime=0) if _compressed(path) else nullcontext(raw) as file,
    ):
        header.write_to(file)
        for slab in slabs:
            file.write(np.asarray(slab, header.get_data_dtype()).tobytes("F"))


def is_our_own(path: Path) -> bool:
    """Whether `write_volume` wrote the file."""
    try:
        return cast(Any, nib.load(path)).header["descrip"] == _WRITER
    except _DAMAGE:
        return False


def _compressed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"
