"""Writes volumes slab by slab, as NIfTI, an ImageJ stack or OME-Zarr."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Any, BinaryIO, cast

import nibabel as nib
import numpy as np
from isal import igzip
from numpy.typing import DTypeLike, NDArray

from custom_nets.io.atomic import atomic_write
from custom_nets.io.replacing import begins_with, check_replaceable
from custom_nets.io.volumes.geometry import Spacing, header_spacing_mm
from custom_nets.io.volumes.nifti import is_gzipped
from custom_nets.io.volumes.tiff import is_tiff, open_tiff
from custom_nets.io.volumes.volume import reading
from custom_nets.io.volumes.zarr_reading import OWN_KEY, attributes, has_zarr_suffix
from custom_nets.io.volumes.zarr_writing import write_zarr
from custom_nets.utils.conventions import LithosegError

_WRITER = "written by lithoseg"
_MARK = re.compile(_WRITER + "(?: ([0-9a-fA-F]{1,32}))?")
# A viewer that saves a corrected mask keeps its NIfTI header, and with it the stamp, but not gzip's date.
_GZIP_DATE = 1
_has_our_date = begins_with(b"\x1f\x8b\x08\x00" + _GZIP_DATE.to_bytes(4, "little"))
_TIFF_BYTES = 2**32
_PAGE_HEADER_BYTES = 512


def write_volume(
    path: Path,
    slabs: Iterable[NDArray[Any]],
    like: nib.Nifti1Header,
    dtype: DTypeLike = np.uint8,
    *,
    spacing_mm: Spacing | None = None,
    stamp: str = "",
) -> None:
    """Writes consecutive (x, y, some z) `slabs` as they come, on the grid of `like`.

    NIfTI gets the affine and units of `like`. So does a ``.zarr``, a folder that replaces only one that we wrote.
    A ``.tif`` is an ImageJ stack, in which uint8 is a mask of 0 and 255.

    Args:
        spacing_mm: a TIFF's voxel size, in place of that of `like`.
        stamp: up to 32 hexadecimal digits, kept in the file for `read_stamp`.
    """
    if not _MARK.fullmatch(mark := f"{_WRITER} {stamp}".strip()):
        raise ValueError(f"A stamp is up to 32 hexadecimal digits, not {stamp!r}.")
    if has_zarr_suffix(path):
        check_replaceable(path, (), is_our_own)
        write_zarr(path, slabs, like, np.dtype(dtype), mark)
        return
    spacing_mm = spacing_mm or header_spacing_mm(like)
    with atomic_write(path) as file:
        if is_tiff(path):
            _write_imagej(file, slabs, like.get_data_shape(), np.dtype(dtype), spacing_mm, mark)
        else:
            with igzip.IGzipFile("", "wb", 1, file, _GZIP_DATE) if is_gzipped(path) else nullcontext(file) as stream:
                _write_nifti(stream, slabs, like, dtype, mark)


def _write_nifti(file: Any, slabs: Iterable[NDArray[Any]], like: nib.Nifti1Header, dtype: DTypeLike, mark: str) -> None:
    header = like.copy()
    header.extensions.clear()
    header.set_data_dtype(dtype)
    header.set_slope_inter(1, 0)
    header.set_intent("none")
    header["descrip"] = mark
    header.set_data_offset(header.single_vox_offset)
    header["cal_min"] = header["cal_max"] = 0
    header.write_to(file)
    for slab in slabs:
        file.write(np.asarray(slab, header.get_data_dtype()).tobytes("F"))


def _write_imagej(
    file: BinaryIO,
    slabs: Iterable[NDArray[Any]],
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    spacing_mm: Spacing | None,
    mark: str,
) -> None:
    import tifffile

    columns, rows, count = (*shape, 1)[:3]
    pages = (page for slab in slabs for page in np.atleast_3d(slab).T)
    # tifffile leaves the rest of an iterator unread, and a source of slabs may have work to do at its end.
    stream = ((page != 0) * np.uint8(255) if dtype == np.uint8 else np.asarray(page, dtype) for page in pages)
    tifffile.imwrite(
        file,
        stream,
        shape=(count, rows, columns),
        dtype=dtype,
        imagej=True,
        software=mark,
        resolution=(1 / spacing_mm[0], 1 / spacing_mm[1]) if spacing_mm else None,
        metadata={"axes": "ZYX"} | ({"spacing": float(spacing_mm[2]), "unit": "mm"} if spacing_mm else {}),
        # Past 4 GB, ImageJ's own stacks describe the first page alone and the others follow it.
        truncate=count * (math.prod((rows, columns, dtype.itemsize)) + _PAGE_HEADER_BYTES) >= _TIFF_BYTES,
    )
    next(stream, None)


def read_stamp(path: Path) -> str | None:
    """The stamp that `write_volume` was given, which may be empty. None unless the file is as it wrote it."""
    try:
        with reading(path):
            if has_zarr_suffix(path):
                mark = str(attributes(path)[OWN_KEY]["mark"])
            elif is_tiff(path):
                with open_tiff(path) as tiff:
                    mark = tiff.pages.first.software
            else:
                mark = cast(Any, nib.load(path)).header["descrip"].item().decode()
    except LithosegError:
        return None
    if not (found := _MARK.fullmatch(mark)) or (found[1] and is_gzipped(path) and not _has_our_date(path)):
        return None
    return found[1] or ""


def is_our_own(path: Path) -> bool:
    """Whether `write_volume` wrote the file."""
    return read_stamp(path) is not None
