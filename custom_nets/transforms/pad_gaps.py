"""Finds pad gaps and margins that an exported log shows in one flat colour, with nothing to mark them as nulls."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]

_RUN = 8  # Rows over which a gap keeps its colour in one column, however it drifts.
_PROBES = 256
_MIN_PRESENCE = 0.85  # Gaps are in nearly every row, unlike a saturated fracture or bed.
_MAX_SHARE = 0.7  # More of one colour is the rock of a drawing without noise.
_MIN_HEIGHT = 48
_CHUNK_ROWS = 4096
# JPEG leaves ripples in a white or black gap.
_SNAPPED = np.r_[np.zeros(9), 9:243, np.full(13, 255)].astype(np.uint8)


def painted_gaps(pixels: NDArray[Any]) -> Mask | None:
    """The gaps of a (rows, columns, channels) image, or None if it has none."""
    if (colour := _gap_colour(pixels)) is None:
        return None
    gaps = np.empty(pixels.shape[:2], bool)
    for start in range(0, len(pixels), _CHUNK_ROWS):
        first = max(0, start - _MIN_HEIGHT)
        found = _tall_parts(_equal(_snap(pixels[first : start + _CHUNK_ROWS + _MIN_HEIGHT]), colour))
        gaps[start : start + _CHUNK_ROWS] = found[start - first :][:_CHUNK_ROWS]
    return gaps if gaps.any() else None


def _gap_colour(pixels: NDArray[Any]) -> NDArray[Any] | None:
    starts = np.linspace(0, max(0, len(pixels) - _RUN), min(_PROBES, len(pixels))).astype(int)
    runs = _snap(pixels[np.minimum(starts[:, None] + np.arange(_RUN), len(pixels) - 1)])
    flat = (runs == runs[:, :1]).all(axis=(1, 3))
    if flat.any(axis=1).mean() < _MIN_PRESENCE:
        return None
    colours, counts = np.unique(runs[:, 0][flat], axis=0, return_counts=True)
    colour = colours[counts.argmax()]
    same = _equal(runs[:, 0], colour)
    return colour if (same & flat).any(axis=1).mean() >= _MIN_PRESENCE and same.mean() <= _MAX_SHARE else None


def _snap(pixels: NDArray[Any]) -> NDArray[Any]:
    return _SNAPPED.take(pixels) if pixels.dtype == np.uint8 else pixels


def _equal(pixels: NDArray[Any], colour: NDArray[Any]) -> Mask:
    return np.logical_and.reduce([pixels[..., channel] == value for channel, value in enumerate(colour)])


def _tall_parts(same: Mask) -> Mask:
    """The upright runs of `same` that are, or lie beside, a part of a strip at least `_MIN_HEIGHT` rows tall."""
    runs = _runs(same, _RUN)
    beside = runs.copy()
    for shift in (1, 2, 4):  # A strip may drift by this many columns in all.
        beside |= np.roll(beside, shift, 1) | np.roll(beside, -shift, 1)
    return runs & _runs(beside, _MIN_HEIGHT)


def _runs(mask: Mask, height: int) -> Mask:
    """The pixels in an upright run of at least `height`, or of the whole image if that is shorter."""
    height = min(height, len(mask))
    steps: list[int] = []
    while (covered := sum(steps) + 1) < height:
        steps.append(min(covered, height - covered))
    for step in steps:
        mask = mask[step:] & mask[:-step]
    for step in steps:
        mask = np.pad(mask, ((step, 0), (0, 0))) | np.pad(mask, ((0, step), (0, 0)))
    return mask
