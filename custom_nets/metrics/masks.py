"""The checked pair of masks that every group of metrics reads."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from custom_nets.utils.conventions import UNLABELLED, LithosegError

Scores = dict[str, float | None]
Spacing = float | Sequence[float] | np.ndarray | None

_PIECE = 2**18


@dataclass(frozen=True)
class MaskPair:
    """Boolean 2D or 3D arrays of one shape, in C order, which may be the caller's own.

    `predicted` and `true` are False wherever `labelled` is. That is None if every voxel is labelled.
    """

    predicted: np.ndarray
    true: np.ndarray
    labelled: np.ndarray | None
    spacing_mm: tuple[float, ...] | None

    def around_voids(self) -> "MaskPair":
        """The box that holds the voids of both masks, and one voxel more on each side."""
        box = []
        across = self.predicted.any(axis=0) | self.true.any(axis=0)
        along = [mask.reshape(len(mask), -1).any(axis=1) for mask in (self.predicted, self.true)]
        for held in (*np.nonzero(along[0] | along[1]), *np.nonzero(across)):
            box.append(slice(max(0, held.min() - 1), held.max() + 2) if held.size else slice(1))
        predicted, true = (np.ascontiguousarray(mask[*box]) for mask in (self.predicted, self.true))
        labelled = None if self.labelled is None else np.ascontiguousarray(self.labelled[*box])
        return MaskPair(predicted, true, labelled, self.spacing_mm)


def pair_masks(prediction: np.ndarray, label: np.ndarray, spacing_mm: Spacing) -> MaskPair:
    """Check and decode a prediction and its label. A single slice becomes 2D; the axes may come back reversed."""
    prediction, label = np.asarray(prediction), np.asarray(label)
    if prediction.shape != label.shape:
        raise LithosegError(f"The prediction is {prediction.shape} and the label {label.shape}: put them on one grid.")
    if label.ndim not in (2, 3) or label.size == 0:
        raise LithosegError(f"The masks are {label.shape}: give a 2D or 3D array, with no batch or channel axis.")
    spacing = _spacing_per_axis(spacing_mm, label.ndim)

    if label.ndim == 3 and 1 in label.shape:
        thin = 2 - label.shape[::-1].index(1)
        prediction, label = prediction.squeeze(thin), label.squeeze(thin)
        spacing = spacing and spacing[:thin] + spacing[thin + 1 :]
    if abs(label.strides[0]) < abs(label.strides[-1]):
        # No metric depends on the order of the axes, and a Fortran array's transpose is a C array for free.
        prediction, label = prediction.T, label.T
        spacing = spacing and spacing[::-1]

    labelled = None if label.min() > UNLABELLED else np.not_equal(label, UNLABELLED, order="C")
    true = _void_mask(label, labelled, f"The label holds {{}}: use 0 (rock), 1 (void) or {UNLABELLED} (unlabelled).")
    predicted = _void_mask(prediction, labelled, "The prediction holds {}: threshold it to 0 (rock) and 1 (void).")
    return MaskPair(predicted, true, labelled, spacing)


def count(mask: np.ndarray) -> int:
    """The number of set voxels, as a Python int that JSON can write."""
    return int(np.count_nonzero(mask))


def count_shared(mask: np.ndarray, other: np.ndarray) -> int:
    """The number of voxels set in both, by pieces that stay within the cache."""
    first, second = mask.ravel(), other.ravel()
    return sum(count(first[i : i + _PIECE] & second[i : i + _PIECE]) for i in range(0, first.size, _PIECE))


def ratio(part: float, whole: float) -> float | None:
    """`part / whole`, or None where there is no whole."""
    return float(part / whole) if whole else None


def _void_mask(values: np.ndarray, labelled: np.ndarray | None, complaint: str) -> np.ndarray:
    if labelled is None and values.dtype in (bool, np.int8, np.uint8) and values.view(np.uint8).max() <= 1:
        return np.require(values.view(bool), requirements=["C", "W"])  # cc3d refuses what is read-only.
    void = np.not_equal(values, 0, order="C")
    if labelled is not None:
        void &= labelled
    if values.dtype != bool:
        stray = np.not_equal(values, 1, order="C")
        stray &= void
        if stray.any():
            raise LithosegError(complaint.format(values.flat[stray.argmax()]))
    return void


def _spacing_per_axis(spacing_mm: Spacing, ndim: int) -> tuple[float, ...] | None:
    if spacing_mm is None:
        return None
    spacing = np.asarray(spacing_mm, dtype=float).ravel()
    if spacing.size not in (1, ndim) or not np.all(np.isfinite(spacing) & (spacing > 0)):
        raise LithosegError(f"spacing_mm is {spacing.tolist()}: give one positive number, or one per axis ({ndim}).")
    return tuple(np.broadcast_to(spacing, ndim).tolist())
