"""Consecutive pictures of one hole, such as ``0-1m.jpg`` and ``1-2m.jpg``, as one log."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from custom_nets.io.logs.depths import on_even_grid
from custom_nets.io.logs.image_log import ImageLog, check_limit
from custom_nets.io.logs.names import unit_length_m
from custom_nets.utils.conventions import LithosegError

_NUMBER = r"(\d+(?:[.,]\d+)?)"
_RANGE = re.compile(
    rf"(?<![\d.,])(?={_NUMBER} ?(?:m|ft)?(?:[ _]*(?:[-–~]|to)[ _]*|_(?=[\d.,]+(?:m|ft))){_NUMBER} ?(m|ft)?)"
)


def named_depths(path: Path) -> tuple[float, float, str] | None:
    """The top, the bottom and any unit that a file's name gives: the last such range, or the last with a unit."""
    found = [
        (*(float(end.replace(",", ".")) for end in ends), unit) for *ends, unit in _RANGE.findall(path.stem.lower())
    ]
    ranges = [(top, bottom, unit) for top, bottom, unit in reversed(found) if top < bottom]
    return max(ranges, key=lambda one: bool(one[2]), default=None)


def join_pictures(logs: Sequence[ImageLog], depth_unit: str | None) -> ImageLog:
    """One log, named after their folder: at the depths that their names give, or else in the order of their numbers."""
    folder, named = logs[0].path.parent, {log.path: span for log in logs if (span := named_depths(log.path))}
    for stray in (log.path for log in logs if named and log.path not in named):
        raise LithosegError(
            f"{stray}: its name gives no depths, as the others' do; rename it as 0-1m, or move it away."
        )
    logs = sorted(
        logs, key=lambda log: (named.get(log.path), list(map(int, re.findall(r"\d+", log.path.stem))), log.path)
    )
    for above, below in pairwise(log.path for log in logs if named):
        (top, bottom, unit), (next_top, _, next_unit) = named[above], named[below]
        if unit != next_unit or next_top < (top + bottom) / 2:
            problem = "have different units" if unit != next_unit else "cover the same depths"
            raise LithosegError(f"{folder}: {above.name} and {below.name} {problem}; give each hole its own folder.")
    joined = _stacked(folder, logs).noting(
        f"it is {len(logs)} pictures, from {logs[0].path.name} to {logs[-1].path.name}."
    )
    if cut := sum(bool(np.any(log.margins)) for log in logs):
        joined = joined.noting(f"{cut} of its pictures were cut to their image; --track gives other limits.")
    if not named:
        return joined
    unit_m = unit_length_m(named[logs[0].path][2] or depth_unit or "")
    depths = [np.linspace(*named[log.path][:2], len(log.pixels), endpoint=False) for log in logs]
    joined = replace(on_even_grid(joined, np.concatenate(depths), unit_m or 1), depth_unit_m=unit_m)
    return joined if unit_m else replace(joined, top_m=None, step_m=None)


def _stacked(folder: Path, logs: Sequence[ImageLog]) -> ImageLog:
    """Each goes once around the hole, so a narrower picture is stretched to the widest."""
    _, width, channels = np.max([log.pixels.shape for log in logs], axis=0)
    check_limit(folder, rows := sum(len(log.pixels) for log in logs), width)
    pixels = np.empty((rows, width, channels), np.result_type(*(log.pixels for log in logs)))
    nulls, top = np.zeros((rows, width), bool), 0
    for log in logs:
        columns = (2 * np.arange(width) + 1) * log.pixels.shape[1] // (2 * width)
        part = slice(top, top := top + len(log.pixels))
        pixels[part], nulls[part] = log.pixels[:, columns], False if log.nulls is None else log.nulls[:, columns]
    return ImageLog(folder, pixels, nulls if nulls.any() else None)
