"""Cuts training blocks from labelled cores and logs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from custom_nets.conventions import UNLABELLED
from custom_nets.transforms.first_pass import SurveyedScan
from custom_nets.transforms.log_scaling import ScaledLog

MIN_SIDE = 24
"""A thinner scan is mirrored to this many voxels before a network sees it."""

_ON_TARGET = 0.5
_THIN = 0.06


def mirror_to(values: NDArray[Any], shape: Sequence[int]) -> NDArray[Any]:
    """`values`, mirrored at the far end of every axis that is shorter than in `shape`."""
    missing = [(0, max(0, wanted - n)) for n, wanted in zip(values.shape, shape, strict=True)]
    return np.pad(values, missing, "symmetric") if np.any(missing) else values


class BlockCutter:
    """Cuts random blocks from one core.

    Outside the sample nothing counts as labelled. Air looks like the inside of a cave, so teaching that it is no
    void would cost the caves; the outline removes it instead.

    Args:
        thin: now and then mirror a few slices to fill the block, as inference does with a thin scan.
    """

    def __init__(self, scan: SurveyedScan, label: NDArray[np.int8], thin: bool = False) -> None:
        self.source, self.scaling, self.thin = scan.source, scan.scaling, thin
        self.label = label.copy(order="K")
        voids, labelled = [], []
        for z in range(label.shape[2]):
            layer = self.label[:, :, z : z + 1]
            if scan.outline.bodies:
                layer[~scan.outline.slab(label.shape, z, z + 1, inset=1) & (layer == 0)] = UNLABELLED
            voids.append(np.count_nonzero(layer == 1))
            labelled.append(np.count_nonzero(layer != UNLABELLED))
        self.voids, self.labelled = np.array(voids), np.array(labelled)

    def cut(self, size: Sequence[int], rng: Generator) -> dict[str, NDArray[Any]]:
        """A scaled ``image`` and its ``label``, each (1, *size), around a void or any labelled voxel."""
        centre = _draw_centre(self.label, self.voids, self.labelled, rng)
        sides = list(size)
        if self.thin and rng.random() < _THIN:
            sides[2] = min(sides[2], 1 if rng.random() < 0.6 else int(rng.integers(2, 12)))
        starts = (
            int(np.clip(c - rng.integers(side), 0, max(0, n - side)))
            for c, side, n in zip(centre, sides, self.label.shape, strict=True)
        )
        box = tuple(slice(start, start + side) for start, side in zip(starts, sides, strict=True))
        block: dict[str, NDArray[Any]] = {"image": self.scaling(self.source[box]), "label": self.label[box]}
        return {key: mirror_to(values, size)[None] for key, values in block.items()}


class LogCutter:
    """Cuts random blocks from one log, around the hole as if it had no edges. Nulls count as unlabelled."""

    def __init__(self, log: ScaledLog, label: NDArray[np.int8]) -> None:
        self.log = log
        self.label = label if log.nulls is None else np.where(log.nulls, np.int8(UNLABELLED), label)
        self.fractures, self.labelled = (
            np.count_nonzero(m, axis=1) for m in (self.label == 1, self.label != UNLABELLED)
        )

    def cut(self, size: Sequence[int], rng: Generator) -> dict[str, NDArray[Any]]:
        """A scaled ``image`` and its ``label``, each (channels, *size), around a fracture or any labelled pixel."""
        column, row = _draw_centre(self.label.T, self.fractures, self.labelled, rng)
        top = int(np.clip(row - rng.integers(size[0]), 0, max(0, len(self.label) - size[0])))
        left = column - int(rng.integers(size[1]))
        rows, columns = slice(top, top + size[0]), slice(left, left + size[1])
        label = self.label[None, rows].take(range(left, left + size[1]), axis=2, mode="wrap")
        block: dict[str, NDArray[Any]] = {"image": self.log.read(rows, columns), "label": label}
        return {key: mirror_to(values, (1, *size)) for key, values in block.items()}


def _draw_centre(
    label: NDArray[np.int8], targets: NDArray[np.intp], labelled: NDArray[np.intp], rng: Generator
) -> tuple[int, ...]:
    """A place that is labelled as the target, or at all, from their counts along the last axis."""
    on_target = targets.any() and rng.random() < _ON_TARGET
    counts = targets if on_target else labelled
    last = int(rng.choice(len(counts), p=counts / counts.sum())) if counts.any() else 0
    spots = np.argwhere(label[..., last] == 1 if on_target else label[..., last] != UNLABELLED)
    return (*spots[rng.integers(len(spots))], last) if len(spots) else (0,) * label.ndim
