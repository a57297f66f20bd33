"""One call that gives every metric."""

from collections.abc import Iterable, Sequence

import numpy as np

from custom_nets.metrics.masks import Scores, Spacing, pair_masks
from custom_nets.metrics.overlap import overlap_scores
from custom_nets.metrics.structure import structure_scores
from custom_nets.metrics.surface import surface_scores
from custom_nets.options.values import as_choice, as_connectivity
from custom_nets.utils.conventions import DEFAULT_CONNECTIVITY, UNLABELLED

GROUPS = ("overlap", "surface", "structure")


def score_masks(
    prediction: np.ndarray,
    label: np.ndarray,
    spacing_mm: Spacing = None,
    connectivity: int = DEFAULT_CONNECTIVITY,
    groups: Sequence[str] = GROUPS,
) -> Scores:
    """Score a predicted void mask against its label.

    Args:
        prediction: 0 (rock) and 1 (void), or bool; X×Y×Z or X×Y, in either memory order.
        label: the same shape, with `UNLABELLED` for voxels that reach no metric.
        spacing_mm: the voxel's edge, one number or one per array axis. Without it, distance keys end in `_voxels`
            instead of `_mm`, and the size classes are None.
        connectivity: 26 or 6, which in 2D mean 8 and 4.
        groups: which of "overlap", "surface" and "structure" to compute.

    Returns:
        Plain Python numbers by key, and None where a metric is undefined.

    Example:
        >>> score_masks(np.array([[1, 1], [0, 0]]), np.array([[1, 0], [0, -1]]))["iou"]
        0.5
    """
    groups = [as_choice("groups", group, GROUPS) for group in ((groups,) if isinstance(groups, str) else groups)]
    connectivity = as_connectivity("connectivity", connectivity)
    pair = pair_masks(prediction, label, spacing_mm)
    scores = overlap_scores(pair) if "overlap" in groups else {}
    diagonal = float(np.linalg.norm(np.multiply(pair.true.shape, pair.spacing_mm or 1)))
    if set(groups) - {"overlap"}:
        pair = pair.around_voids()
    if "surface" in groups:
        scores |= surface_scores(pair, diagonal)
    if "structure" in groups:
        scores |= structure_scores(pair, connectivity)
    return scores


def one_class(label: np.ndarray, number: int) -> np.ndarray:
    """From a decoded label of several classes, the label in which that one is 1."""
    return np.where(label == UNLABELLED, np.int8(UNLABELLED), label == number)


def class_scores(names: Sequence[str], predictions: Iterable[np.ndarray], labels: Iterable[np.ndarray]) -> Scores:
    """``dice_NAME`` for each class, from its mask and its label."""
    pairs = zip(names, predictions, labels, strict=True)
    return {f"dice_{name}": score_masks(mask, label, groups="overlap")["dice"] for name, mask, label in pairs}


def metric_groups(has_spacing: bool) -> dict[str, str]:
    """Every key of `score_masks`, with the group that computes it."""
    # Scoring an empty pair keeps this list from drifting away from the code.
    empty = np.zeros((2, 2), dtype=bool)
    spacing_mm = 1.0 if has_spacing else None
    return {key: group for group in GROUPS for key in score_masks(empty, empty, spacing_mm, groups=(group,))}
