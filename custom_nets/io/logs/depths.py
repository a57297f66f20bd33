"""From the depths that a file lists to rows that are evenly spaced, shallowest first."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from custom_nets.io.logs.image_log import MIN_SIDE, Floats, ImageLog, blocks, check_size, is_null
from custom_nets.utils.conventions import LithosegError

_GAP_STEPS = 1.75
_GAP_PIXELS = 2**26


def on_even_grid(log: ImageLog, depths: Floats, unit_m: float = 1) -> ImageLog:
    """`log` with each row at its depth. Rows that share a place are averaged, and gaps become null rows."""
    known = ~is_null(depths)
    given = depths[known].astype(np.float64)
    if len(given) < 2 or not np.ptp(given):
        raise LithosegError(f"{log.path}: its depths are null or all the same; export it with a depth for each row.")
    if given.max() <= 0:  # Elevations fall with depth, and sorting them would turn every dip around.
        raise LithosegError(f"{log.path}: its depths are negative, as elevations are; export it with measured depths.")
    listed = _interpolated(given, known)
    order = np.arange(len(listed))[:: 1 if given[0] <= given[-1] else -1]
    order = order[np.argsort(listed[order], kind="stable")]
    listed, decimal = listed[order], _last_decimal(given)
    depth = _evened(listed, decimal)

    steps = np.diff(depth)
    step = steps[(steps > (usual := _usual_step(depth)) / 4) & (steps < _GAP_STEPS * usual)].mean()
    # Off the exact half, so that rounding noise cannot send neighbours to one row.
    places = np.floor((depth - depth[0]) / step + 0.501)
    rows, columns = int(places[-1]) + 1, log.pixels.shape[1]
    if (rows - len(depth)) * columns > max(_GAP_PIXELS, len(depth) * columns):
        above, below = listed[steps.argmax() :][:2]
        raise LithosegError(
            f"{log.path}: its depth jumps from {above:.10g} to {below:.10g}, too far for a step of {step:g}; "
            "correct that depth, or split the file there."
        )
    check_size(log.path, rows, columns)
    file_rows = places.astype(np.intp)
    identity = np.array_equal(file_rows, np.arange(len(depth)))
    if not (identity and np.array_equal(order, file_rows)):
        log = _resampled(log, order, file_rows, _gaps(steps, step) & (np.diff(listed) > 1.1 * decimal))
    top_m, step_m = (round(float(value * unit_m), 12) for value in (depth[0], step))
    return replace(log, top_m=round(top_m, 9), step_m=step_m, file_rows=None if identity else file_rows)


def _interpolated(given: Floats, known: NDArray[np.bool_]) -> Floats:
    """A depth for every row: one that has none keeps its place among its neighbours."""
    rows, at = np.arange(len(known)), np.flatnonzero(known)
    slopes = np.diff(given) / np.diff(at)
    return np.interp(rows, at, given) + (rows - rows.clip(at[0], at[-1])) * (np.median(slopes) or slopes.mean())


def _last_decimal(depth: Floats) -> float:
    """The power of ten that the depths may have been rounded to."""
    return next((10.0**-n for n in range(7) if np.abs(depth - depth.round(n)).max() < 10.0**-n / 100), 0)


def _usual_step(depth: Floats) -> float:
    steps = np.diff(np.unique(depth.round(9)))
    return float(np.quantile(steps, 0.5, method="lower"))


def _evened(depth: Floats, decimal: float) -> Floats:
    """Rising depths without their rounding and jitter, one run between gaps at a time."""
    usual = _usual_step(depth)
    starts = np.flatnonzero(np.diff(depth) > max(_GAP_STEPS * usual, usual + 1.1 * decimal)) + 1
    return np.maximum.accumulate(np.concatenate([_evened_run(run, decimal) for run in np.split(depth, starts)]))


def _evened_run(depth: Floats, decimal: float) -> Floats:
    if len(depth) < MIN_SIDE:
        return depth
    if (line := _ramp(depth, decimal)) is not None:
        return line
    levels, first, level, counts = np.unique(depth, return_index=True, return_inverse=True, return_counts=True)
    if len(levels) < MIN_SIDE:
        return depth
    if np.median(counts) >= 2 and _usual_step(levels) < 1.1 * decimal:
        # Rounded, and not even: rows that show one depth share out the interval that rounds to it.
        return depth + decimal * ((np.arange(len(depth)) - first[level] + 0.5) / counts[level] - 0.5)
    return depth if (line := _ramp(levels, decimal)) is None else line[level]


def _ramp(depth: Floats, decimal: float) -> Floats | None:
    """The straight line through `depth`, if jitter or rounding to `decimal` explains all that departs from it."""
    rows = np.arange(len(depth)) - (len(depth) - 1) / 2
    step = rows @ (depth - depth[0]) / (rows @ rows)
    line = depth.mean() + step * rows
    steps, spread = np.diff(depth), np.ptp(depth - line)
    jitter = spread < step and steps.min() > step / 4 and steps.max() < _GAP_STEPS * step
    # Rounding repeats or skips a value often and regularly. A stall or a lost row does so once.
    odd = np.count_nonzero(np.abs(steps - decimal) > decimal / 2)
    rounding = step > 0 and spread < 1.25 * decimal and odd >= min(8, len(steps) / 2)
    return line if jitter or rounding else None


def _gaps(steps: Floats, step: float) -> NDArray[np.bool_]:
    """Which steps skip rows, and are not merely part of a stretch that was sampled more coarsely."""
    nearby = np.median(np.lib.stride_tricks.sliding_window_view(np.pad(steps, 4), 9), axis=1)
    return steps >= _GAP_STEPS * np.maximum(nearby, step)


def _resampled(log: ImageLog, order: NDArray[np.intp], places: NDArray[np.intp], gaps: NDArray[np.bool_]) -> ImageLog:
    """Row `order[i]` moves to `places[i]`. A row that gets none is null in a gap, and elsewhere copies the nearest."""
    grid = np.arange(places[-1] + 1)
    first, end = np.searchsorted(places, grid), np.searchsorted(places, grid, "right")
    empty = first == end
    source = order[first - (empty & (grid - places[first - 1] < places[first] - grid))]
    pixels = log.pixels[source]
    nulls = np.zeros(pixels.shape[:2], bool) if log.nulls is None else log.nulls[source]
    nulls[empty & gaps[first - 1]] = True
    shared = np.flatnonzero(end - first > 1)
    for block in blocks(len(shared)):
        rows = shared[block]
        counts = (end - first)[rows]
        starts = counts.cumsum() - counts
        members = order[np.repeat(first[rows] - starts, counts) + np.arange(counts.sum())]
        values = log.pixels[members]
        valid = np.ones(values.shape[:2], bool) if log.nulls is None else ~log.nulls[members]
        weights = np.add.reduceat(valid, starts, dtype=np.intp)
        total = np.add.reduceat(np.where(valid[..., None], values, 0), starts, dtype=np.float64)
        mean = total / np.maximum(weights, 1)[..., None]
        pixels[rows], nulls[rows] = mean if pixels.dtype.kind == "f" else mean.round(), weights == 0
    return replace(log, pixels=pixels, nulls=nulls if nulls.any() else None)
