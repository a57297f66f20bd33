"""The second of inference's two passes: the void mask of a surveyed scan, confined to the sample."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets.transforms.first_pass import SurveyedScan
from custom_nets.transforms.thumbnail import slabs_of
from custom_nets.utils.conventions import OUTSIDE

Mask = NDArray[np.bool_]

UNSURE = 2
"""What a slab's voxel adds to its 0 or 1 where the network is unsure."""

Bits = NDArray[np.uint8]
"""Masks (z, y, x) with eight voxels along x to a byte."""

_CHUNK_VOXELS = 2**22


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
        return (self._unpacked(voids) for voids, _, _ in self._chunks())

    def array(self) -> Mask:
        """The whole mask, (x, y, z)."""
        mask, done = np.empty(self.shape, bool, "F"), 0
        for slab in self:
            mask[:, :, done : (done := done + slab.shape[2])] = slab
        return mask

    def phases(self) -> tuple[NDArray[np.uint8], Mask]:
        """The whole scan as `ROCK`, `VOID` and `OUTSIDE`, and where below the skin the network was unsure."""
        phases, unsure, done = np.empty(self.shape, np.uint8, "F"), np.empty(self.shape, bool, "F"), 0
        for slab, doubts in self.chunks():
            zs = np.s_[:, :, done : (done := done + slab.shape[2])]
            phases[zs], unsure[zs] = slab, doubts
        return phases, unsure

    def chunks(self) -> Iterator[tuple[NDArray[np.uint8], Mask]]:
        """`phases`, in consecutive slabs."""
        for voids, sample, unsure in self._chunks():
            phases = self._unpacked(~sample).view(np.uint8)
            phases *= OUTSIDE
            phases += self._unpacked(voids)
            yield phases, self._unpacked(unsure)

    def _chunks(self) -> Iterator[tuple[Bits, Bits, Bits]]:
        """The voids, the sample and the unsure voxels, a few million at a time."""
        reach = math.ceil(self.outline.skin) + 1 if self.outline.bodies else 0
        step = max(1, _CHUNK_VOXELS // (self.shape[0] * self.shape[1]))
        for bits, own in _with_context(self._packed(), max(4 * reach, step), reach):
            marked, unsure, sample, deep = bits.swapaxes(0, 1)
            voids = _grow(marked & deep, marked & sample, reach)
            for start in range(own.start, own.stop, step):
                zs = slice(start, min(start + step, own.stop))
                self.void_voxels += int(np.bitwise_count(voids[zs]).sum())
                self.sample_voxels += int(np.bitwise_count(sample[zs]).sum())
                yield voids[zs], sample[zs], unsure[zs] & deep[zs]

    def _packed(self) -> Iterator[Bits]:
        """For each slice: what is marked, what is unsure, the sample, and the sample below its skin."""
        stop = 0
        for _, codes in (part for slab in self.slabs for part in slabs_of(slab)):
            start, stop = stop, stop + codes.shape[2]
            sample = deep = _pack(self.scan.sample(start, stop))
            if self.outline.bodies:
                deep = sample & _pack(self.outline.slab(self.shape, start, stop, self.outline.skin))
            yield np.stack([_pack(codes & np.uint8(1)), _pack(codes >= UNSURE), sample, deep], axis=1)

    def _unpacked(self, bits: Bits) -> Mask:
        return np.unpackbits(bits, axis=2, count=self.shape[0]).view(bool).T


def _pack(mask: NDArray[Any]) -> Bits:
    return np.packbits(mask.T, axis=2)


def _with_context(slabs: Iterable[Bits], least: int, reach: int) -> Iterator[tuple[Bits, slice]]:
    """Chunks of `least` slices or more with up to `reach` others on each side, and which are their own."""
    held: list[Bits] = []
    before = 0
    for slab in slabs:
        held.append(slab)
        if (stop := sum(map(len, held)) - reach) - before >= least:
            yield (joined := np.concatenate(held)), slice(before, stop)
            held, before = [joined[stop - reach :].copy()], reach
    if held:
        yield (joined := np.concatenate(held)), slice(before, len(joined))


def _grow(seeds: Bits, allowed: Bits, steps: int) -> Bits:
    """The voxels of `allowed` that `steps` moves to any of the 26 neighbours reach from `seeds`."""
    for _ in range(steps):
        grown = seeds | seeds << np.uint8(1) | seeds >> np.uint8(1)
        grown[:, :, 1:] |= seeds[:, :, :-1] << 7
        grown[:, :, :-1] |= seeds[:, :, 1:] >> 7
        for axis in (0, 1):
            before, after = grown.swapaxes(0, axis), (grown := grown.copy()).swapaxes(0, axis)
            after[1:] |= before[:-1]
            after[:-1] |= before[1:]
        grown &= allowed
        if np.array_equal(grown, seeds):
            break
        seeds = grown
    return seeds
