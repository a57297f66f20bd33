"""Pictures as a volume: a TIFF stack, a single slice, or the slices of a folder. The axes are column, row, slice."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets.io.volumes import tiff
from custom_nets.io.volumes.geometry import Spacing, known, unplaced_header
from custom_nets.io.volumes.itk_reader import itk_reader
from custom_nets.io.volumes.numbering import APART, Run
from custom_nets.io.volumes.pictures import ColourError, decode_picture, grey
from custom_nets.io.volumes.stream import Runs, Stream
from custom_nets.io.volumes.tiff_metadata import Description
from custom_nets.io.volumes.volume import Volume, checked_shape, reading
from custom_nets.utils.conventions import LithosegError

SUFFIXES = (*tiff.SUFFIXES, ".png", ".bmp", ".jpg", ".jpeg")
# A PNG of one bit a pixel, at deflate's best.
_MOST_PIXELS_A_BYTE = 8 * 1032


def is_picture(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


def open_picture(path: Path) -> Volume:
    """A single slice or a TIFF stack."""
    if tiff.is_tiff(path):
        return _volume(path, path, *tiff.tiff_voxels(path))
    return open_slices(path, Run((0,), (path,)))


def open_slices(path: Path, run: Run) -> Volume:
    run.check(path)
    first, description = _slice(run.files[0], count := len(run.files))

    def runs(start: int) -> Runs:
        for z, file in enumerate(run.files[start:], start):
            layer = _slice(file, count)[0] if z else first
            if layer.shape[2] > 1:
                raise LithosegError(f"{file}: it is a stack among single slices; move it out of the folder.")
            if (own := _form(layer)) != _form(first):
                raise LithosegError(
                    f"{file}: it is {own}, but {run.files[0].name} is {_form(first)}; export all slices alike, {APART}."
                )
            yield layer.T

    return _volume(path, run.files[0], Stream(path, (*first.shape[:2], count), first.dtype, runs), description)


def is_photograph(path: Path) -> bool:
    """Whether a picture is in colour."""
    try:
        _slice(path, 1)
    except LithosegError as error:
        return isinstance(error, ColourError)
    return False


def _form(layer: NDArray[Any]) -> str:
    return f"{layer.shape[0]}x{layer.shape[1]} {layer.dtype}"


def _slice(path: Path, count: int) -> tuple[NDArray[Any], Description]:
    """One of `count` slices, as (x, y, 1). A stack gives two of its own."""

    def check(rows: int, columns: int) -> None:
        checked_shape(path, (columns, rows, count))
        if rows * columns > _MOST_PIXELS_A_BYTE * path.stat().st_size:
            raise EOFError(f"it is too short for {rows:,} rows of {columns:,}")

    with reading(path):
        if tiff.is_tiff(path):
            voxels, description = tiff.tiff_voxels(path, one_of=count)
            return voxels[:, :, :2], description
        with path.open("rb") as file:
            return np.ascontiguousarray(grey(path, decode_picture(path, file, check)[0]))[None].T, Description()


def _volume(path: Path, first: Path, data: Stream, description: Description) -> Volume:
    spacing_mm = description.spacing_mm(data.shape[2])
    shape = data.shape if data.shape[2] > 1 else data.shape[:2]
    return Volume(path, data, unplaced_header(shape, spacing_mm or _shown_steps(first), bool(spacing_mm)), spacing_mm)


def _shown_steps(path: Path) -> Spacing:
    """ITK shows a picture at its printed size. That is no voxel size, but a mask needs it to overlay the picture."""
    suffix = path.suffix.lower()
    image_io = "TIFF" if tiff.is_tiff(path) else "JPEG" if suffix.startswith(".jp") else suffix[1:].upper()
    with suppress(ValueError, TypeError), itk_reader(path, f"{image_io}ImageIO") as reader:
        return known((*reader.GetSpacing()[:2], 1)) or (1, 1, 1)
    return 1, 1, 1
