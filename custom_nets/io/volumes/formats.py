"""Which reader a path goes to."""

from __future__ import annotations

from pathlib import Path

from custom_nets.conventions import LithosegError
from custom_nets.io.volumes import nifti, tiff
from custom_nets.io.volumes.geometry import unplaced_header
from custom_nets.io.volumes.raw import RawLayout, read_raw
from custom_nets.io.volumes.volume import Volume, reading, with_voxel_size


def volume_name(path: Path) -> str | None:
    """The file's name without its suffix, or None if it has none."""
    suffixes = (*nifti.SUFFIXES, *tiff.SUFFIXES, ".raw")
    return next((path.name[: -len(suffix)] for suffix in suffixes if path.name.lower().endswith(suffix)), None)


def read_volume(path: Path, true_values: bool = False, raw: RawLayout | None = None) -> Volume:
    """Reads and checks a whole scan."""
    if path.is_dir():
        raise LithosegError(f"{path}: it is a folder, and holds no .nii or .nii.gz file to use; check the path.")
    if not path.is_file():
        raise LithosegError(f"{path}: no such file; check the path.")
    with reading(path):
        if nifti.is_nifti(path):
            return nifti.read_nifti(path, true_values)
        if tiff.is_tiff(path):
            data, description = tiff.read_tiff(path)
            volume = Volume(path, data, unplaced_header(data.shape))
            return with_voxel_size(volume, description.spacing_mm(data.shape[2]))
        return read_raw(path, raw)
