"""Which reader a path goes to."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from custom_nets.io.volumes import metaimage, nifti, slices, text_headers
from custom_nets.io.volumes.dicom import open_dicom
from custom_nets.io.volumes.dicom_files import is_dicom
from custom_nets.io.volumes.folders import contents
from custom_nets.io.volumes.names import FORMATS, has_suffix
from custom_nets.io.volumes.raw import RawLayout, open_raw
from custom_nets.io.volumes.volume import Volume, reading
from custom_nets.io.volumes.zarr_reading import is_zarr, open_zarr
from custom_nets.utils.conventions import LithosegError


def read_volume(path: Path, true_values: bool = False, raw: RawLayout | None = None) -> Volume:
    """`open_volume`, with all its voxels read into an array."""
    volume = open_volume(path, true_values, raw)
    return replace(volume, data=np.asarray(volume.data))


def open_volume(path: Path, true_values: bool = False, raw: RawLayout | None = None) -> Volume:
    """Checks the header of a scan, which is a file or a folder. Its voxels are a `Stream`, and fail as they are read.

    Args:
        true_values: read it as a label: with a NIfTI header's slope and intercept, which scans do without since they
            are rescaled anyway, and with a TIFF's own numbers even if it shows 0 as white.
        raw: the layout of a file in none of the other formats.
    """
    with reading(path):
        if is_zarr(path):
            return open_zarr(path)
        if path.is_dir():
            return _open_folder(path, true_values)
        if not path.is_file():
            raise LithosegError(f"{path}: no such file; check the path.")
        if nifti.is_nifti(path):
            return nifti.open_nifti(path, true_values)
        if path.suffix.lower() in text_headers.NRRD_SUFFIXES:
            from custom_nets.io.volumes.nrrd import open_nrrd  # Other formats do not wait for pynrrd.

            return open_nrrd(path)
        if path.suffix.lower() in text_headers.METAIMAGE_SUFFIXES:
            return metaimage.open_metaimage(path)
        if slices.is_picture(path):
            return slices.open_picture(path, true_values)
        if not has_suffix(path) and is_dicom(path):
            return open_dicom(path, [path])
        if raw or has_suffix(path):
            return open_raw(path, raw)
    raise LithosegError(
        f"{path}: not a {FORMATS}; convert it, add --shape and --dtype if it is raw, "
        "or for a borehole image use lithoseg log."
    )


def _open_folder(folder: Path, true_values: bool) -> Volume:
    found = contents(folder)
    if len(found.runs) > 1:
        names = ", ".join(f"{len(run.files)} from {run.files[0].name}" for run in found.runs[:3])
        raise LithosegError(f"{folder}: it holds {len(found.runs)} sets of slices ({names}); give each its own folder.")
    if found.runs:
        return slices.open_slices(folder, found.runs[0], true_values, len(found.pictures))
    if found.dicom:
        return open_dicom(folder, found.dicom)
    if found.volumes or found.pictures:
        raise LithosegError(f"{folder}: its files are not the numbered slices of one scan; name one of them.")
    raise LithosegError(f"{folder}: it is a folder, and holds no {FORMATS} to use; check the path.")
