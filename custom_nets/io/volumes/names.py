"""The name of a scan, from which those of its results are made."""

from __future__ import annotations

from pathlib import Path

from custom_nets.io.volumes import dicom_files, metaimage, nifti, nrrd, raw, slices

FORMATS = ".nii, .nii.gz, NRRD, MetaImage, TIFF, PNG, BMP, JPEG, DICOM or raw file"
_SUFFIXES = (*nifti.SUFFIXES, *nrrd.SUFFIXES, *metaimage.SUFFIXES, *slices.SUFFIXES, *raw.SUFFIXES)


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
    """A folder's name, or a file's without its suffix. None for a file in no format of a scan."""
    if path.is_dir():
        return path.resolve().name if path.name in ("", "..") else path.name
    return file_name(path)
