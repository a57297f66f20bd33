"""Angles around a borehole, in radians from the left edge of its image."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray


def column_angles(columns: int) -> NDArray[np.float64]:
    """The azimuth of each column's middle."""
    return (np.arange(columns) + 0.5) * (2 * math.pi / columns)


def wrapped(angle: NDArray[Any]) -> NDArray[Any]:
    """The same direction, from −π to π."""
    return angle - np.rint(angle / (2 * math.pi)) * (2 * math.pi)
