"""Pairs picks with planted planes, for the benchmarks and the tests."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

MIN_COVERAGE = 0.4
"""A plane that shows on less of the wall, at the image's top or bottom, counts neither as missed nor as found."""


def trace(sinusoid: Any) -> np.ndarray:
    """The rows of a pick or plane at every fifth degree."""
    angles = np.radians(np.arange(0, 360, 5) - sinusoid.apparent_azimuth_deg)
    return sinusoid.row + sinusoid.amplitude_px * np.cos(angles)


def pair_up(picks: Sequence[Any], planes: Sequence[Any]) -> list[tuple[int, int]]:
    """One to one, where the traces are within 3 rows and a tenth of the amplitude, as a mean around the hole."""
    misses = np.array(
        [
            [np.abs(trace(pick) - trace(plane)).mean() / (3 + 0.1 * plane.amplitude_px) for plane in planes]
            for pick in picks
        ]
    ).reshape(len(picks), len(planes))
    return [(i, j) for i, j in zip(*linear_sum_assignment(misses.clip(max=2)), strict=True) if misses[i, j] <= 1]


def turn_deg(one: Any, other: Any, roll_deg: float = 0) -> float:
    """The angle between two azimuths, after `one` is rolled."""
    return abs((one.apparent_azimuth_deg + roll_deg - other.apparent_azimuth_deg + 180) % 360 - 180)


def count_kept(whole: Sequence[Any], moved: Sequence[Any], rows: slice, roll_deg: float) -> tuple[int, int]:
    """How many of the picks of a log, and of its rolled `rows`, have a twin within 2 rows and 3°; and of how many.

    A trace that does not lie wholly within `rows` is not counted.
    """
    twins = np.array(
        [[abs(a.row - rows.start - b.row) <= 2 and turn_deg(a, b, roll_deg) <= 3 for b in moved] for a in whole], bool
    ).reshape(len(whole), len(moved))
    kept = [
        twin
        for picks, top, found in ((whole, rows.start, twins.sum(axis=1) > 0), (moved, 0, twins.sum(axis=0) > 0))
        for pick, twin in zip(picks, found, strict=True)
        if pick.amplitude_px <= pick.row - top <= rows.stop - rows.start - pick.amplitude_px
    ]
    return sum(kept), len(kept)
