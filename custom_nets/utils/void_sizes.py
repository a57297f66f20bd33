"""How voids are told apart and sized, in the metrics and the analysis alike."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal, cast

import cc3d
import numpy as np
from numpy.typing import NDArray

SIZE_CLASSES = ("micro", "small", "large")
SMALL_DIAMETERS_MM = (1.0, 5.0)
"""The equivalent diameters that bound the middle size class; both belong to it."""


def label_voids(mask: NDArray[np.bool_], connectivity: int) -> tuple[NDArray[Any], int]:
    """Each connected void's number from 1, and how many there are."""
    # Given bool, cc3d 4.1 runs out of labels on a densely speckled 2D mask with odd sides; given uint8 it does not.
    return cc3d.connected_components(
        mask.view(np.uint8), connectivity=cast(Literal[6, 26], connectivity), return_N=True
    )


def equivalent_diameters(voxels: NDArray[Any], spacing: Sequence[float]) -> NDArray[np.float64]:
    """The diameter of the sphere of equal volume, or with two spacings that of the disc of equal area."""
    measure = voxels * math.prod(spacing)
    return np.cbrt(6 * measure / math.pi) if len(spacing) == 3 else np.sqrt(4 * measure / math.pi)


def size_classes(diameters_mm: NDArray[np.float64]) -> NDArray[np.int_]:
    """Indices into `SIZE_CLASSES`."""
    lower_mm, upper_mm = SMALL_DIAMETERS_MM
    return (diameters_mm >= lower_mm).astype(int) + (diameters_mm > upper_mm)
