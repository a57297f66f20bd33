"""The name of a scan, from which those of its results are made."""

from __future__ import annotations

from pathlib import Path

from custom_nets.io.volumes import dicom_files, nifti, raw, slices, text_headers, zarr_reading
from custom_nets.io.volumes.zarr_reading import has_zarr_suffix

FORMATS = ".nii, .nii.gz, NRRD, MetaImage, TIFF, PNG, BMP, JPEG, OME-Zarr, DICOM or raw file"
_SUFFIXES = tuple(suffix for module in (nifti, text_headers, slices, raw, zarr_reading) for suffix in module.SUFFIXES)


def has_suffix(path: Path) -> bool:
    """Whether the suffix tells the format. That of a DICOM file need not."""
    return path.name.lower().endswith(_SUFFIXES)


def file_name(path: Path) -> str | None:
    """A file's name without its suffix, or None if it is in no format of a scan."""
    if not (has_suffix(path) or dicom_files.is_dicom(path)):
        return None
    suffixes = (*_SUFFIXES, *dicom_files.SUFFIXES)
    return next((path.name[: -len(suffix)] for suffix in suffixes if path.name.lower().endswith(suffix)), path.name)


def volume_name(path: Path) -> str | None:
    """A folder's or file's name without the suffix of its format. None for a file in no format of a scan."""
    if path.is_dir() and not has_zarr_suffix(path):
        return path.resolve().name if path.name in ("", "..") else path.name
    return file_name(path)
