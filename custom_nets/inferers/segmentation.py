"""The second of inference's two passes: the void mask of a surveyed scan, confined to the sample."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from custom_nets.transforms.first_pass import SurveyedScan

Mask = NDArray[np.bool_]

_CHUNK_VOXELS = 2**23


class Segmentation:
    """Turns slabs of what a network calls void into slabs of the mask. It can be iterated once.

    To a network the air around a core is one more void. Inside the outline, a film of it remains in the hollows of
    a rough surface. So within the outline's skin, only voids that lead on into the sample are kept.

    Attributes:
        void_voxels, sample_voxels: the counts so far.
    """

    def __init__(self, slabs: Iterable[Mask], scan: SurveyedScan) -> None:
        self.slabs = slabs
        self.source = scan.source
        self.outline = scan.outline
        self.shape = scan.source.shape
        self.void_voxels = 0
        self.sample_voxels = 0

    @property
    def porosity(self) -> float:
        return self.void_voxels / max(1, self.sample_voxels)

    def __iter__(self) -> Iterator[Mask]:
        reach = math.ceil(self.outline.skin) + 1 if self.outline.bodies else 0
        chunk = max(8 * reach, _CHUNK_VOXELS // (self.shape[0] * self.shape[1]), 1)
        for start, voids, own in _with_context(self.slabs, self.shape, chunk, reach):
            sample = self.outline.slab(self.shape, start, start + voids.shape[2])
            self.source.drop_gaps(sample, start)
            voids = voids & sample
            if reach:
                deep = self.outline.slab(self.shape, start, start + voids.shape[2], self.outline.skin)
                voids = _grow(voids & deep, voids, reach)
            self.void_voxels += int(np.count_nonzero(voids[:, :, own]))
            self.sample_voxels += int(np.count_nonzero(sample[:, :, own]))
            yield voids[:, :, own]

    def array(self) -> Mask:
        """The whole mask, (x, y, z)."""
        return _join(list(self))


def _join(slabs: list[Mask]) -> Mask:
    return np.concatenate([slab.T for slab in slabs]).T


def _with_context(
    slabs: Iterable[Mask], shape: tuple[int, ...], chunk: int, reach: int
) -> Iterator[tuple[int, Mask, slice]]:
    """Chunks along z with `reach` more slices on each side: the first slice's index, the data, and its own part."""
    held, held_from, done = np.zeros((*shape[:2], 0), bool), 0, 0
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
