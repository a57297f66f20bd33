"""The record that every format becomes, and the checks that all formats share."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets.utils.conventions import LithosegError

MAX_PIXELS = 2**31
MIN_SIDE = 8
BLOCK_ROWS = 4096
_SENTINELS = (-999, -999.25, -999.99, -9999, -9999.25, -9999.99, -32767, -32768, -99999, -99999.25, -999999)
_HUGE = 1e30


@dataclass(frozen=True)
class ImageLog:
    """An unrolled borehole wall, evenly spaced in depth, shallowest row first.

    Attributes:
        pixels: (rows, columns, 1 or 3), in C order and the file's own dtype; floats are float32.
        nulls: (rows, columns), where nothing was measured and `pixels` is arbitrary; None if there is no such place.
        top_m: the depth of row 0.
        step_m: the depth from one row to the next.
        file_rows: for each row of the file, sorted shallowest first, its row in `pixels`; None for the identity.
            ``mask[file_rows]`` has the input's size.
    """

    path: Path
    pixels: NDArray[Any]
    nulls: NDArray[np.bool_] | None = None
    top_m: float | None = None
    step_m: float | None = None
    file_rows: NDArray[np.intp] | None = None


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
