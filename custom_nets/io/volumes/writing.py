"""Writes volumes slab by slab, as NIfTI, an ImageJ stack or OME-Zarr."""

from __future__ import annotations

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import nibabel as nib
import numpy as np
from isal import igzip
from numpy.typing import DTypeLike, NDArray

from custom_nets.io.volumes.geometry import Spacing
from custom_nets.io.volumes.tiff import is_tiff
from custom_nets.io.volumes.voxel_size import header_size
from custom_nets.io.volumes.zarr_reading import has_zarr_suffix
from custom_nets.io.volumes.zarr_writing import write_zarr

_TIFF_BYTES = 2**32
_PAGE_HEADER_BYTES = 512


def write_volume(
    path: Path,
    slabs: Iterable[NDArray[Any]],
    like: nib.Nifti1Header,
    dtype: DTypeLike = np.uint8,
    *,
    spacing_mm: Spacing | None = None,
) -> None:
    """Writes consecutive (x, y, some z) `slabs` as they come, on the grid of `like`.

    NIfTI gets the affine and units of `like`. So does a ``.zarr``, which is a folder.
    A ``.tif`` is an ImageJ stack, in which uint8 is a mask of 0 and 255.

    Args:
        spacing_mm: a TIFF's voxel size, in place of that of `like`.
    """
    if has_zarr_suffix(path):
        write_zarr(path, slabs, like, np.dtype(dtype))
        return
    with path.open("wb") as file:
        if is_tiff(path):
            _write_imagej(file, slabs, like.get_data_shape(), np.dtype(dtype), spacing_mm or header_size(like)[0])
        elif path.suffix.lower() == ".gz":
            with igzip.IGzipFile("", "wb", 1, file, mtime=0) as stream:
                _write_nifti(stream, slabs, like, dtype)
        else:
            _write_nifti(file, slabs, like, dtype)


def _write_nifti(file: Any, slabs: Iterable[NDArray[Any]], like: nib.Nifti1Header, dtype: DTypeLike) -> None:
    header = like.copy()
    header.extensions.clear()
    header.set_data_dtype(dtype)
    header.set_slope_inter(1, 0)
    header.set_intent("none")
    header["descrip"] = ""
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
        resolution=(1 / spacing_mm[0], 1 / spacing_mm[1]) if spacing_mm else None,
        metadata={"axes": "ZYX"} | ({"spacing": float(spacing_mm[2]), "unit": "mm"} if spacing_mm else {}),
        # Past 4 GB, ImageJ's own stacks describe the first page alone and the others follow it.
        truncate=count * (math.prod((rows, columns, dtype.itemsize)) + _PAGE_HEADER_BYTES) >= _TIFF_BYTES,
    )
    next(stream, None)
