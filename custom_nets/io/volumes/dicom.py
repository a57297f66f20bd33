"""DICOM frames as a volume, in the order of their positions, whether they lie in one file or many."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets.io.volumes.dicom_files import Frame, frames_of
from custom_nets.io.volumes.geometry import unplaced_header
from custom_nets.io.volumes.stream import Runs, Stream
from custom_nets.io.volumes.volume import Volume, checked_shape, placed_volume
from custom_nets.utils.conventions import LithosegError

_POSITION = "ImagePositionPatient"
_UNEVEN_STEPS = 0.25
_NO_DEPTH = "The file gives neither its frames' positions nor their spacing or thickness."


def open_dicom(path: Path, files: Sequence[Path]) -> Volume:
    """The scan `path`, which is `files`."""
    frames = _one_series(path, [frame for file in files for frame in frames_of(file)])
    tags, plane = frames[0].tags, _plane(frames[0])
    for frame in frames:
        _check_alike(frame, frames[0], plane)
    pixel, normal = np.linalg.norm(plane, axis=1), np.cross(*plane)
    normal /= np.linalg.norm(normal) or 1
    between, thickness = (abs(float(tags.get(name, 0))) for name in ("SpacingBetweenSlices", "SliceThickness"))
    unpositioned = 1 < len(frames) == frames[0].count and all(
        frame.tags.get(_POSITION) == tags.get(_POSITION) for frame in frames
    )
    if len(frames) == 1:
        step, depth = between or 1, thickness or pixel.min()  # ITK shows a slice without its thickness.
    elif unpositioned:
        step, depth = between or thickness or 1, between or thickness
    else:
        frames, step, depth = _stacked(path, frames, normal, [between, thickness, *pixel])
    data = _voxels(path, frames, checked_shape(path, (*frames[0].shape, len(frames))))
    units = [] if depth and tags.keys() & {"PixelSpacing", "NominalScannedPixelSpacing"} else ["unknown"]
    origin = np.array(frames[0].tags.get(_POSITION, (0, 0, 0)), float)
    volume = placed_volume(path, data, np.array([*plane, normal * step]), origin, units, (*pixel, depth))
    # ITK may show such frames 1 mm apart, so only its shape can tie a label that was drawn there to the scan.
    if unpositioned and volume.spacing_mm and not (between and _POSITION in tags):
        return replace(volume, header=unplaced_header(data.shape, volume.spacing_mm, in_mm=True))
    return volume if depth else replace(volume, size_note=_NO_DEPTH)


def _plane(frame: Frame) -> NDArray[np.float64]:
    """The steps to the next column and to the next row. Pixel Spacing gives the rows' first."""
    pixel = frame.tags.get("PixelSpacing") or frame.tags.get("NominalScannedPixelSpacing") or 1
    directions = np.array(frame.tags.get("ImageOrientationPatient", (1, 0, 0, 0, 1, 0)), float).reshape(2, 3)
    return directions * np.array(pixel, float).reshape(-1, 1)[::-1]


def _one_series(path: Path, frames: list[Frame]) -> list[Frame]:
    """Scout views and single screenshots lie beside a series, and are not part of it."""
    series = defaultdict(list)
    for frame in [frame for frame in frames if "LOCALIZER" not in frame.tags.get("ImageType", ())] or frames:
        series[frame.tags.get("SeriesInstanceUID")].append(frame)
    found = [one for one in series.values() if len(one) > 1] or list(series.values())
    if len(found) > 1:
        names = (f"{len(one)} from {one[0].path.name} {one[0].tags.get('SeriesDescription', '')}" for one in found[:3])
        listed = ", ".join(map(str.strip, names))
        raise LithosegError(f"{path}: it holds {len(found)} DICOM series ({listed}); give each its own folder.")
    return found[0]


def _check_alike(frame: Frame, first: Frame, plane: NDArray[Any]) -> None:
    if not frame.tags.get("PhotometricInterpretation", "MONOCHROME").startswith("MONOCHROME"):
        raise LithosegError(f"{frame.path}: it is in colour; export it as grey levels.")
    if frame.count > 1 and frame.path != first.path:
        raise LithosegError(f"{frame.path}: it is a whole volume among other DICOM files; name it by itself.")
    own, wanted = (f"{one.shape[0]}x{one.shape[1]} of {8 * one.dtype.itemsize} bits" for one in (frame, first))
    if own != wanted:
        cause = f"it is {own}, but {first.name} is {wanted}"
    elif abs(_plane(frame) - plane).max() > 1e-3 * abs(plane).max():
        cause = f"its pixel spacing or orientation differs from that of {first.name}"
    else:
        return
    raise LithosegError(f"{frame.path}: {cause}; keep only the slices of one scan.")


def _positions(frames: list[Frame], normal: NDArray[Any]) -> NDArray[np.float64]:
    """Slice Location serves where no frame has a position."""
    name = _POSITION if any(_POSITION in frame.tags for frame in frames) else "SliceLocation"
    if lacking := next((frame for frame in frames if name not in frame.tags), None):
        raise LithosegError(f"{lacking.path}: it has no Image Position (Patient); export the series with positions.")
    stated = np.array([frame.tags[name] for frame in frames], float)
    return stated if name == _POSITION else np.outer(stated, normal)


def _stacked(
    path: Path, frames: list[Frame], normal: NDArray[Any], likely: Sequence[float]
) -> tuple[list[Frame], float, float]:
    """The frames in order, ITK's step from one to the next, and the distance between their planes.

    A tilted gantry shears the stack. ITK leaves the shear out, and takes the step along the table for the third.

    Args:
        likely: steps that other tags suggest. One is taken if rounding its multiples explains uneven positions.
    """
    positions = _positions(frames, normal)
    heights, numbers = positions @ normal, np.array([int(one.tags.get("InstanceNumber", 0)) for one in frames])
    # Rounding can give neighbours one position, and their numbers then order them.
    order = np.lexsort((numbers * np.sign(heights[numbers.argmax()] - heights[numbers.argmin()]), heights))
    sign = -1 if frames[0].count > 1 and (np.diff(heights) < 0).all() else 1  # Viewers keep one file's own order.
    frames, moves = [frames[at] for at in order], np.diff(positions[order], axis=0)
    depths, step = moves @ normal, float(np.linalg.norm(moves.mean(axis=0)))
    digit = next((10.0**-places for places in range(2, 7) if abs(positions.round(places) - positions).max() < 1e-9), 0)
    rounding = 1.001 * digit * abs(normal).sum()
    if digit and np.ptp(depths) > digit / 2 and (depths.min() > 0 or set(np.diff(numbers[order])) in ({1}, {-1})):
        # Whole multiples of the last digit would have given even steps.
        for depth in (depth for depth in likely if abs(depth / digit - round(depth / digit)) > 1e-6):
            if np.ptp(heights[order] - depth * np.arange(len(frames))) <= rounding:
                return frames[::sign], sign * step, depth
    usual = np.sort(depths)[(len(depths) - 1) // 2]
    uneven = abs(depths - usual) > max(_UNEVEN_STEPS * usual, min(rounding, 0.51 * usual))
    # Steps that each pass for even can still add up to a slice out of place.
    drift = np.linalg.norm(np.cumsum(moves - moves.mean(axis=0), axis=0), axis=1)
    for faults, cause, fix in (
        (depths < 1e-6, "lie at one position", "remove the copy, or give each scan its own folder"),
        (uneven, "are {:.4g} mm apart, not {:.4g}", "add the missing slices"),
        ((drift == drift.max()) & (drift > usual / 2), "break the even spacing", "export it at one spacing"),
    ):
        if faults.any():
            at = int(faults.argmax())
            pair = f"{'the slices ' * (frames[at].count == 1)}{frames[at].name} and {frames[at + 1].name}"
            raise LithosegError(f"{path}: {pair} {cause.format(depths[at], usual)}; {fix}.")
    return frames[::sign], sign * step, float(depths.mean())


def _voxels(path: Path, frames: list[Frame], shape: tuple[int, ...]) -> Stream:
    """Each frame is rescaled by its own slope and intercept. Whole numbers are kept in 16 bits while they fit."""
    rescalings = np.array([frame.rescaling for frame in frames])
    plain, whole = (rescalings == (1, 0)).all(), not (rescalings % 1).any()
    stored = np.result_type(*{frame.dtype for frame in frames})
    wide = np.result_type(stored, np.int32) if whole else np.dtype(np.float32)

    def runs(start: int) -> Runs:
        for frame, (slope, intercept) in zip(frames[start:], rescalings[start:].astype(wide), strict=True):
            values = frame.read()[None] if plain else frame.read()[None].astype(wide) * slope + intercept
            fits = whole and not plain and -(2**15) <= values.min() <= values.max() < 2**15
            yield values.astype(np.int16) if fits else values

    return Stream(path, shape, stored if plain else np.dtype(np.int16 if whole else wide), runs)
