"""Metrics that treat each connected void as an object."""

import numpy as np

from custom_nets.metrics.masks import MaskPair, Scores, count, ratio
from custom_nets.utils.void_sizes import SIZE_CLASSES, equivalent_diameters, label_voids, size_classes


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
    classes = None if pair.spacing_mm is None else size_classes(equivalent_diameters(true_sizes, pair.spacing_mm))
    for index, name in enumerate(SIZE_CLASSES):
        members = None if classes is None else classes == index
        scores[f"recall_{name}"] = None if members is None else ratio(found[members].sum(), true_sizes[members].sum())
        scores[f"true_components_{name}"] = None if members is None else count(members)
    return scores


def _components(mask: np.ndarray, other: np.ndarray, connectivity: int) -> tuple[np.ndarray, np.ndarray]:
    """Each component's size in voxels, and the component (from 0) of each voxel that `other` shares, in C order."""
    if not mask.any():
        return np.zeros(0, int), np.zeros(0, int)
    voxels = np.flatnonzero(mask)
    ids = label_voids(mask, connectivity)[0].take(voxels)
    ids -= 1
    return np.bincount(ids), ids[other.take(voxels)]


def _count_matches(
    true_ids: np.ndarray, predicted_ids: np.ndarray, true_sizes: np.ndarray, predicted_sizes: np.ndarray
) -> int:
    """The pairs of components with IoU above 0.5. At that threshold no component can be in two pairs."""
    pairs, shared = np.unique(true_ids.astype(np.int64) * predicted_sizes.size + predicted_ids, return_counts=True)
    true, predicted = np.divmod(pairs, predicted_sizes.size)
    union = true_sizes[true] + predicted_sizes[predicted] - shared
    return count(2 * shared > union)
