"""Masks with eight voxels to a byte, on which morphology is several times faster."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Bits = NDArray[np.uint8]
"""A mask (z, y, x), packed along x."""


def pack(mask: NDArray[Any]) -> Bits:
    """From a mask (x, y, z)."""
    return np.packbits(mask.T, axis=2)


def unpack(bits: Bits, columns: int) -> NDArray[np.bool_]:
    """The mask (x, y, z) that is so many `columns` wide."""
    return np.unpackbits(bits, axis=2, count=columns).view(bool).T


def dilated(bits: Bits, steps: int = 1) -> Bits:
    """With all that `steps` moves to any of the 26 neighbours reach."""
    for _ in range(steps):
        grown = bits | bits << np.uint8(1) | bits >> np.uint8(1)
        grown[:, :, 1:] |= bits[:, :, :-1] << 7
        grown[:, :, :-1] |= bits[:, :, 1:] >> 7
        for axis in (0, 1):
            before, after = grown.swapaxes(0, axis), (grown := grown.copy()).swapaxes(0, axis)
            after[1:] |= before[:-1]
            after[:-1] |= before[1:]
        bits = grown
    return bits
