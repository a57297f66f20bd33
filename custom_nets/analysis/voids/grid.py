"""The volume that the compiled loops walk: flat, with a border, so that a neighbour is always a fixed offset away."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from custom_nets.conventions import OUTSIDE

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Phases = NDArray[np.uint8]
Distances = NDArray[np.float32]

STEPS: Indices = np.array([step[::-1] for step in product((-1, 0, 1), repeat=3) if any(step)], np.int64)
"""The 26 neighbours as (x, y, z), in the order of memory: the first 13 come before the voxel."""

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function) -> _Function:
    """Compiles a loop at its first call, and keeps the result on disk wherever that is allowed."""
    try:
        return cast(_Function, numba.njit(function, nogil=True, cache=True, error_model="numpy"))
    except RuntimeError:
        return cast(_Function, numba.njit(function, nogil=True, error_model="numpy"))


@dataclass(frozen=True)
class Grid:
    """Voxels of `ROCK`, `VOID` and `OUTSIDE`, with x running fastest.

    Attributes:
        shape: (x, y, z), with a border of one `OUTSIDE` voxel on every side.
        spacing: in any one unit, which is then that of every result.
    """

    phases: Phases
    shape: Indices
    spacing: Floats

    @classmethod
    def around(cls, phases: Phases, spacing: Sequence[float]) -> Grid:
        padded = np.pad(phases.T, 1, constant_values=OUTSIDE)
        return cls(padded.ravel(), np.array(padded.shape[::-1], np.int64), np.array(spacing, float))

    @property
    def strides(self) -> Indices:
        return np.cumprod([1, *self.shape[:2]], dtype=np.int64)

    @property
    def spanned(self) -> NDArray[np.bool_]:
        """Which axes have more than one voxel. Nothing is known across a single slice."""
        return self.shape > 3

    @property
    def finest(self) -> float:
        return float(self.spacing[self.spanned].min(initial=self.spacing.max()))

    def volume(self, flat: NDArray[Any]) -> NDArray[Any]:
        """A view with axes (x, y, z), the border included."""
        return flat.reshape(self.shape, order="F")

    def inner(self, flat: NDArray[Any]) -> NDArray[Any]:
        return self.volume(flat)[1:-1, 1:-1, 1:-1]

    def points(self, indices: Indices) -> Indices:
        """(n, 3) voxel coordinates, from the border's corner."""
        return indices[:, None] // self.strides % self.shape

    def at(self, flat: NDArray[Any], points: NDArray[Any]) -> NDArray[Any]:
        """The values at the voxels nearest to `points` (..., 3). What lies beyond the border counts as on it."""
        return flat[np.clip(np.rint(points).astype(np.int64), 0, self.shape - 1) @ self.strides]
