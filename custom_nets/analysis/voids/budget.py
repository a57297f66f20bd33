"""The memory that measuring a core takes, its phases and unsure voxels included."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path

from custom_nets.utils.conventions import LithosegError
from custom_nets.utils.memory_limits import usable_bytes

BYTES_PER_VOXEL, BYTES_PER_VOID_VOXEL = 8.5, 14
"""With one step at a time."""

_QUICK_BYTES_PER_VOID_VOXEL = 45  # With the searches along all axes, and the distances, at once.
_PROGRAM_BYTES = 0.6e9
_ASSUMED_POROSITY = 0.1


def check_memory(path: Path, shape: Sequence[int], fix: str, void_voxels: int | None = None) -> None:
    """Fails if measuring would take more memory than there is. Until voids are counted, a tenth is taken as void."""
    voxels = math.prod(shape)
    voids = _ASSUMED_POROSITY * voxels if void_voxels is None else void_voxels
    if (needed := _bytes(voxels, voids * BYTES_PER_VOID_VOXEL)) > (free := usable_bytes()):
        raise LithosegError(
            f"{path}: measuring it needs {needed / 1e9:.2f} GB of memory, and {free / 1e9:.2f} GB is free; {fix}."
        )


def is_tight(voxels: int, void_voxels: int) -> bool:
    """Whether the steps of measuring must take turns to fit."""
    return _bytes(voxels, void_voxels * _QUICK_BYTES_PER_VOID_VOXEL) > usable_bytes()


def _bytes(voxels: int, void_bytes: float) -> float:
    return _PROGRAM_BYTES + BYTES_PER_VOXEL * voxels + void_bytes
