"""DICOM: one file, or a series in the order of its positions. Values are rescaled slice by slice."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from custom_nets.io.volumes.dicom_files import pixel_bytes
from custom_nets.io.volumes.geometry import known, placed_header
from custom_nets.io.volumes.itk_reader import Grid, grid_of, itk_image, itk_reader
from custom_nets.io.volumes.stream import Runs, Stream
from custom_nets.io.volumes.volume import Volume, checked_shape, reading
from custom_nets.utils.conventions import LithosegError

_TAGS = {
    "type": "0008|0008",
    "description": "0008|103e",
    "thickness": "0018|0050",
    "series": "0020|000e",
    "position": "0020|0032",
    "pixel spacing": "0028|0030",
    "bits": "0028|0100",
}
# Positions are rounded to a few decimals, so steps differ a little.
_UNEVEN_STEPS = 0.25


@dataclass(frozen=True)
class _Image:
    path: Path
    grid: Grid
    tags: dict[str, str]

    @property
    def position(self) -> NDArray[np.float64]:
        return self.grid.lps[:3, 3]

    @property
    def form(self) -> str:
        return f"{'x'.join(map(str, self.grid.shape[:2]))} of {self.tags['bits']} bits"


def open_dicom(path: Path, files: Sequence[Path]) -> Volume:
    """The scan `path`, which is `files`."""
    images = _one_series(path, [_image(file) for file in files])
    if len(images) == 1:
        grid = images[0].grid
        depth = grid.steps[2] if grid.shape[2] > 1 else float(images[0].tags["thickness"] or 0) or min(grid.steps[:2])
    else:
        images, grid, depth = _stacked(path, images)
    steps = *grid.steps[:2], depth
    shape = checked_shape(path, grid.shape, grid.dtype)
    measured = bool(images[0].tags["pixel spacing"]) or not np.allclose(steps[:2], 1)
    header = placed_header(shape, grid.lps, 1 if measured else None)
    return Volume(path, _voxels(path, images, shape), header, known(steps) if measured else None)


def _image(path: Path) -> _Image:
    with reading(path):
        stored = pixel_bytes(path)
        with itk_reader(path, "GDCMImageIO") as reader:
            tags = {
                name: reader.GetMetaData(tag).strip(" \0") if reader.HasMetaDataKey(tag) else ""
                for name, tag in _TAGS.items()
            }
            grid = grid_of(reader)
        if stored is not None and stored * 8 < math.prod(checked_shape(path, grid.shape)) * int(tags["bits"]):
            raise EOFError(f"its {stored:,} bytes of pixel data are too few for {grid.shape}")
        return _Image(path, grid, tags)


def _one_series(path: Path, images: list[_Image]) -> list[_Image]:
    """Scout views and single screenshots lie beside a series, and are not part of it."""
    series = defaultdict(list)
    for image in [image for image in images if "LOCALIZER" not in image.tags["type"]] or images:
        series[image.tags["series"]].append(image)
    found = [one for one in series.values() if len(one) > 1 or one[0].grid.shape[2] > 1] or list(series.values())
    if len(found) > 1:
        names = (f"{len(one)} from {one[0].path.name} {one[0].tags['description']}".strip() for one in found[:3])
        raise LithosegError(
            f"{path}: it holds {len(found)} DICOM series ({', '.join(names)}); give each its own folder."
        )
    for image in found[0]:
        image.grid.check(image.path)
    return found[0]


def _stacked(path: Path, images: list[_Image]) -> tuple[list[_Image], Grid, float]:
    """The slices in order, the grid that ITK gives them, and the distance between their planes.

    A tilted gantry shears the stack. ITK leaves the shear out, and takes the step along the table for the third.
    """
    first = images[0]
    for image in images:
        _check_alike(image, first)
    normal = np.cross(*(first.grid.lps[:3, :2] / first.grid.steps[:2]).T)
    images = sorted(images, key=lambda image: float(image.position @ normal))
    moves = np.diff([image.position for image in images], axis=0)
    depths = moves @ normal
    usual = np.sort(depths)[(len(depths) - 1) // 2]
    span = images[-1].position - images[0].position
    # Steps that each pass for even can still add up to a slice out of place.
    drift = np.linalg.norm(np.cumsum(moves - span / len(moves), axis=0), axis=1)
    for faults, cause, fix in (
        (depths < 1e-6, "lie at one position", "remove the copy, or give each scan its own folder"),
        (abs(depths - usual) > _UNEVEN_STEPS * usual, "are {:.4g} mm apart, not {:.4g}", "add the missing slices"),
        ((drift == drift.max()) & (drift > usual / 2), "break the even spacing", "export it at one spacing"),
    ):
        if faults.any():
            at = int(faults.argmax())
            pair = f"{images[at].path.name} and {images[at + 1].path.name}"
            raise LithosegError(f"{path}: the slices {pair} {cause.format(depths[at], usual)}; {fix}.")
    lps = images[0].grid.lps.copy()
    lps[:3, 2] = normal * np.linalg.norm(span) / len(moves)
    return images, replace(first.grid, shape=(*first.grid.shape[:2], len(images)), lps=lps), float(depths.mean())


def _check_alike(image: _Image, first: _Image) -> None:
    if image.grid.shape[2] > 1:
        raise LithosegError(f"{image.path}: it is a whole volume among other DICOM files; name it by itself.")
    if not (image.tags["position"] or image.position.any()):
        raise LithosegError(f"{image.path}: it has no Image Position (Patient); export the series with positions.")
    if image.form != first.form:
        cause = f"it is {image.form}, but {first.path.name} is {first.form}"
    elif abs(image.grid.lps - first.grid.lps)[:3, :2].max() > 1e-3 * first.grid.steps[:2].min():
        cause = f"its pixel spacing or orientation differs from that of {first.path.name}"
    else:
        return
    raise LithosegError(f"{image.path}: {cause}; keep only the slices of one scan in the folder.")


def _voxels(path: Path, images: list[_Image], shape: tuple[int, ...]) -> Stream:
    """ITK widens rescaled values to 32 or 64 bits. They are kept in 16 for as long as they fit."""
    import SimpleITK

    wide = np.result_type(*{image.grid.dtype for image in images})
    dtype = np.dtype(np.float32 if wide.kind == "f" else np.int16 if wide.itemsize > 2 else wide)

    def runs(start: int) -> Runs:
        # A file of several frames is the only one, and is decoded whole.
        for image in images[start:] if len(images) > 1 else images:
            with reading(image.path):
                decoded = itk_image(image.path, "GDCMImageIO")
            values = SimpleITK.GetArrayViewFromImage(decoded)
            fits = dtype != np.int16 or -(2**15) <= values.min() <= values.max() < 2**15
            run = values[0 if len(images) > 1 else start :].astype(dtype if fits else wide)
            del values, decoded
            yield run

    return Stream(path, shape, dtype, runs)
