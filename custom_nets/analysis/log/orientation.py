"""From a plane's dip against the hole to its true dip. Angles are in degrees, and axes are north, east and down."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

SURVEY_REACH_M = 50
"""How far above its first station and below its last a survey still holds."""

_VERTICAL_DEG = 1e-6


def true_dip(
    apparent_dip: ArrayLike,
    apparent_azimuth: ArrayLike,
    inclination: ArrayLike,
    azimuth: ArrayLike,
    north: bool = False,
) -> tuple[Floats, Floats]:
    """The dip and dip azimuth of planes in a hole of the given `inclination` and `azimuth`.

    Args:
        apparent_azimuth: of the trace's deepest point, clockwise from the high side; from north in a vertical hole.
        north: it is from north as projected on the hole's cross-section. A level hole along north has none: NaN.

    Example:
        >>> [round(float(v), 3) for v in true_dip(60.36961, 315.2664, 88.68559, 131.8563)]
        [51.048, 3.732]
    """
    a, b, tilt, heading = np.radians(np.broadcast_arrays(apparent_dip, apparent_azimuth, inclination, azimuth))
    heading = np.where(tilt < np.radians(_VERTICAL_DEG), 0, heading)
    along, high = _direction(tilt, heading), _direction(tilt + np.pi / 2, heading)
    right = np.cross(along, high, axis=0)
    if north:
        b = b + np.where(np.hypot(right[0], high[0]) > 1e-6, np.arctan2(right[0], high[0]), np.nan)
    normal = np.cos(a) * along - np.sin(a) * (np.cos(b) * high + np.sin(b) * right)
    dip, pole = _angles(np.where(normal[2] < 0, -normal, normal))
    return dip, (pole + 180) % 360


def hole_orientation(
    depths_m: Floats, stations_m: Floats, inclination: Floats, azimuth: Floats
) -> tuple[Floats, Floats]:
    """The inclination and azimuth at `depths_m`, and NaN beyond the survey's reach. One station holds everywhere.

    Directions are interpolated, not angles, so the hole may pass through north or through the vertical.
    """
    directions = _direction(np.radians(inclination), np.radians(azimuth))
    between = np.stack([np.interp(depths_m, stations_m, part) for part in directions])
    if len(stations_m) > 1:
        between[:, (depths_m < stations_m[0] - SURVEY_REACH_M) | (depths_m > stations_m[-1] + SURVEY_REACH_M)] = np.nan
    return _angles(between)


def _direction(tilt: Floats, heading: Floats) -> Floats:
    return np.stack([np.sin(tilt) * np.cos(heading), np.sin(tilt) * np.sin(heading), np.cos(tilt)])


def _angles(vector: Floats) -> tuple[Floats, Floats]:
    north, east, down = vector
    return np.degrees(np.arctan2(np.hypot(north, east), down)), np.degrees(np.arctan2(east, north)) % 360
