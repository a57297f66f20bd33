"""From what a job is given to the wall that is segmented: upright, once around the hole, between the wanted depths."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from custom_nets.io.logs import ImageLog, read_log
from custom_nets.io.logs.formats import is_table
from custom_nets.io.logs.image_log import MIN_SIDE, HoleCurves
from custom_nets.io.logs.series import join_pictures, named_depths
from custom_nets.io.sources import open_log, pictures_to_join
from custom_nets.options.logs import LogOptions
from custom_nets.transforms.image_track import Span, find_layout, runs_across
from custom_nets.utils.conventions import TURNS, LithosegError


def open_wall(image: Any, options: LogOptions) -> ImageLog:
    """Reads a path or an array or, with ``join``, the pictures of one hole."""
    if pictures := options.join and pictures_to_join(image):
        log = join_pictures([_wall(read_log(path), options) for path in pictures], options.depth_unit)
    else:
        log = _wall(open_log(image, options.channel, options.depth_unit), options)
        if log.step_m is options.step_m is None and (span := named_depths(log.path)) and span[2]:
            log = log.noting("--join true would read its depths from its name, and join it to its neighbours.")
    return log if options.from_m is options.to_m is None else _interval(log, options)


def _wall(log: ImageLog, options: LogOptions) -> ImageLog:
    if options.turn:
        log = _turned(log, options.turn)
    if isinstance(options.track, tuple):
        log = _cut(log, *_given_track(log, options.track))
    elif options.track != "all" and not is_table(log.path):
        log = _found_track(log, check_turn=not options.turn)
    return _without_closing_column(log)


def _turned(log: ImageLog, turn: str) -> ImageLog:
    if turn != "none" and (is_table(log.path) and (log.step_m or log.vertical_m or not log.depth_unit_m)):
        raise LithosegError(f"{log.path}: it has a depth for each row, so it cannot be turned; leave out --turn.")

    def turned(values: Any) -> Any:
        return np.ascontiguousarray(values.swapaxes(0, 1) if turn == "transpose" else np.rot90(values, TURNS[turn]))

    return replace(log, pixels=turned(log.pixels), nulls=None if log.nulls is None else turned(log.nulls), turn=turn)


def _found_track(log: ImageLog, check_turn: bool) -> ImageLog:
    layout = find_layout(log.pixels)
    (top, bottom), (left, right) = layout.rows, layout.tracks[0]
    if check_turn and runs_across(log.pixels[top:bottom, left : layout.tracks[-1][1]]):
        raise LithosegError(
            f"{log.path}: its depth seems to run across, not down; add --turn right if its top is at the left, "
            "--turn left if it is at the right, --turn transpose for an array of (azimuth, depth), or --turn none."
        )
    rows = f",{top}:{bottom}" * (bottom - top < len(log.pixels))
    if len(layout.tracks) > 1:
        choices = " or ".join(f"--track {first}:{stop}{rows}" for first, stop in layout.tracks)
        raise LithosegError(
            f"{log.path}: it shows {len(layout.tracks)} images side by side; choose one with {choices}, "
            "or add --track all if it is one."
        )
    if layout.in_doubt:
        raise LithosegError(
            f"{log.path}: it has margins, and where they end and the wall begins is unclear; give the columns from 0° "
            f"to 360°, as in --track {left}:{right}{rows}, or --track all if the blank edges are gaps in the wall."
        )
    return _cut(log, layout.rows, layout.tracks[0])


def _given_track(log: ImageLog, track: tuple[Span, ...]) -> tuple[Span, Span]:
    height, width = log.pixels.shape[:2]
    columns, rows = (*track, (0, height))[:2]
    if is_table(log.path) or log.step_m:
        raise LithosegError(f"{log.path}: it is no plot; leave out --track, and cut it with --from_m and --to_m.")
    if columns[1] > width or rows[1] > height:
        raise LithosegError(f"{log.path}: it has {width} columns and {height} rows; give a --track within them.")
    return rows, columns


def _cut(log: ImageLog, rows: Span, columns: Span) -> ImageLog:
    height, width = log.pixels.shape[:2]
    if (rows, columns) == ((0, height), (0, width)):
        return log
    margins = (rows[0], height - rows[1]), (columns[0], width - columns[1])
    return replace(_part(log, slice(*rows), slice(*columns)), margins=margins).noting(
        f"the image is columns {columns[0]}:{columns[1]} and rows {rows[0]}:{rows[1]} of the picture, and rows "
        "and depths count from its top; --track gives other limits."
    )


def _without_closing_column(log: ImageLog) -> ImageLog:
    """Some programs repeat the column of 0° at 360°."""
    width, some = log.pixels.shape[1], log.pixels[:: 1 + len(log.pixels) // 4096]

    def same(one: int, other: int) -> bool:
        return np.array_equal(some[:, one], some[:, other], equal_nan=some.dtype.kind == "f")

    if width <= MIN_SIDE or log.file_columns is not None or not same(0, -1):
        return log
    # In a gap, or a picture that was enlarged, other neighbours are the same too.
    if same(0, 1) or same(1, 2) or same(-1, -2) or len(np.unique(some[:, 0], axis=0)) < MIN_SIDE:
        return log
    log = replace(_part(log, slice(None), slice(-1)), file_columns=np.arange(width) % (width - 1))
    return log.noting("its last column repeats its first, and is left out.")


def _interval(log: ImageLog, options: LogOptions) -> ImageLog:
    """The rows from ``from_m`` to ``to_m``."""
    top_m, step_m = log.depths(options.top_m, options.step_m, is_vertical=options.inclination_deg == 0)
    if top_m is None or step_m is None:
        fix = "--top_m and --step_m" if log.depth_unit_m else "--depth_unit"
        raise LithosegError(f"{log.path}: its depths are unknown, and --from_m and --to_m need them; add {fix}.")
    from_m, to_m = (far if end is None else end for end, far in ((options.from_m, -math.inf), (options.to_m, math.inf)))
    rows = len(log.pixels)
    first, stop = np.searchsorted(top_m + (np.arange(rows) + 1e-3) * step_m, (from_m, to_m)).tolist()
    if stop - first < MIN_SIDE or (log.nulls is not None and log.nulls[first:stop].all()):
        raise LithosegError(
            f"{log.path}: it runs from {top_m:.2f} to {top_m + rows * step_m:.2f} m, with next to no image between "
            "--from_m and --to_m; change them."
        )

    def moved(curves: HoleCurves | None) -> HoleCurves | None:
        return curves and replace(curves, rows=curves.rows - first)

    kept = log.file_rows
    return replace(
        _part(log, slice(first, stop), slice(None)),
        top_m=round(top_m + first * step_m, 9),
        step_m=step_m,
        interval_m=(from_m, to_m),
        file_rows=None if kept is None else kept[(first <= kept) & (kept < stop)] - first,
        margins=((0, 0), log.margins[1]),
        direction=moved(log.direction),
        calliper=moved(log.calliper),
    )


def _part(log: ImageLog, rows: slice, columns: slice) -> ImageLog:
    """A copy, so that the rest is freed. Colour that was only in the margins goes with them."""
    pixels, nulls = log.pixels[rows, columns], None if log.nulls is None else log.nulls[rows, columns]
    if (pixels[..., 1:] == pixels[..., :1]).all():
        pixels = pixels[..., :1]
    return replace(log, pixels=pixels.copy(), nulls=nulls.copy() if nulls is not None and nulls.any() else None)
