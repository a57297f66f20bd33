"""What a network sees of a log. Levels are set along depth, so a part of a well looks as it does in the whole."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from custom_nets.options.values import as_choice
from custom_nets.transforms.pad_gaps import painted_gaps

LOG_SCALINGS = {"colour": 4, "grey": 1}
"""The channels of each: brightness, then for ``colour`` red against blue, green against both, and the nulls."""

_OPPONENTS = np.array([[0.3, 0.5, 0.2], [0.5, 0, -0.5], [-0.25, 0.5, -0.25]], np.float32)
_QUANTILES = np.array([0, 0.15, 0.5, 0.85, 1])
_EVERY = 4  # The rows between those that levels are measured on.
_WINDOW_ROWS = 192
_CHUNK_PIXELS = 2**21
_SKEW_OF_DECADES = 4
_LIMIT = 4.0


@dataclass(frozen=True)
class ScaledLog:
    """A log in its own dtype, with the levels that scale it.

    Attributes:
        nulls: those of the file, and painted pad gaps.
        floor: if given, values span decades, as resistivities do, and their logarithm above it is used.
        centres, spreads: for each row, (rows, 1 or 3) and (rows,).
    """

    pixels: NDArray[Any]
    nulls: NDArray[np.bool_] | None
    channels: int
    floor: float | None
    centres: NDArray[np.float32]
    spreads: NDArray[np.float32]

    @property
    def shape(self) -> tuple[int, int]:
        return self.pixels.shape[0], self.pixels.shape[1]

    def read(self, rows: slice, columns: slice) -> NDArray[np.float32]:
        """(channels, rows, columns), channels last in memory. Columns past either edge wrap around the hole."""
        around = np.arange(columns.start, columns.stop) % self.shape[1]
        # Of a tile that laps the hole, each column is scaled once.
        own, again = (around, None) if len(around) <= self.shape[1] else (slice(None), around)
        values = _opponents(self.pixels[rows][:, own], self.floor)[: self.channels]
        scaled = np.zeros((*values.shape[1:], self.channels), np.float32)
        for channel, plane in enumerate(values):
            with np.errstate(invalid="ignore", over="ignore"):  # Nulls hold anything.
                plane = (plane - self.centres[rows, channel, None]) / self.spreads[rows, None]
                np.clip(np.arcsinh(plane), -_LIMIT, _LIMIT, out=scaled[..., channel])
        if self.nulls is not None:
            scaled[self.nulls[rows][:, own]] = (0, 0, 0, 1)[: self.channels]
        return np.moveaxis(scaled if again is None else scaled.take(again, axis=1), 2, 0)


def scale_log(pixels: NDArray[Any], nulls: NDArray[np.bool_] | None = None, scaling: str = "colour") -> ScaledLog:
    """Measures a (rows, columns, 1 or 3) image. A gain or an offset in its values changes nothing."""
    channels = LOG_SCALINGS[as_choice("scaling", scaling, LOG_SCALINGS)]
    if (gaps := painted_gaps(pixels)) is not None:
        nulls = gaps if nulls is None else np.logical_or(gaps, nulls, out=gaps)
    floor = _logarithmic_floor(pixels, nulls)
    rows = np.arange(0, len(pixels), _EVERY)
    parts = np.array_split(rows, 1 + len(rows) * pixels.shape[1] // _CHUNK_PIXELS)
    levels = np.concatenate([_quantiles(pixels[p], None if nulls is None else nulls[p], floor) for p in parts], axis=1)
    measured = np.isfinite(levels[0]).all(axis=1)
    rows, levels = (rows[measured], levels[:, measured]) if measured.any() else (rows, np.zeros_like(levels))

    centres = [_smooth(channel[:, 2]) for channel in levels]
    least, low, middle, high, most = levels[0].T
    spread = _smooth(high - low) / 2 + _smooth(np.abs(middle - centres[0]))
    # A drawing without noise has no spread but that of its lines.
    extent = ndimage.maximum_filter1d(most - least, 2 * _WINDOW_ROWS // _EVERY + 1)
    spread = np.where(spread > 0, np.maximum(spread, 0.01 * _smooth(most - least)), 0.05 * extent)
    spread[spread == 0] = spread.max() or 1
    *by_row, spreads = (np.interp(np.arange(len(pixels)), rows, v).astype(np.float32) for v in (*centres, spread))
    return ScaledLog(pixels, nulls, channels, floor, np.stack(by_row, axis=1), spreads)


def _opponents(pixels: NDArray[Any], floor: float | None) -> NDArray[np.float32]:
    """(1 or 3, rows, columns): the brightness, and for a colour image its two hues."""
    values = pixels.astype(np.float32)
    if pixels.shape[2] == 3:
        return np.tensordot(_OPPONENTS, values, axes=(1, 2))
    return (values if floor is None else np.log(np.maximum(values, floor)))[None, :, :, 0]


def _logarithmic_floor(pixels: NDArray[Any], nulls: NDArray[np.bool_] | None) -> float | None:
    if pixels.dtype.kind != "f" or pixels.shape[2] == 3:
        return None
    some = slice(None, None, 1 + pixels.size // _CHUNK_PIXELS)
    values = pixels[some] if nulls is None else pixels[some][~nulls[some]]
    least, low, middle, high = np.quantile(values, (0.001, 0.02, 0.5, 0.98)) if values.size else (0, 0, 0, 0)
    return (
        float(least / 4)
        if least > 0 and high > 10 * low and high - middle > _SKEW_OF_DECADES * (middle - low)
        else None
    )


def _quantiles(pixels: NDArray[Any], nulls: NDArray[np.bool_] | None, floor: float | None) -> NDArray[np.float32]:
    """(1 or 3, rows, quantiles), and NaN for a row of nulls."""
    with np.errstate(invalid="ignore"):
        values = _opponents(pixels, floor)
    if nulls is not None:
        values[:, nulls] = np.nan
    values.sort(axis=2)
    last = np.maximum(np.count_nonzero(~np.isnan(values[0]), axis=1) - 1, 0)
    return np.take_along_axis(values, np.rint(last[:, None] * _QUANTILES).astype(int)[None], axis=2)


def _smooth(values: NDArray[np.float32]) -> NDArray[np.float64]:
    """A running median, which a few wild rows do not move, with its steps rounded off."""
    size = _WINDOW_ROWS // _EVERY + 1
    padded = np.pad(values.astype(np.float64), size, "symmetric")
    return np.convolve(ndimage.median_filter(padded, size), np.full(size, 1 / size), "same")[size:-size]
