"""Cuts training blocks from labelled cores."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from custom_nets.conventions import UNLABELLED
from custom_nets.transforms.first_pass import SurveyedScan

MIN_SIDE = 24
"""A thinner scan is mirrored to this many voxels before a network sees it."""

_ON_VOID = 0.5
_THIN = 0.06


def mirror_to(values: NDArray[Any], shape: Sequence[int]) -> NDArray[Any]:
    """`values`, mirrored at the far end of every axis that is shorter than in `shape`."""
    missing = [(0, max(0, wanted - n)) for n, wanted in zip(values.shape, shape, strict=True)]
    return np.pad(values, missing, "symmetric") if np.any(missing) else values


class BlockCutter:
    """Cuts random blocks from one core.

    Outside the sample nothing counts as labelled. Air looks like the inside of a cave, so teaching that it is no
    void would cost the caves; the outline removes it instead.
    """

    def __init__(self, scan: SurveyedScan, label: NDArray[np.int8]) -> None:
        self.source, self.scaling = scan.source, scan.scaling
        self.label = label.copy(order="K")
        voids, labelled = [], []
        for z in range(label.shape[2]):
            layer = self.label[:, :, z : z + 1]
            if scan.outline.bodies:
                layer[~scan.outline.slab(label.shape, z, z + 1, inset=1) & (layer == 0)] = UNLABELLED
            voids.append(np.count_nonzero(layer == 1))
            labelled.append(np.count_nonzero(layer != UNLABELLED))
        self.voids, self.labelled = np.array(voids), np.array(labelled)

    def cut(self, size: Sequence[int], rng: Generator, thin: bool = False) -> dict[str, NDArray[Any]]:
        """A scaled ``image`` and its ``label``, each (1, *size), around a void or any labelled voxel.

        Args:
            thin: now and then mirror a few slices to fill the block, as inference does with a thin scan.
        """
        on_void = self.voids.any() and rng.random() < _ON_VOID
        counts = self.voids if on_void else self.labelled
        z = int(rng.choice(len(counts), p=counts / counts.sum())) if counts.any() else 0
        spots = np.argwhere(self.label[:, :, z] == 1 if on_void else self.label[:, :, z] != UNLABELLED)
        centre = (*spots[rng.integers(len(spots))], z) if len(spots) else (0, 0, 0)
        sides = list(size)
        if thin and rng.random() < _THIN:
            sides[2] = min(sides[2], 1 if rng.random() < 0.6 else int(rng.integers(2, 12)))
        starts = (
            int(np.clip(c - rng.integers(side), 0, max(0, n - side)))
            for c, side, n in zip(centre, sides, self.label.shape, strict=True)
        )
        box = tuple(slice(start, start + side) for start, side in zip(starts, sides, strict=True))
        block: dict[str, NDArray[Any]] = {"image": self.scaling(self.source[box]), "label": self.label[box]}
        return {key: mirror_to(values, size)[None] for key, values in block.items()}
