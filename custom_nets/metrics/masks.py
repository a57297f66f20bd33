"""The checked pair of masks that every group of metrics reads."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from custom_nets.conventions import UNLABELLED, LithosegError

Scores = dict[str, float | None]
Spacing = float | Sequence[float] | np.ndarray | None


@dataclass(frozen=True)
class MaskPair:
    """Boolean 2D or 3D arrays of one shape, in C order. `predicted` and `true` are False wherever `labelled` is."""

    predicted: np.ndarray
    true: np.ndarray
    labelled: np.ndarray
    spacing_mm: tuple[float, ...] | None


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

    labelled = np.not_equal(label, UNLABELLED, order="C")
    true = _void_mask(label, labelled, f"The label holds {{}}: use 0 (rock), 1 (void) or {UNLABELLED} (unlabelled).")
    predicted = _void_mask(prediction, labelled, "The prediction holds {}: threshold it to 0 (rock) and 1 (void).")
    return MaskPair(predicted, true, labelled, spacing)


def count(mask: np.ndarray) -> int:
    """The number of set voxels, as a Python int that JSON can write."""
    return int(np.count_nonzero(mask))


def ratio(part: float, whole: float) -> float | None:
    """`part / whole`, or None where there is no whole."""
    return float(part / whole) if whole else None


def _void_mask(values: np.ndarray, labelled: np.ndarray, complaint: str) -> np.ndarray:
    void = np.not_equal(values, 0, order="C")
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
