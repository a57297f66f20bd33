"""Finds scans and their labels in folders."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from custom_nets.conventions import LithosegError
from custom_nets.io.nifti import volume_name

MASK_SUFFIX = "_seg"
_IMAGE_FOLDERS = ("images", "imagesTr")
_LABEL_FOLDERS = ("labels", "labelsTr")


def find_scans(places: Iterable[Path]) -> dict[str, Path]:
    """The scans by name. Each place is a scan, a folder of scans, or a data set with an ``images`` folder.

    A place that is missing or has no scan is kept, to fail in its turn without stopping the others.
    """
    paths: list[Path] = []
    for place in places:
        scans = _volumes_in(_subfolder(place, _IMAGE_FOLDERS) or place) if place.is_dir() else {}
        # Masks that an earlier run wrote beside their scans are no scans.
        paths += [path for name, path in scans.items() if not _is_mask_of_one(name, scans)] or [place]
    scans = _by_name(paths)
    if not scans:
        raise LithosegError("No scan is given; name a NIfTI file or a folder of them.")
    return scans


def find_pairs(folder: Path) -> dict[str, tuple[Path, Path]]:
    """Each image with its label, by name. A missing label is kept, to fail in its turn."""
    if not folder.is_dir():
        raise LithosegError(f"{folder}: no such folder; check the path.")
    image_folder, label_folder = _subfolder(folder, _IMAGE_FOLDERS), _subfolder(folder, _LABEL_FOLDERS)
    if image_folder is None or label_folder is None:
        raise LithosegError(f"{folder}: not a data set; it needs images/NAME.nii.gz and labels/NAME.nii.gz.")
    labels = _volumes_in(label_folder)
    if not (images := _volumes_in(image_folder)):
        raise LithosegError(f"{image_folder}: it holds no .nii or .nii.gz file; check the path, or convert the scans.")
    # nnU-Net numbers an image's channel in its name.
    return {
        name: (image, labels.get(name) or labels.get(name.removesuffix("_0000")) or label_folder / image.name)
        for name, image in images.items()
    }


def _is_mask_of_one(name: str, scans: dict[str, Path]) -> bool:
    return name.endswith(MASK_SUFFIX) and name.removesuffix(MASK_SUFFIX) in scans


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise LithosegError(f"{folder}: cannot list it ({error.strerror}); check its permissions.") from error


def _subfolder(folder: Path, names: tuple[str, ...]) -> Path | None:
    present = {path.name.lower(): path for path in _entries(folder) if path.is_dir()}
    return next((present[name.lower()] for name in names if name.lower() in present), None)


def _volumes_in(folder: Path) -> dict[str, Path]:
    return _by_name(path for path in _entries(folder) if volume_name(path))


def _by_name(paths: Iterable[Path]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    # Names that differ only in letter case are one file on macOS and Windows.
    seen: dict[str, Path] = {}
    for path in paths:
        name = volume_name(path) or path.name
        if seen.setdefault(name.casefold(), path) != path:
            raise LithosegError(f"{path}: {seen[name.casefold()]} has the same name; rename one of them.")
        named[name] = path
    return named
