"""What the curves beside an image say: the depth of its rows, and the hole's direction and diameter."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from custom_nets.io.logs.depths import on_even_grid
from custom_nets.io.logs.image_log import Floats, HoleCurves, ImageLog, is_null
from custom_nets.io.logs.names import VERTICAL, depth_tail, metres_per_unit, unit_length_m

# The surest names come first. AZ, AZI1 and P1AZ are the azimuth of a pad, not of the hole.
_INCLINATIONS = ("DEVI", "DEV", "HDEV", "SDEV", "INC", "INCL", "INCLINATION", "DEVIATION", "TILT")
_AZIMUTHS = ("HAZI", "HAZIM", "HAZ", "DAZ", "AZIM", "AZI", "AZM", "AZIMUTH")
_CALLIPER = re.compile(r"C[12]|H?CAL[I\dXY]?|CALL?IPER|UCAV")
_NOT_THE_HOLE = re.compile(r"\b(pad|dip|relative|magnetic field|standard|radius|differential)\b", re.I)


@dataclass(frozen=True)
class Curve:
    """One value for each row of a table, as its file lists them."""

    name: str
    unit: str
    values: Floats
    description: str = ""

    @property
    def is_vertical(self) -> bool:
        return bool(VERTICAL.search(f"{self.name} {self.unit}") or re.search("(?i)true vert", self.description))


Frame = Sequence[Curve]
"""Curves that share their rows. The first is the index, and a depth."""


def is_depth(name: str, unit: str = "") -> bool:
    """Whether a curve is a depth, by its name or, for an index, by its unit."""
    return depth_tail(name) is not None or unit_length_m(unit) is not None


def describes_hole(name: str) -> bool:
    """Whether a curve of this name may be an inclination, an azimuth or a calliper."""
    return name.upper() in _INCLINATIONS + _AZIMUTHS or bool(_CALLIPER.fullmatch(name.upper()))


def is_wanted(name: str, unit: str) -> bool:
    """Whether a curve beside the index may be of use."""
    return describes_hole(name) or (is_depth(name) and unit_length_m(unit) is not None)


def with_curves(log: ImageLog, frames: Sequence[Frame], depth_unit: str | None) -> ImageLog:
    """`log` at the depths of the first frame, which is its own, and with the hole's curves from any frame."""
    if not frames:
        return log
    unit_m = metres_per_unit(log.path, (depth := _depth(frames[0])).unit, depth_unit)
    log = replace(on_even_grid(log, depth.values, unit_m or 1), depth_unit_m=unit_m)
    assert log.top_m is not None and log.step_m is not None
    if unit_m is None or depth.is_vertical:
        return replace(log, top_m=None, step_m=None, vertical_m=(log.top_m, log.step_m) if unit_m else None)
    direction = calliper = None
    for frame in frames:
        if not (index := _depth(frame)).is_vertical:
            rows = (index.values * (unit_length_m(index.unit) or unit_m) - log.top_m) / log.step_m
            rows[is_null(index.values)] = np.nan
            own = [one for one in frame if not _NOT_THE_HOLE.search(one.description) and not is_null(one.values).all()]
            direction, calliper = direction or _direction(own, rows), calliper or _calliper(own, rows)
    return replace(log, direction=direction, calliper=calliper)


def _depth(frame: Frame) -> Curve:
    """The index or, if that is a vertical depth, a measured one beside it."""
    return next((one for one in frame if (one is frame[0] or is_depth(one.name)) and not one.is_vertical), frame[0])


def _direction(frame: Frame, rows: Floats) -> HoleCurves | None:
    named = {one.name.upper(): one for one in frame}
    pair = [found[0] for names in (_INCLINATIONS, _AZIMUTHS) if (found := [named[n] for n in names if n in named])]
    if len(pair) < 2:
        return None
    inclination, azimuth = (np.degrees(one.values) if "rad" in one.unit.lower() else one.values for one in pair)
    azimuth = np.where(inclination == 0, 0, azimuth)  # A vertical hole has no azimuth.
    return _valid(pair, rows, np.array([inclination, azimuth]), (abs(inclination - 90) <= 90) & (abs(azimuth) <= 360))


def _calliper(frame: Frame, rows: Floats) -> HoleCurves | None:
    """Its unit must be a length, since C1 and C2 are also gases."""
    if not (arms := [one for one in frame if _CALLIPER.fullmatch(one.name.upper()) and unit_length_m(one.unit)]):
        return None
    diameters_mm = np.array([one.values * 1000 * (unit_length_m(one.unit) or 0) for one in arms])
    return _valid(arms, rows, diameters_mm, ((diameters_mm >= 20) & (diameters_mm <= 10_000)).all(axis=0))


def _valid(curves: Frame, rows: Floats, values: Floats, valid: ArrayLike) -> HoleCurves | None:
    """The `valid` samples by rising row, if there are several."""
    at = np.flatnonzero(np.isfinite(rows) & np.asarray(valid))
    at = at[np.argsort(rows[at])]
    return HoleCurves(" and ".join(one.name for one in curves), rows[at], values[:, at]) if len(at) > 1 else None
