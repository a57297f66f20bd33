"""Metrics that compare the walls of the voids."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from custom_nets.metrics.masks import MaskPair, Scores, count, count_shared, ratio

_DISTANCES = ("hausdorff", "hausdorff95", "average_surface_distance", "mean_boundary_distance", "max_boundary_distance")


def surface_scores(pair: MaskPair, diagonal: float) -> Scores:
    """Score the two surfaces. Distances are in mm, or in voxels where the pair has no spacing.

    If the voids were wholly missed, each distance is the volume's `diagonal`, so that the miss makes a mean worse.
    """
    unit = "voxels" if pair.spacing_mm is None else "mm"
    scores: Scores = dict.fromkeys([*(f"{name}_{unit}" for name in _DISTANCES), "boundary_iou", "surface_dice"])
    if not (pair.predicted.any() or pair.true.any()):
        return scores
    from custom_nets.metrics import walls  # Numba, which the other groups do without.

    # An image is a volume whose middle axis has one voxel, and no outside.
    shape, steps = (len(pair.true), -1, pair.true.shape[-1]), pair.spacing_mm or (1.0,) * pair.true.ndim
    labelled = None if pair.labelled is None else pair.labelled.reshape(shape)
    predicted, true = (walls.surface(mask.reshape(shape), labelled) for mask in (pair.predicted, pair.true))
    sizes, shared = (count(predicted), count(true)), count_shared(predicted, true)
    within_one_voxel = 0
    if all(sizes):
        spacing = steps[0], steps[-2], steps[-1]
        with ThreadPoolExecutor(2) as pool:
            to_true, to_predicted = pool.map(walls.distances, (predicted, true), (true, predicted), [spacing] * 2)
        within_one_voxel = walls.count_beside(predicted, true) + walls.count_beside(true, predicted)
        distances = {
            "hausdorff": max(to_true.max(), to_predicted.max()),
            "hausdorff95": max(np.percentile(to_true, 95), np.percentile(to_predicted, 95)),
            "average_surface_distance": (to_true.sum() + to_predicted.sum()) / (to_true.size + to_predicted.size),
            "mean_boundary_distance": to_true.mean(),
            "max_boundary_distance": to_true.max(),
        }
        scores.update({f"{name}_{unit}": float(value) for name, value in distances.items()})
    elif sizes[1]:
        scores.update({f"{name}_{unit}": diagonal for name in _DISTANCES})
    scores["boundary_iou"] = ratio(shared, sum(sizes) - shared)
    scores["surface_dice"] = ratio(within_one_voxel, sum(sizes))
    return scores
