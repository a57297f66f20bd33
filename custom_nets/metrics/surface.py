"""Metrics that compare the walls of the voids."""

import edt
import numpy as np

from custom_nets.metrics.masks import MaskPair, Scores, count, ratio

_DISTANCES = ("hausdorff", "hausdorff95", "average_surface_distance", "mean_boundary_distance", "max_boundary_distance")


def surface_scores(pair: MaskPair) -> Scores:
    """Score the two surfaces. Distances are in mm, or in voxels where the pair has no spacing."""
    predicted, true = _surface(pair.predicted, pair.labelled), _surface(pair.true, pair.labelled)
    unit = "voxels" if pair.spacing_mm is None else "mm"
    scores: Scores = dict.fromkeys(f"{name}_{unit}" for name in _DISTANCES)
    if predicted.any() and true.any():
        spacing = pair.spacing_mm or (1.0,) * true.ndim
        to_true, to_predicted = _distances(predicted, true, spacing), _distances(true, predicted, spacing)
        distances = {
            "hausdorff": max(to_true.max(), to_predicted.max()),
            "hausdorff95": max(np.percentile(to_true, 95), np.percentile(to_predicted, 95)),
            "average_surface_distance": (to_true.sum() + to_predicted.sum()) / (to_true.size + to_predicted.size),
            "mean_boundary_distance": to_true.mean(),
            "max_boundary_distance": to_true.max(),
        }
        scores.update({f"{name}_{unit}": float(value) for name, value in distances.items()})

    total, shared = count(predicted) + count(true), count(predicted & true)
    within_one_voxel = count(predicted & _dilate(true)) + count(true & _dilate(predicted))
    scores["boundary_iou"] = ratio(shared, total - shared)
    scores["surface_dice"] = ratio(within_one_voxel, total)
    return scores


def _surface(void: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """The void voxels that share a face with labelled rock or, as in MONAI, with the outside of the array."""
    exposed = _dilate(labelled ^ void)
    for axis in range(void.ndim):
        if void.shape[axis] > 1:
            # The outside counts only where the next voxel in is labelled, or a lone labelled slice
            # at the end of a volume would be all surface.
            exposed_along, labelled_along = np.moveaxis(exposed, axis, 0), np.moveaxis(labelled, axis, 0)
            exposed_along[0] |= labelled_along[1]
            exposed_along[-1] |= labelled_along[-2]
    exposed &= void
    return exposed


def _dilate(mask: np.ndarray) -> np.ndarray:
    """Add the face neighbours. Shifted slices run at memory speed, which SciPy's general dilation does not."""
    grown = mask.copy()
    for axis in range(mask.ndim):
        grown_along, mask_along = np.moveaxis(grown, axis, 0), np.moveaxis(mask, axis, 0)
        grown_along[1:] |= mask_along[:-1]
        grown_along[:-1] |= mask_along[1:]
    return grown


def _distances(source: np.ndarray, target: np.ndarray, spacing: tuple[float, ...]) -> np.ndarray:
    """The distance from each voxel of `source` to the nearest of `target`.

    A distance transform costs the same however many surface voxels a noisy prediction has; a KD-tree does not.
    """
    # In units of the finest spacing, an isotropic grid's squared distances are whole numbers, exact in float32.
    finest = min(spacing)
    squared = edt.edtsq(~target, anisotropy=tuple(step / finest for step in spacing), black_border=False)
    return np.sqrt(squared[source], dtype=np.float64) * finest
