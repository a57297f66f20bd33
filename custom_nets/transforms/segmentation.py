"""The second of inference's two passes: the void mask of a surveyed scan, confined to the sample."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit
from torch import Tensor

from custom_nets.networks.logits import void_logit
from custom_nets.transforms.first_pass import SurveyedScan
from custom_nets.transforms.thumbnail import slabs_of
from custom_nets.utils.bit_masks import Bits, dilated, pack, unpack
from custom_nets.utils.classes import Classes
from custom_nets.utils.conventions import OUTSIDE, UNLABELLED, UNSURE_WITHIN, VOID

Mask = NDArray[np.bool_]

Codes = NDArray[np.uint8 | np.int16]
"""A network's logits of void in a byte each, where 0 is certain rock. With classes, the likeliest solid is a second."""

_FIRST_VOID_CODE, _UNSURE_CODES = 128, 18
_CODES_PER_LOGIT = _UNSURE_CODES / math.log(UNSURE_WITHIN[1] / UNSURE_WITHIN[0])
_PROBABILITIES = np.r_[0, expit((np.arange(1, 255) - 127.5) / _CODES_PER_LOGIT), 1].astype(np.float32)
_CHUNK_VOXELS = 2**22


def as_codes(logits: Tensor) -> Tensor:
    """`Codes` on their device, from a volume of logits of void, or from one of each class's on a further first axis."""
    if logits.ndim > 3:
        solids = logits.clone()
        solids[VOID] = -math.inf
        return as_codes(void_logit(logits[None].float())[0, 0]) + 256 * solids.max(0).indices.to(torch.int16)
    scaled = logits.to(torch.float32, copy=True).mul_(_CODES_PER_LOGIT).ceil_()
    return scaled.add_(_FIRST_VOID_CODE - 1).clamp_(0, 255).to(torch.uint8)


def probabilities(codes: Codes, phases: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Of void. They are 0 outside the sample, and in the film of air that the mask leaves out."""
    codes = codes.astype(np.uint8, copy=False)
    return _PROBABILITIES[codes] * ((phases == VOID) | ((phases != OUTSIDE) & (codes < _FIRST_VOID_CODE)))


def class_indices(codes: Codes, phases: NDArray[np.uint8]) -> NDArray[np.int8]:
    """Each voxel's place among the `Classes`, and `UNLABELLED` outside the sample."""
    indices = (codes >> 8).astype(np.int8)
    indices[phases == VOID], indices[phases == OUTSIDE] = VOID, UNLABELLED
    return indices


class Segmentation:
    """Turns slabs of a network's `Codes` into slabs of the mask. It can be iterated once.

    To a network the air around a core is one more void. Inside the outline, a film of it remains in the hollows of
    a rough surface. So within the outline's skin, only voids that lead on into the sample are kept.

    Attributes:
        void_voxels, sample_voxels: the counts so far.
    """

    def __init__(self, slabs: Iterable[Codes], scan: SurveyedScan, classes: Classes | None = None) -> None:
        self.classes = classes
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
        reach = math.ceil(self.outline.skin) + 1 if self.outline.is_bounded else 0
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
            sample, deep = map(pack, self.scan.sample(start, stop))
            codes = codes.astype(np.uint8, copy=False)
            unsure = codes - np.uint8(_FIRST_VOID_CODE - _UNSURE_CODES) < 2 * _UNSURE_CODES
            yield np.stack([pack(codes >= _FIRST_VOID_CODE), pack(unsure), sample, deep], axis=1)

    def _unpacked(self, bits: Bits) -> Mask:
        return unpack(bits, self.shape[0])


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
        grown = dilated(seeds) & allowed
        if np.array_equal(grown, seeds):
            break
        seeds = grown
    return seeds
