"""Finds scans or logs, and their labels, in folders."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from custom_nets.io.labels import is_labelme
from custom_nets.io.logs import log_name
from custom_nets.io.record import record_path
from custom_nets.io.volumes import volume_name
from custom_nets.io.volumes.folders import MASK_SUFFIX, RESULT_SUFFIXES, entries, scans_in, without_data_files
from custom_nets.io.volumes.names import FORMATS, file_name, has_suffix
from custom_nets.utils.conventions import LithosegError

logger = logging.getLogger(__name__)

_IMAGE_FOLDERS = ("images", "imagesTr")
_LABEL_FOLDERS = ("labels", "labelsTr")
_SEGMENTATION = ".seg.nrrd"


@dataclass(frozen=True)
class Kind:
    """The files of one job.

    Attributes:
        name_of: a scan's or log's name without its suffix, or None if it is not of this kind.
        results: what a run adds to an input's name for the files that it writes.
        formats, layout: for messages.
        listed: the inputs or labels that a folder stands for.
    """

    name_of: Callable[[Path], str | None]
    results: tuple[str, ...]
    formats: str
    layout: str
    listed: Callable[[Path], list[Path]]


def _core_name(path: Path) -> str | None:
    """Slices that lie directly in a data set's ``images`` or ``labels`` take the data set's name."""
    inside = path.name.lower() in map(str.lower, _IMAGE_FOLDERS + _LABEL_FOLDERS) and path.is_dir()
    return volume_name(path.parent if inside else path)


def _cores_in(folder: Path) -> list[Path]:
    return [path for path in scans_in(folder) if not _is_segmentation(path)]


def _is_segmentation(path: Path) -> bool:
    return path.name.lower().endswith(_SEGMENTATION)


def _logs_in(folder: Path) -> list[Path]:
    return list(filter(log_name, entries(folder)))


CORES = Kind(_core_name, RESULT_SUFFIXES, FORMATS, "images/NAME.nii.gz and labels/NAME.nii.gz", _cores_in)
LOGS = Kind(
    log_name,
    (MASK_SUFFIX, "_picks", "_bedding", "_preview", "_density"),
    "PNG, JPEG, TIFF, NIfTI, CSV, LAS or DLIS file",
    "images/NAME.png and labels/NAME.png, or Labelme's NAME.json",
    _logs_in,
)


def find_scans(places: Iterable[Path], kind: Kind = CORES) -> dict[str, Path]:
    """The scans by name. Each place is a scan, a folder of scans, or a data set with an ``images`` folder.

    Scans of one name are told apart by their folders: ``hole1/top.jpg`` is ``hole1_top``. A place that is missing or
    has no scan is kept, to fail in its turn without stopping the others.
    """
    paths: list[Path] = []
    for place in places:
        scans = _inputs_in(_subfolder(place, _IMAGE_FOLDERS) or place, kind) if place.is_dir() else {}
        paths += scans.values() or [place]
    if not paths:
        raise LithosegError(f"No input is given; name a {kind.formats}, or a folder of them.")
    names = {path: kind.name_of(path) or path.name for path in without_data_files(paths)}
    namesakes = defaultdict(list)
    for path, name in names.items():
        namesakes[name.casefold()].append(path)
    for group in (group for group in namesakes.values() if len(group) > 1):
        folders = [path.parent.resolve().parts[1:] for path in group]
        shared = next(
            (i for i, parts in enumerate(zip(*folders, strict=False)) if len(set(parts)) > 1), min(map(len, folders))
        )
        names |= {path: "_".join([*own[shared:], names[path]]) for path, own in zip(group, folders, strict=True)}
    return _by_name(names, names.get)


def find_logs(places: Iterable[Path], survey: Path | None = None) -> dict[str, Path]:
    """Like `find_scans`. A `survey` that lies among the logs is not one."""
    table = survey and survey.resolve()
    return {name: path for name, path in find_scans(places, LOGS).items() if path.resolve() != table}


def find_pairs(folder: Path, kind: Kind = CORES) -> dict[str, tuple[Path, Path]]:
    """Each image with its label, by name. A missing label is kept, to fail in its turn."""
    if not folder.is_dir():
        raise LithosegError(f"{folder}: no such folder; check the path.")
    image_folder, label_folder = _subfolder(folder, _IMAGE_FOLDERS), _subfolder(folder, _LABEL_FOLDERS)
    if image_folder is None or label_folder is None:
        raise LithosegError(f"{folder}: not a data set; it needs {kind.layout}.")
    labels = _files_in(label_folder, kind)
    if not (images := _inputs_in(image_folder, kind)):
        raise LithosegError(f"{image_folder}: it holds no {kind.formats}; check the path, or convert the images.")
    # nnU-Net numbers an image's channel in its name.
    pairs = {
        name: (image, labels.get(name) or labels.get(name.removesuffix("_0000")) or label_folder / image.name)
        for name, image in images.items()
    }
    return _with_segmentations(pairs, [*entries(image_folder), *entries(label_folder)]) if kind is CORES else pairs


def _with_segmentations(pairs: dict[str, tuple[Path, Path]], files: list[Path]) -> dict[str, tuple[Path, Path]]:
    """3D Slicer saves a corrected label as ``NAME.seg.nrrd``, and leaves the one that it opened as it was."""

    def name_of(path: Path) -> str:
        stem = path.name[: -len(_SEGMENTATION)]
        return (has_suffix(Path(stem)) and file_name(Path(stem))) or stem  # Slicer may keep the .nii of what it opened.

    drawn, corrected = _by_name(filter(_is_segmentation, files), name_of), {}
    for name, (image, label) in pairs.items():
        if own := drawn.pop(name, None) or drawn.pop(name.removesuffix("_0000"), None):
            corrected[name] = image, own
            if label.exists():
                logger.info("%s: its label is %s, and not %s.", name, own.name, label.name)
    if drawn and (uncorrected := sorted(pairs.keys() - corrected.keys())):
        raise LithosegError(
            f"{min(drawn.values())}: it is named after no scan; rename it like {uncorrected[0]}{_SEGMENTATION}, "
            "or move it away."
        )
    return pairs | corrected


def find_labelled_logs(folder: Path) -> dict[str, tuple[Path, Path]]:
    """Like `find_pairs`. A Labelme file stands for its image too, and a data set in a subfolder gives ``WELL/NAME``."""
    if folder.is_dir() and not _is_log_dataset(folder):
        wells = [well for well in entries(folder) if well.is_dir() and _is_log_dataset(well)]
        if wells:
            return {f"{well.name}/{name}": pair for well in wells for name, pair in find_labelled_logs(well).items()}
    if not (folder.is_dir() and (annotations := _annotations(folder))):
        return find_pairs(folder, LOGS)
    labels = _subfolder(folder, _LABEL_FOLDERS)
    masks = (
        find_pairs(folder, LOGS) if labels and _files_in(labels, LOGS) and _subfolder(folder, _IMAGE_FOLDERS) else {}
    )
    return masks | {name: (path, path) for name, path in annotations.items()}


def _is_log_dataset(folder: Path) -> bool:
    return bool(_subfolder(folder, _IMAGE_FOLDERS) or _annotations(folder))


def _annotations(folder: Path) -> dict[str, Path]:
    """The Labelme files in `folder` and in its folders of images and labels. Other JSON files are passed over."""
    places = (folder, _subfolder(folder, _IMAGE_FOLDERS), _subfolder(folder, _LABEL_FOLDERS))
    files = [path for place in places if place for path in entries(place) if path.is_file()]
    images = {log_name(path) for path in files}
    found = (path for path in files if is_labelme(path) and (path.stem in images or b'"shapes"' in path.read_bytes()))
    return _by_name(found, lambda path: path.stem)


def _subfolder(folder: Path, names: tuple[str, ...]) -> Path | None:
    present = {path.name.lower(): path for path in entries(folder) if path.is_dir()}
    return next((present[name.lower()] for name in names if name.lower() in present), None)


def _inputs_in(folder: Path, kind: Kind) -> dict[str, Path]:
    """What an earlier run wrote beside its inputs is none."""
    names = {path: kind.name_of(path) for path in kind.listed(folder)}
    present = set(names.values())

    def is_result(name: str) -> bool:
        made_from = name.rpartition("_")[0]
        return name.endswith(kind.results) and (made_from in present or record_path(folder, made_from).exists())

    return _by_name((path for path, name in names.items() if not is_result(name or "")), kind.name_of)


def _files_in(folder: Path, kind: Kind) -> dict[str, Path]:
    return _by_name(kind.listed(folder), kind.name_of)


def _by_name(paths: Iterable[Path], name_of: Callable[[Path], str | None]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    # Names that differ only in letter case are one file on macOS and Windows.
    seen: dict[str, Path] = {}
    for path in paths:
        name = name_of(path) or path.name
        if seen.setdefault(name.casefold(), path) != path:
            raise LithosegError(f"{path}: {seen[name.casefold()]} has the same name; rename one of them.")
        named[name] = path
    return named
