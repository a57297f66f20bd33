"""The second of inference's two passes: the void mask of a surveyed scan, confined to the sample."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets.conventions import OUTSIDE
from custom_nets.transforms.first_pass import SurveyedScan

Mask = NDArray[np.bool_]

UNSURE = 2
"""What a slab's voxel adds to its 0 or 1 where the network is unsure."""

_CHUNK_VOXELS = 2**23


class Segmentation:
    """Turns slabs of what a network calls void into slabs of the mask. It can be iterated once.

    To a network the air around a core is one more void. Inside the outline, a film of it remains in the hollows of
    a rough surface. So within the outline's skin, only voids that lead on into the sample are kept.

    Attributes:
        void_voxels, sample_voxels: the counts so far.
    """

    def __init__(self, slabs: Iterable[NDArray[Any]], scan: SurveyedScan) -> None:
        self.slabs = slabs
        self.scan = scan
        self.outline = scan.outline
        self.shape = scan.source.shape
        self.void_voxels = 0
        self.sample_voxels = 0

    @property
    def porosity(self) -> float:
        return self.void_voxels / max(1, self.sample_voxels)

    def __iter__(self) -> Iterator[Mask]:
        return (voids for voids, _, _ in self._chunks())

    def array(self) -> Mask:
        """The whole mask, (x, y, z)."""
        return _join(list(self))

    def phases(self) -> tuple[NDArray[np.uint8], Mask]:
        """The whole scan as `ROCK`, `VOID` and `OUTSIDE`, and where below the skin the network was unsure."""
        phases, unsure, done = np.empty(self.shape, np.uint8, "F"), np.empty(self.shape, bool, "F"), 0
        for voids, sample, doubts in self._chunks():
            zs = np.s_[:, :, done : (done := done + voids.shape[2])]
            phases[zs], unsure[zs] = voids + ~sample * np.uint8(OUTSIDE), doubts
        return phases, unsure

    def _chunks(self) -> Iterator[tuple[Mask, Mask, Mask]]:
        """The voids, the sample and the unsure voxels."""
        reach = math.ceil(self.outline.skin) + 1 if self.outline.bodies else 0
        chunk = max(8 * reach, _CHUNK_VOXELS // (self.shape[0] * self.shape[1]), 1)
        for start, codes, own in _with_context(self.slabs, self.shape, chunk, reach):
            sample = deep = self.scan.sample(start, start + codes.shape[2])
            voids = (codes & np.uint8(1)).view(bool) & sample
            if reach:
                deep = sample & self.outline.slab(self.shape, start, start + codes.shape[2], self.outline.skin)
                voids = _grow(voids & deep, voids, reach)
            self.void_voxels += int(np.count_nonzero(voids[:, :, own]))
            self.sample_voxels += int(np.count_nonzero(sample[:, :, own]))
            yield voids[:, :, own], sample[:, :, own], ((codes >= UNSURE) & deep)[:, :, own]


def _join(slabs: list[NDArray[Any]]) -> NDArray[Any]:
    return np.concatenate([slab.T for slab in slabs]).T


def _with_context(
    slabs: Iterable[NDArray[Any]], shape: tuple[int, ...], chunk: int, reach: int
) -> Iterator[tuple[int, NDArray[np.uint8], slice]]:
    """Chunks along z with `reach` more slices on each side: the first slice's index, the data, and its own part."""
    held, held_from, done = np.zeros((*shape[:2], 0), np.uint8), 0, 0
    for slab in slabs:
        held = _join([held, slab])
        available = held_from + held.shape[2]
        ready = available if available == shape[2] else available - reach
        while done < ready:
            start, stop = max(0, done - reach), min(done + chunk, ready)
            yield start, held[:, :, start - held_from : stop + reach - held_from], slice(done - start, stop - start)
            done = stop
        drop = max(0, done - reach) - held_from
        held, held_from = held[:, :, drop:], held_from + drop


def _grow(seeds: Mask, allowed: Mask, steps: int) -> Mask:
    """The voxels of `allowed` that `steps` moves to any of the 26 neighbours reach from `seeds`."""
    for _ in range(steps):
        for axis in range(3):
            before, after = np.moveaxis(seeds, axis, 0), np.moveaxis(seeds := seeds.copy(order="K"), axis, 0)
            after[1:] |= before[:-1]
            after[:-1] |= before[1:]
        seeds &= allowed
    return seeds
