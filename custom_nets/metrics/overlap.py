"""Metrics that need only the four counts of the confusion matrix."""

from custom_nets.metrics.masks import MaskPair, Scores, count, count_shared, ratio


def overlap_scores(pair: MaskPair) -> Scores:
    """Score the labelled voxels, with void as the positive class."""
    labelled = pair.true.size if pair.labelled is None else count(pair.labelled)
    predicted, true = count(pair.predicted), count(pair.true)
    hits = count_shared(pair.predicted, pair.true)
    false_alarms, misses = predicted - hits, true - hits
    errors = false_alarms + misses
    void_iou = _agreement(hits, errors)
    rock_iou = _agreement(labelled - hits - errors, errors)
    volume_difference = ratio(predicted - true, true)
    scores: Scores = {
        "dice": _agreement(2 * hits, errors),
        "iou": void_iou,
        "mean_iou": (void_iou + rock_iou) / 2,
        "precision": ratio(hits, predicted or true),  # A wholly missed core must not drop out of a mean.
        "recall": ratio(hits, true),
        "false_positive_rate": ratio(false_alarms, labelled - true),
        "false_negative_rate": ratio(misses, true),
        "relative_volume_difference": volume_difference,
        "integrity": None if volume_difference is None else 1 - abs(volume_difference),  # Eq. 19.
    }
    # A block with nothing labelled is no evidence of agreement, and a Dice of 1 would lift a mean.
    return scores if labelled else dict.fromkeys(scores)


def _agreement(shared: int, errors: int) -> float:
    """A class that both masks lack is in full agreement."""
    return shared / (shared + errors) if errors else 1.0
