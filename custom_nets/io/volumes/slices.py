"""Pictures as a volume: a TIFF stack, a single slice, or the slices of a folder. The axes are column, row, slice."""

from __future__ import annotations

import math
import re
import struct
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets.io.volumes import tiff
from custom_nets.io.volumes.geometry import Spacing, known, unplaced_header
from custom_nets.io.volumes.numbering import APART, Run
from custom_nets.io.volumes.pictures import ColourError, decode_picture, grey
from custom_nets.io.volumes.side_files import side_size
from custom_nets.io.volumes.stream import Runs, Stream
from custom_nets.io.volumes.tiff_metadata import stated_steps_mm
from custom_nets.io.volumes.volume import Volume, checked_shape, reading
from custom_nets.io.volumes.voxel_size import judged
from custom_nets.utils.conventions import LithosegError

SUFFIXES = (*tiff.SUFFIXES, ".png", ".bmp", ".jpg", ".jpeg")
# A PNG of one bit a pixel, at deflate's best.
_MOST_PIXELS_A_BYTE = 8 * 1032
_MM_PER_TIFF_UNIT, _MM_PER_JFIF_UNIT = {2: 25.4, 3: 10}, {1: 25.4, 2: 10}
_JFIF_DENSITY = re.compile(rb"JFIF\0..([\1\2]....)", re.DOTALL)
_PNG_SCALE = re.compile(rb"\0\0\0(.)sCAL(.*)", re.DOTALL)


def is_picture(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


def open_picture(path: Path, true_values: bool) -> Volume:
    """A single slice or a TIFF stack."""
    if tiff.is_tiff(path):
        return _volume(path, path, tiff.tiff_voxels(path, true_values))
    return open_slices(path, Run((0,), (path,)), true_values)


def open_slices(path: Path, run: Run, true_values: bool, pictures: int = 1) -> Volume:
    """The slices `run`, which are among so many `pictures` in the folder `path`."""
    every, count = run.checked_step(path), len(run.files)
    first = _slice(run.files[0], count, true_values)

    def runs(start: int) -> Runs:
        for z, file in enumerate(run.files[start:], start):
            layer = _slice(file, count, true_values) if z else first
            if layer.shape[2] > 1:
                raise LithosegError(f"{file}: it is a stack among single slices; move it out of the folder.")
            if (own := _form(layer)) != _form(first):
                raise LithosegError(
                    f"{file}: it is {own}, but {run.files[0].name} is {_form(first)}; export all slices alike, {APART}."
                )
            yield layer.T

    data, notes = Stream(path, (*first.shape[:2], count), first.dtype, runs), []
    if pictures > count:
        notes.append(
            f"{run.files[0].name} to {run.files[-1].name} are read, and not {pictures - count} other pictures."
        )
    if every > 1:
        notes.append(
            f"The slices are numbered in steps of {every}, and are stacked as neighbours. If others lay between them, "
            "voids are joined across the gaps, and Z in --voxel_size X,Y,Z is the distance from one to the next."
        )
    return _volume(path, run.files[0], data, every, tuple(notes))


def is_photograph(path: Path) -> bool:
    """Whether a picture is in colour."""
    try:
        _slice(path, 1, True)
    except LithosegError as error:
        return isinstance(error, ColourError)
    return False


def _form(layer: NDArray[Any]) -> str:
    return f"{layer.shape[0]}x{layer.shape[1]} {layer.dtype}"


def _slice(path: Path, count: int, true_values: bool) -> NDArray[Any]:
    """One of `count` slices, as (x, y, 1). A stack gives two of its own."""

    def check(rows: int, columns: int) -> None:
        checked_shape(path, (columns, rows, count))
        if rows * columns > _MOST_PIXELS_A_BYTE * path.stat().st_size:
            raise EOFError(f"it is too short for {rows:,} rows of {columns:,}")

    with reading(path):
        if tiff.is_tiff(path):
            return tiff.tiff_voxels(path, true_values, one_of=count)[:, :, :2]
        with path.open("rb") as file:
            return np.ascontiguousarray(grey(path, decode_picture(path, file, check)[0]))[None].T


def _volume(path: Path, first: Path, data: Stream, every: int = 1, notes: tuple[str, ...] = ()) -> Volume:
    """A slice by itself is as thick as its pixels are wide. Slices that skip numbers may keep their stack's depth."""
    (x, y, z), printed = _steps_mm(first)
    single = data.shape[2] == 1
    size = judged((x, y, min(x, y) if single and math.isnan(z) else z if every == 1 else math.nan), data.shape)
    if path.is_dir():
        size = side_size(path, data.shape, every, size)
    steps = size[0] or known((*printed, 1)) or (1, 1, 1)
    return Volume(path, data, unplaced_header(data.shape[: 3 - single], steps, in_mm=bool(size[0])), *size, notes)


def _steps_mm(path: Path) -> tuple[Spacing, Spacing]:
    """The calibration, and a pixel's printed size. ITK shows a picture with that, so a mask needs it to overlay."""
    stated: Spacing = (math.nan,) * 3
    mm, pixels, start = 1.0, (1, 1), np.fromfile(path, np.uint8, 128).tobytes()
    if tiff.is_tiff(path):
        with tiff.open_tiff(path) as file:
            stated = stated_steps_mm(page := file.pages.first)
            if "XResolution" in page.tags and page.resolutionunit in _MM_PER_TIFF_UNIT:
                mm, pixels = _MM_PER_TIFF_UNIT[page.resolutionunit], page.resolution
    elif density := _JFIF_DENSITY.match(start, 6):
        mm, pixels = _MM_PER_JFIF_UNIT[density[1][0]], struct.unpack(">HH", density[1][1:])
    elif scale := _PNG_SCALE.search(start):
        return stated, tuple(map(float, scale[2][1 : ord(scale[1])].split(b"\0")))
    return stated, tuple(mm / count if count else 0 for count in pixels)
