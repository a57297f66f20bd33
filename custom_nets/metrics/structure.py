"""Metrics that treat each connected void as an object."""

import math
from typing import Literal, cast

import cc3d
import numpy as np

from custom_nets.metrics.masks import MaskPair, Scores, count, ratio

CONNECTIVITIES = (26, 6)
DEFAULT_CONNECTIVITY = 26
SIZE_CLASSES = ("micro", "small", "large")
SMALL_DIAMETERS_MM = (1.0, 5.0)
"""The equivalent diameters that bound the middle size class; both belong to it."""


def structure_scores(pair: MaskPair, connectivity: int) -> Scores:
    """Match components between the masks, and split recall by the size of the true component."""
    true_sizes, true_ids = _components(pair.true, pair.predicted, connectivity)
    predicted_sizes, predicted_ids = _components(pair.predicted, pair.true, connectivity)
    scores: Scores = {
        "connectivity_preservation": ratio(
            _count_matches(true_ids, predicted_ids, true_sizes, predicted_sizes), true_sizes.size
        ),
        "true_components": true_sizes.size,
        "predicted_components": predicted_sizes.size,
    }
    found = np.bincount(true_ids, minlength=true_sizes.size)
    classes = None if pair.spacing_mm is None else _size_classes(true_sizes, pair.spacing_mm)
    for index, name in enumerate(SIZE_CLASSES):
        members = None if classes is None else classes == index
        scores[f"recall_{name}"] = None if members is None else ratio(found[members].sum(), true_sizes[members].sum())
        scores[f"true_components_{name}"] = None if members is None else count(members)
    return scores


def _components(mask: np.ndarray, other: np.ndarray, connectivity: int) -> tuple[np.ndarray, np.ndarray]:
    """Each component's size in voxels, and the component (from 0) of each voxel that `other` shares, in C order."""
    # Given bool, cc3d 4.1 runs out of labels on a densely speckled 2D mask with odd sides; given uint8 it does not.
    ids = cc3d.connected_components(mask.view(np.uint8), connectivity=cast(Literal[6, 26], connectivity))[mask]
    ids -= 1
    return np.bincount(ids), ids[other[mask]]


def _count_matches(
    true_ids: np.ndarray, predicted_ids: np.ndarray, true_sizes: np.ndarray, predicted_sizes: np.ndarray
) -> int:
    """The pairs of components with IoU above 0.5. At that threshold no component can be in two pairs."""
    pairs, shared = np.unique(true_ids.astype(np.int64) * predicted_sizes.size + predicted_ids, return_counts=True)
    true, predicted = np.divmod(pairs, predicted_sizes.size)
    union = true_sizes[true] + predicted_sizes[predicted] - shared
    return count(2 * shared > union)


def _size_classes(sizes: np.ndarray, spacing_mm: tuple[float, ...]) -> np.ndarray:
    """Indices into `SIZE_CLASSES`, by the diameter of the sphere of equal volume (in 2D, the disc of equal area)."""
    measure = sizes * math.prod(spacing_mm)
    diameter_mm = np.cbrt(6 * measure / math.pi) if len(spacing_mm) == 3 else np.sqrt(4 * measure / math.pi)
    lower_mm, upper_mm = SMALL_DIAMETERS_MM
    return (diameter_mm >= lower_mm).astype(int) + (diameter_mm > upper_mm)
