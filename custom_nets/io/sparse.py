"""Labels that were drawn on some slices only."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from custom_nets.options.values import Ranges
from custom_nets.utils.conventions import UNLABELLED, LithosegError

_ABRUPT = 0.6
_SPECK = 12  # Voxels in a slice. So small a pore is too short to taper.


@dataclass(frozen=True)
class LabelledSlices:
    """The slices across `axis` that are labelled: those in `ranges` (first and last), or with none, all with a void."""

    axis: int
    ranges: Ranges = ()

    def listed(self, path: Path, shape: tuple[int, ...]) -> NDArray[np.intp] | None:
        """The indices of `ranges` in a label of `shape`."""
        if not self.ranges:
            return None
        if (last := max(last for _, last in self.ranges)) >= (count := shape[self.axis]):
            raise LithosegError(f"{path}: it has slices 0 to {count - 1}, not {last}; check --labelled_slices.")
        return np.unique(np.concatenate([np.arange(first, last + 1) for first, last in self.ranges]))

    def confine(self, path: Path, label: NDArray[np.int8]) -> None:
        """Makes the rest of a decoded `label` unlabelled. In a log, rows between two fractures are not empty."""
        if (kept := self.listed(path, label.shape)) is None:
            kept = np.flatnonzero(void_areas(label, self.axis))
            kept = np.arange(kept[0], kept[-1] + 1) if label.ndim == 2 and len(kept) else kept
        np.moveaxis(label, self.axis, 0)[np.setdiff1d(np.arange(label.shape[self.axis]), kept)] = UNLABELLED


def labelled_slices(slices: Ranges | str | None, axis: str | None) -> LabelledSlices | None:
    """From the options of those names. None if all slices are labelled."""
    if slices in (None, "all"):
        return None
    return LabelledSlices("xyz".index(axis or "z"), slices if isinstance(slices, tuple) else ())


def void_areas(label: NDArray[np.int8], axis: int) -> NDArray[np.intp]:
    """The void voxels in each slice across `axis`."""
    return np.count_nonzero(label == 1, axis=tuple(other for other in range(label.ndim) if other != axis))


def lone_slice_axes(label: NDArray[np.int8]) -> set[int]:
    """The axes across which at most a quarter of the slices have a labelled voxel."""
    known = label != UNLABELLED
    return {axis for axis in range(3) if known.any(axis=tuple({0, 1, 2} - {axis})).mean() <= 0.25}


def refuse_if_sparse(path: Path, label: NDArray[np.int8], axes: tuple[int, ...] = (2, 1, 0)) -> None:
    """Fails if most slices of a core's label are empty, unless its voids taper off as whole ones do.

    Across x and y, air and upright fractures leave most slices of a whole label empty, so only lone slices count there.
    """
    for axis in axes:
        areas = void_areas(label, axis)
        if not 0 < 2 * (count := np.count_nonzero(areas)) < len(areas):
            continue
        edges = np.flatnonzero(np.diff(areas > 0, prepend=False, append=False)).reshape(-1, 2)
        cut = [max(areas[first] * (first > 0), areas[stop - 1] * (stop < len(areas))) for first, stop in edges]
        abrupt = max(cut) > _SPECK and sum(cut) >= _ABRUPT * sum(areas[first:stop].max() for first, stop in edges)
        if abrupt and (axis == 2 or 2 * len(edges) > count):
            along = "" if axis == 2 else f" --axis {'xyz'[axis]}"
            otherwise = "if all are, --labelled_slices all" if 2 in axes else "if they lie across z, --axis z"
            raise LithosegError(
                f"{path}: only {count} of its {len(areas)} slices across {'xyz'[axis]} have a void, so the rest seem "
                f"not to be labelled; add --labelled_slices nonempty{along} or list them, or {otherwise}."
            )
