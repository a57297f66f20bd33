"""Fracture density along a hole. Wall that was not imaged counts neither as rock nor as fracture."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets.analysis.log.dips import Hole
from custom_nets.analysis.log.orientation import Floats
from custom_nets.analysis.sinusoids import Sinusoid

Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]

WINDOW_ROWS = 500
"""The default interval, and the interval of a log without a step."""

TERZAGHI_CAP = 10
"""The largest weight, reached at an apparent dip of 84.3°."""

_LEAST_WALL = 0.15  # No plane is picked on a smaller share of the circumference.
_TRACE_POINTS = 360


@dataclass(frozen=True)
class Tally:
    """What each row of a log holds. Each array is (rows,).

    Attributes:
        wall_px, fracture_px: the pixels that were imaged, and those of them in the mask.
        logged: whether enough of the wall was imaged to pick a plane. Elsewhere the next three are 0.
        picks, weights: the count of the picks centred on it, and the sum of their Terzaghi weights if known.
        trace: the length of the picks' traces in it, in metres if the pixel's size is known and else in pixels.
    """

    columns: int
    wall_px: Indices
    fracture_px: Indices
    logged: Mask
    picks: Indices
    weights: Floats | None
    trace: Floats


def terzaghi_weight(apparent_dip_deg: Floats) -> Floats:
    """How many planes a line along their normal meets, for each that the hole meets over the same length."""
    return 1 / np.maximum(np.cos(np.radians(apparent_dip_deg)), 1 / TERZAGHI_CAP)


def is_logged(logged: Mask, rows: Floats) -> Mask:
    """Which of the fractional `rows` lie within the log, on one of its `logged` rows."""
    return np.pad(logged, 1)[np.clip(np.rint(rows).astype(np.intp) + 1, 0, len(logged) + 1)]


def tally_rows(
    mask: Mask, nulls: Mask | None, sinusoids: Sequence[Sinusoid], apparent_dip_deg: Floats | None, hole: Hole
) -> Tally:
    """Measures a (rows, columns) mask, which is clear on `nulls`, and its picks."""
    rows, columns = mask.shape
    wall_px = np.full(rows, columns) - (0 if nulls is None else np.count_nonzero(nulls, axis=1))
    logged = wall_px >= _LEAST_WALL * columns
    centres = np.array([sinusoid.row for sinusoid in sinusoids])
    counted = is_logged(logged, centres)
    at = np.rint(centres[counted]).astype(np.intp)
    weights = None
    if apparent_dip_deg is not None:
        weights = np.bincount(at, terzaghi_weight(apparent_dip_deg[counted]), rows).astype(float)
    trace = _trace_lengths(mask.shape, nulls, sinusoids, _pixel_m(hole, columns) or (1, 1))
    fracture_px = np.count_nonzero(mask, axis=1)
    return Tally(columns, wall_px, fracture_px, logged, np.bincount(at, minlength=rows), weights, trace * logged)


def intervals(rows: int, hole: Hole, window_m: float) -> tuple[Indices, Floats | None]:
    """The edges of the intervals, as rows, and as the multiples of `window_m` that they stand for if depth is known."""
    if hole.step_m is None:
        return np.append(np.arange(0, rows, WINDOW_ROWS), rows), None
    # A row that lies on an edge belongs below it, however its depth was rounded.
    index = np.floor(((hole.top_m or 0) + (np.arange(rows) + 1e-3) * hole.step_m) / window_m)
    edges = np.arange(index[0], index[-1] + 2)
    return np.searchsorted(index, edges), None if hole.top_m is None else edges * window_m


def densities(tally: Tally, edges: Indices, hole: Hole) -> dict[str, NDArray[Any]]:
    """The columns that `hole` allows, for the intervals between the rows `edges`. What was not imaged is NaN."""

    def total(values: NDArray[Any]) -> NDArray[Any]:
        return np.diff(np.append(0, np.cumsum(values))[edges])

    def per(values: NDArray[Any], extent: NDArray[Any]) -> Floats:
        return total(values) / np.where(extent > 0, extent, np.nan)

    wall_px, logged_rows, logged_px = total(tally.wall_px), total(tally.logged), total(tally.wall_px * tally.logged)
    table = {"imaged_share": per(tally.wall_px, np.diff(edges) * tally.columns), "pick_count": total(tally.picks)}
    if hole.step_m is None:
        table |= {"logged_rows": logged_rows, "p10_per_1000_rows": per(tally.picks, logged_rows / 1000)}
    else:
        table |= {"logged_m": logged_rows * hole.step_m, "p10_per_m": per(tally.picks, logged_rows * hole.step_m)}
    if tally.weights is not None:
        table["p10_corrected_per_m"] = per(tally.weights, table["logged_m"])
    if pixel_m := _pixel_m(hole, tally.columns):
        table["p21_per_m"] = per(tally.trace, logged_px * math.prod(pixel_m))
    else:
        table["p21_per_1000_px"] = per(tally.trace, logged_px / 1000)
    return table | {"areal_porosity": per(tally.fracture_px, wall_px)}


def _pixel_m(hole: Hole, columns: int) -> tuple[float, float] | None:
    """A pixel's height and width on the wall."""
    if hole.step_m is None or hole.diameter_mm is None:
        return None
    return hole.step_m, math.pi * hole.diameter_mm / 1000 / columns


def _trace_lengths(
    shape: tuple[int, ...], nulls: Mask | None, sinusoids: Sequence[Sinusoid], pixel: tuple[float, float]
) -> Floats:
    """For each row, the arc of every sinusoid on its imaged wall, times the share of that which the mask shows."""
    points = shape[1] * math.ceil(_TRACE_POINTS / shape[1])
    angles, columns = (np.arange(points) + 0.5) * 2 * np.pi / points, np.arange(points) * shape[1] // points
    lengths = np.zeros(shape[0])
    for sinusoid in sinusoids:
        phase = angles - math.radians(sinusoid.apparent_azimuth_deg)
        rows = np.rint(sinusoid.row + sinusoid.amplitude_px * np.cos(phase)).astype(np.intp)
        arcs = np.hypot(2 * np.pi * sinusoid.amplitude_px * np.sin(phase) * pixel[0], shape[1] * pixel[1]) / points
        seen = (rows >= 0) & (rows < shape[0])
        if nulls is not None:
            seen[seen] = ~nulls[rows[seen], columns[seen]]
        np.add.at(lengths, rows[seen], sinusoid.coverage * arcs[seen])
    return lengths
