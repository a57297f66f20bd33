"""The record that every format becomes, and the checks that all formats share."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets.utils.conventions import MAX_STEP_M, TURNS, LithosegError

MAX_PIXELS = 2**31
MIN_SIDE = 8
BLOCK_ROWS = 4096
_SENTINELS = (-999, -999.25, -999.99, -9999, -9999.25, -9999.99, -32767, -32768, -99999, -99999.25, -999999)
_HUGE = 1e30


Floats = NDArray[np.float64]


@dataclass(frozen=True)
class HoleCurves:
    """A file's own measurements of the hole: their `names`, and (curves, samples) `values` at the image's `rows`."""

    names: str
    rows: Floats
    values: Floats


@dataclass(frozen=True)
class ImageLog:
    """An unrolled borehole wall, evenly spaced in depth, shallowest row first.

    Attributes:
        pixels: (rows, columns, 1 or 3), in C order and the file's own dtype; floats are float32.
        nulls: (rows, columns), where nothing was measured and `pixels` is arbitrary; None if there is no such place.
        top_m, step_m: the measured depth of row 0, and from one row to the next.
        vertical_m: the same two, in their place, if the file gives only true vertical depths.
        depth_unit_m: the length of the file's unit of depth; None if it lists depths and their unit is unknown.
        file_rows, file_columns: for each row of the file, shallowest first, and each of its columns, by rising number,
            the one in `pixels`; None for the identity.
        left_edge_deg: the azimuth at which column 0 begins. It is within one column of 0°.
        direction, calliper: the hole's inclination and azimuth in degrees, and its diameters in millimetres.
        margins: the rows above and below, and the columns left and right, that were cut from a plot.
        turn: how the picture was turned upright; see `TURNS`.
        interval_m: the depths between which the log was cut. Its top and step are then final.
        notes: what the user should know of how it was read.
    """

    path: Path
    pixels: NDArray[Any]
    nulls: NDArray[np.bool_] | None = None
    top_m: float | None = None
    step_m: float | None = None
    vertical_m: tuple[float, float] | None = None
    depth_unit_m: float | None = 1.0
    file_rows: NDArray[np.intp] | None = None
    file_columns: NDArray[np.intp] | None = None
    left_edge_deg: float = 0.0
    direction: HoleCurves | None = None
    calliper: HoleCurves | None = None
    margins: tuple[tuple[int, int], tuple[int, int]] = ((0, 0), (0, 0))
    turn: str = "none"
    interval_m: tuple[float, float] | None = None
    notes: tuple[str, ...] = ()

    def noting(self, note: str) -> ImageLog:
        return replace(self, notes=(*self.notes, note))

    def depths(self, top_m: float | None, step_m: float | None, is_vertical: bool) -> tuple[float | None, float | None]:
        """The top and the step that hold: the user's, and for those that are None the file's."""
        if self.interval_m:
            return self.top_m, self.step_m
        if self.vertical_m and step_m is None and not is_vertical:
            raise LithosegError(
                f"{self.path}: its depths are true vertical depths, but dips need measured ones; export it by measured "
                "depth, give the step along the hole with --step_m, or add --inclination_deg 0 for a vertical hole."
            )
        own = self.vertical_m if self.vertical_m and is_vertical else (self.top_m, self.step_m)
        own_top, own_step = own if own[1] and own[1] <= MAX_STEP_M else (None, None)
        return own_top if top_m is None else top_m, step_m or own_step

    def as_in_file(self, mask: NDArray[Any]) -> NDArray[Any]:
        """A (rows, columns) `mask` of `pixels`, laid out as the file is, with 0 in its margins."""
        mask = mask if self.file_rows is None else mask[self.file_rows]
        mask = mask if self.file_columns is None else mask[:, self.file_columns]
        mask = np.pad(mask, self.margins) if np.any(self.margins) else mask
        return mask.T if self.turn == "transpose" else np.rot90(mask, -TURNS[self.turn])


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Fails unless `path` is a file with content, and words whatever a decoder raises in the block."""
    try:
        if path.is_dir():
            raise LithosegError(f"{path}: it is a folder with no log directly in it; name the logs, or their folder.")
        if not path.is_file():
            raise LithosegError(f"{path}: no such file; check the path.")
        if not path.stat().st_size:
            raise LithosegError(f"{path}: it is empty; copy or export it again.")
        yield
    except LithosegError:
        raise
    except MemoryError as error:
        raise LithosegError(f"{path}: too large for this machine's memory; split it by depth.") from error
    except Exception as error:  # The decoders have no common class of errors.
        cause = " ".join(str(error).split())[:160] or type(error).__name__
        raise LithosegError(f"{path}: truncated or unreadable ({cause}); copy or export it again.") from error


def check_limit(path: Path, rows: int, columns: int) -> None:
    """Fails if an image of that size is too large."""
    if rows * columns > MAX_PIXELS:
        raise LithosegError(
            f"{path}: {rows:,} rows of {columns:,} are past the limit of {MAX_PIXELS:,} pixels; split it by depth."
        )


def check_size(path: Path, rows: int, columns: int) -> None:
    """Fails if an image of that size is too large or too small."""
    check_limit(path, rows, columns)
    if min(rows, columns) < MIN_SIDE:
        raise LithosegError(
            f"{path}: its image has {rows:,} rows and {columns:,} columns; export at least {MIN_SIDE} of each."
        )


def blocks(rows: int) -> Iterator[slice]:
    """Consecutive rows, few enough that a temporary copy of them costs nothing."""
    return (slice(start, min(start + BLOCK_ROWS, rows)) for start in range(0, rows, BLOCK_ROWS))


def is_null(values: NDArray[Any], declared: float | None = None) -> NDArray[np.bool_]:
    """Which values are not finite, a usual sentinel or the file's `declared` null."""
    found = np.zeros(values.shape, bool) if declared is None else values == declared
    if values.dtype.kind == "f":
        found |= ~(np.abs(values) < _HUGE)
    if values.dtype.kind != "u" and (low := values <= max(_SENTINELS)).any():
        found[low] |= np.isin(values[low].astype(np.float32), np.array(_SENTINELS, np.float32))
    return found


def new_log(path: Path, values: NDArray[Any], null: float | None = None, alpha: NDArray[Any] | None = None) -> ImageLog:
    """A log without depths, from (rows, columns) or (rows, columns, 3) `values`, their declared null and opacity."""
    values = np.atleast_3d(values)
    check_size(path, *values.shape[:2])
    if values.dtype.kind not in "iuf":
        raise LithosegError(f"{path}: its values are {values.dtype}; export real numbers.")
    if all((values[rows, :, 1:] == values[rows, :, :1]).all() for rows in blocks(len(values))):
        values = values[..., :1]
    with np.errstate(over="ignore"):
        pixels = np.ascontiguousarray(values, np.float32 if values.dtype.kind == "f" else values.dtype.type)
    nulls = np.zeros(pixels.shape[:2], bool) if alpha is None else np.ascontiguousarray(alpha == 0)
    if null is not None or pixels.dtype.kind != "u":
        for rows in blocks(len(pixels)):
            found = is_null(pixels[rows], null)
            # A whole number can be one channel of an ordinary colour.
            nulls[rows] |= found.any(axis=2) if pixels.dtype.kind == "f" else found.all(axis=2)
    if nulls.all():
        raise LithosegError(f"{path}: every pixel is null or transparent; export an interval or channel with data.")
    return ImageLog(path, pixels, nulls if nulls.any() else None)
