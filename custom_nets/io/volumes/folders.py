"""What a folder holds: the slices of one scan, or several scans."""

from __future__ import annotations

import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from custom_nets.io.record import record_path
from custom_nets.io.volumes import raw, text_headers
from custom_nets.io.volumes.dicom_files import stubs
from custom_nets.io.volumes.names import file_name, has_suffix, volume_name
from custom_nets.io.volumes.nifti import is_nifti
from custom_nets.io.volumes.numbering import Run, is_by_product, is_reconstruction, likeliest, runs
from custom_nets.io.volumes.side_files import described
from custom_nets.io.volumes.slices import is_photograph, is_picture
from custom_nets.io.volumes.tiff import is_stack
from custom_nets.io.volumes.volume import reading
from custom_nets.io.volumes.zarr_reading import has_zarr_suffix, is_zarr
from custom_nets.utils.conventions import LithosegError

MASK_SUFFIX = "_seg"
RESULT_SUFFIXES = (MASK_SUFFIX, "_probability", "_classes")
_PREVIEW = "_preview.png"


@dataclass(frozen=True)
class Contents:
    """The files of a folder that are, or are part of, a scan.

    Attributes:
        volumes: files and Zarr folders that are each a scan in three dimensions.
        runs: numbered slices. More than one run is ambiguous.
        pictures: every picture of one page, in a run or not.
    """

    volumes: list[Path]
    dicom: list[Path]
    runs: list[Run]
    pictures: list[Path]

    @property
    def is_series(self) -> bool:
        """Whether the folder is itself a scan."""
        return bool(self.runs) or len(self.dicom) > 1


def entries(folder: Path) -> list[Path]:
    """What is in a folder and not hidden."""
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise LithosegError(f"{folder}: cannot list it ({error.strerror}); check its permissions.") from error


def contents(folder: Path) -> Contents:
    listed = entries(folder)
    names = {
        path: name for path in listed if (has_zarr_suffix(path) or not path.is_dir()) and (name := file_name(path))
    }
    inputs = {volume_name(folder), *names.values(), *(path.name for path in listed)}
    files = without_data_files([path for path, name in names.items() if not _is_result(path, name, inputs)])
    dicom = [path for path in files if not has_suffix(path)]
    dicom += stubs(dicom, (path for path in listed if path not in names))
    pictures = [path for path in files if is_picture(path)]
    # A run is judged by its ends, since opening thousands of slices takes seconds.
    found = [run for run in runs(pictures) if not (is_stack(run.files[0]) or is_stack(run.files[-1]))]
    flat = {file for run in found for file in run.files}
    flat |= {path for path in pictures if path not in flat and not is_stack(path)}
    volumes = [path for path in files if has_suffix(path) and path not in flat]
    if volumes or dicom or len(found) > 1:
        found = [run for run in found if not is_photograph(run.files[0])]
    return Contents(volumes, dicom, [] if len(dicom) > 1 else likeliest(found), sorted(flat))


def scans_in(folder: Path) -> list[Path]:
    """The scans that a folder stands for: itself if it is one, its files, and its subfolders of slices."""
    if is_zarr(folder):
        return [folder]
    own = contents(folder)
    inner = [path for path in entries(folder) if path.is_dir() and not is_zarr(path) and _is_series(path)]
    inner = [path for path in inner if not is_by_product(path.name)]
    if own.is_series:
        volumes = [path for path in own.volumes if not path.name.lower().endswith(raw.SUFFIXES)]
        # A scanner leaves its projections beside a subfolder of reconstructed slices, or beside the volume.
        stems = [run.files[0].stem for run in own.runs]
        reconstructed = any(is_reconstruction(path.name) for path in inner) and not any(map(is_reconstruction, stems))
        if stems and (reconstructed or ((inner or own.volumes) and all(map(is_by_product, stems)))):
            return [*own.volumes, *inner]
        return [folder, *(path for path in volumes if volume_name(path) != volume_name(folder)), *inner]
    scans = [*own.volumes, *own.dicom, *inner]
    taken = set(map(volume_name, scans))
    # Beside other scans, a picture in colour or of the same name is an illustration.
    return scans + [
        path
        for path in own.pictures
        if not (scans and (volume_name(path) in taken or is_by_product(path.stem) or is_photograph(path)))
    ]


def files_of(scan: Path) -> list[Path]:
    """The files that hold a scan or its voxel size, without the results that lie among its slices."""
    if is_zarr(scan):
        return sorted(Path(folder, name) for folder, _, names in os.walk(scan, followlinks=True) for name in names)
    if scan.suffix.lower() in text_headers.SUFFIXES:
        return [scan, *text_headers.read_header(scan).files]
    if is_picture(scan) or is_nifti(scan):
        return [scan]
    files = [*(found := contents(scan)).pictures, *found.dicom] if scan.is_dir() else [scan]
    return [*files, *(side for side, _, _ in described(scan))]


def without_data_files(paths: list[Path]) -> list[Path]:
    """`paths`, less the files whose voxels a header among them describes."""
    data_files: set[Path] = set()
    for path in paths:
        if path.suffix.lower() in text_headers.SUFFIXES:
            data_files |= {path.with_suffix(suffix) for suffix in raw.SUFFIXES}
            with suppress(LithosegError), reading(path):  # A bad header fails when it is read.
                data_files |= set(text_headers.read_header(path).files) - {path}
    return [path for path in paths if path not in data_files]


def _is_series(folder: Path) -> bool:
    try:
        own = contents(folder)
    except LithosegError:  # A subfolder that cannot be listed, such as lost+found, was not asked for.
        return False
    return len(own.dicom) > 1 or any(not is_photograph(run.files[0]) for run in own.runs)


def _is_result(path: Path, name: str, inputs: Collection[str | None]) -> bool:
    """Tables, meshes and reports are in no format of a scan, which leaves previews and volumes."""
    if name.endswith(RESULT_SUFFIXES):
        scan = name.rpartition("_")[0]
        return scan in inputs or record_path(path.parent, scan).exists()
    return path.name.endswith(_PREVIEW)
