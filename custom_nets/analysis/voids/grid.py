"""The volume that the compiled loops walk: flat, with a border, so that a neighbour is always a fixed offset away.

A voxel's *index* is its place in that volume. Labels, distances and the like are kept for the void voxels alone, in
the same order: a void voxel's *slot* is its place among them. That takes a fraction of the memory, and of the time.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from custom_nets.utils.compiling import compiled
from custom_nets.utils.conventions import OUTSIDE, VOID

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Phases = NDArray[np.uint8]
Distances = NDArray[np.float32]
Labels = NDArray[np.uint32]
Directory = NDArray[np.uint64]

FILL_BLOCK = 8
"""The side of the blocks for which the open share of void voxels is known."""

STEPS: Indices = np.array([step[::-1] for step in product((-1, 0, 1), repeat=3) if any(step)], np.int64)
"""The 26 neighbours as (x, y, z), in the order of memory: the first 13 come before the voxel."""


@dataclass(frozen=True)
class Grid:
    """Voxels of `ROCK`, `VOID` and `OUTSIDE`, with x running fastest.

    Attributes:
        directory: for each 64 voxels, a bit for each that is void, and the count of void voxels before them.
        shape: (x, y, z), with a border of one `OUTSIDE` voxel on every side.
        spacing: in any one unit, which is then that of every result.
    """

    phases: Phases
    directory: Directory
    shape: Indices
    spacing: Floats

    @classmethod
    def around(cls, phases: Phases, spacing: Sequence[float]) -> Grid:
        padded = np.pad(phases.T, 1, constant_values=OUTSIDE)
        flat = padded.ravel()
        return cls(flat, _directory(flat), np.array(padded.shape[::-1], np.int64), np.array(spacing, float))

    @property
    def void_voxels(self) -> int:
        return int(self.directory[-1, 1])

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

    def slots(self, indices: Indices) -> Indices:
        """Each voxel's slot, or −1 if it is not void."""
        return _slots(self.directory, indices.ravel()).reshape(indices.shape)

    def nearest(self, points: NDArray[Any]) -> Indices:
        """The indices of the voxels nearest to `points` (..., 3). What lies beyond the border counts as on it."""
        return np.clip(np.rint(points).astype(np.int64), 0, self.shape - 1) @ self.strides

    def gather(self, volume: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
        """The void voxels' values in a (z, y, x) `volume`, by slot."""
        values = np.empty(self.void_voxels, dtype)
        for layer, voids, slots in self._layers():
            values[slots] = volume[layer][voids]
        return values

    def scatter(self, values: NDArray[Any]) -> NDArray[Any]:
        """The reverse, as (x, y, z) without the border, and with 0 off the voids."""
        volume = np.zeros(self.shape[::-1], values.dtype)
        for layer, voids, slots in self._layers():
            volume[layer][voids] = values[slots]
        return self.inner(volume.ravel())

    def _layers(self) -> Iterator[tuple[int, NDArray[np.bool_], slice]]:
        done = 0
        for layer, phases in enumerate(self.volume(self.phases).T):
            voids = phases == VOID
            yield layer, voids, slice(done, done := done + int(np.count_nonzero(voids)))


@compiled
def _directory(phases: Phases) -> Directory:
    directory, count = np.zeros((len(phases) // 64 + 2, 2), np.uint64), 0
    for word in range(len(directory)):
        directory[word, 1], bits = count, np.uint64(0)
        for bit in range(min(64, len(phases) - 64 * word)):
            void = phases[np.uint64(64 * word + bit)] == VOID
            bits |= np.uint64(void) << np.uint64(bit)
            count += void
        directory[word, 0] = bits
    return directory


@compiled
def voids_before(directory: Directory, index: int) -> int:
    """How many void voxels come before a voxel, which for a void voxel is its slot."""
    u = np.uint64
    bits = directory[u(index >> 6), 0] & ((u(1) << u(index & 63)) - u(1))
    # The compiler knows this way to count bits, and makes one instruction of it.
    bits -= (bits >> u(1)) & u(0x5555555555555555)
    bits = (bits & u(0x3333333333333333)) + ((bits >> u(2)) & u(0x3333333333333333))
    bits = (((bits + (bits >> u(4))) & u(0x0F0F0F0F0F0F0F0F)) * u(0x0101010101010101)) >> u(56)
    return np.int64(directory[u(index >> 6), 1] + bits)  # type: ignore[return-value]


@compiled
def slot_of(directory: Directory, index: Any) -> int:
    """A voxel's slot, or −1 if it is not void."""
    slot = voids_before(directory, index)
    return slot if (directory[np.uint64(index >> 6), 0] >> np.uint64(index & 63)) & np.uint64(1) else -1


@compiled
def _slots(directory: Directory, indices: Indices) -> Indices:
    slots = np.empty_like(indices)
    for n in range(len(indices)):
        slots[n] = slot_of(directory, indices[n])
    return slots
