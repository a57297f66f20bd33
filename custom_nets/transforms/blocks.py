"""Cuts training blocks from labelled cores and logs."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from custom_nets.transforms.first_pass import SurveyedScan
from custom_nets.transforms.log_scaling import ScaledLog
from custom_nets.utils.conventions import UNLABELLED

_ON_TARGET = 0.5
_THIN = 0.06
_SPARSE = 0.1
_LEAST_SPOTS, _VOXELS_PER_SPOT, _CHUNK = 4000, 2000, 2**22

Put = Callable[[NDArray[Any]], Any]


def mirror_to(values: NDArray[Any], shape: Sequence[int]) -> NDArray[Any]:
    """`values`, mirrored at the far end of every axis that is shorter than in `shape`."""
    missing = [(0, max(0, wanted - n)) for n, wanted in zip(values.shape, shape, strict=True)]
    return np.pad(values, missing, "symmetric") if np.any(missing) else values


class BlockCutter:
    """Cuts random blocks from one core.

    The outside of the sample must be unlabelled. Air looks like the inside of a cave, so teaching that it is no void
    would cost the caves; the outline removes it instead.

    Args:
        thin: now and then mirror a few slices to fill the block, as inference does with a thin scan.
    """

    def __init__(self, scan: SurveyedScan, label: NDArray[np.int8], thin: bool = False) -> None:
        self.scan, self.thin = scan, thin
        self.label: Any = label.copy(order="F")
        self.spots = _Spots(self.label.T)

    def move(self, put: Put) -> None:
        """Keeps the scan and the label wherever `put` does."""
        mended: Any = self.scan.source
        self.scan, self.label = replace(self.scan, source=replace(mended, source=put(mended.source))), put(self.label)

    def cut(self, size: Sequence[int], rng: Generator, centred: bool = False) -> dict[str, NDArray[Any]]:
        """A scaled ``image`` and its ``label``, each (1, *size), around a void or any labelled voxel.

        Args:
            centred: keep sparse labels clear of the block's faces, so that they learn with full context. That suits
                a network that segments in one pass. One that blends windows must also learn near their faces.
        """
        centre = self.spots.draw(rng)[::-1]
        sides = list(size)
        if self.thin and rng.random() < _THIN:
            sides[2] = min(sides[2], 1 if rng.random() < 0.6 else int(rng.integers(2, 12)))
        starts = (
            int(np.clip(c - _place_in(side, centred and self.spots.sparse, rng), 0, max(0, n - side)))
            for c, side, n in zip(centre, sides, self.label.shape, strict=True)
        )
        box = tuple(slice(start, start + side) for start, side in zip(starts, sides, strict=True))
        block: dict[str, NDArray[Any]] = {"image": self.scan.greys(box), "label": self.label[box]}
        return {key: mirror_to(values, size)[None] for key, values in block.items()}


class LogCutter:
    """Cuts random blocks from one log, around the hole as if it had no edges. Nulls count as unlabelled."""

    def __init__(self, log: ScaledLog, label: NDArray[np.int8]) -> None:
        self.log = log
        self.label: Any = label if log.nulls is None else np.where(log.nulls, np.int8(UNLABELLED), label)
        self.spots = _Spots(self.label)

    def move(self, put: Put) -> None:
        """Keeps the image and the label wherever `put` does."""
        nulls = None if self.log.nulls is None else put(self.log.nulls)
        self.log, self.label = replace(self.log, pixels=put(self.log.pixels), nulls=nulls), put(self.label)

    def cut(self, size: Sequence[int], rng: Generator, centred: bool = False) -> dict[str, NDArray[Any]]:
        """The same as `BlockCutter.cut`, with all channels. A log's labels are never `centred`."""
        row, column = self.spots.draw(rng)
        top = int(np.clip(row - rng.integers(size[0]), 0, max(0, self.label.shape[0] - size[0])))
        left = column - int(rng.integers(size[1]))
        rows, columns = slice(top, top + size[0]), slice(left, left + size[1])
        label = self.label[None, rows].take(range(left, left + size[1]), axis=2, mode="wrap")
        block: dict[str, NDArray[Any]] = {"image": self.log.read(rows, columns), "label": label}
        return {key: mirror_to(values, (1, *size)) for key, values in block.items()}


class _Spots:
    """Places in a label, spread evenly over its targets and over all that is labelled."""

    def __init__(self, label: NDArray[np.int8]) -> None:
        self.shape = label.shape
        (self.targets, _), (self.labelled, count) = _some(label >= 1), _some(label != UNLABELLED)
        self.sparse = count < _SPARSE * label.size

    def draw(self, rng: Generator) -> tuple[int, ...]:
        spots = self.targets if len(self.targets) and rng.random() < _ON_TARGET else self.labelled
        return tuple(map(int, np.unravel_index(rng.choice(spots) if len(spots) else 0, self.shape)))


def _place_in(side: int, centred: bool, rng: Generator) -> int:
    margin = side // 3 if centred else 0
    return int(rng.integers(margin, side - margin))


def _some(mask: NDArray[np.bool_]) -> tuple[NDArray[np.intp], int]:
    """The flat indices of some of the set voxels, and how many there are in all."""
    count, flat, rng = int(np.count_nonzero(mask)), mask.ravel(), np.random.default_rng(0)
    share = min(1, max(_LEAST_SPOTS, count / _VOXELS_PER_SPOT) / max(1, count))
    parts = (start + np.flatnonzero(flat[start : start + _CHUNK]) for start in range(0, len(flat), _CHUNK))
    return np.concatenate([rng.choice(part, math.ceil(share * len(part))) for part in parts]), count
