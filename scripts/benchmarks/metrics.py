"""All our metrics, beside MONAI's Dice, Hausdorff distance and surface distance, whose values are compared."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks.jobs import Row, Settings, call, lithoseg
from benchmarks.masks import mask, read
from benchmarks.worker import Timing, clock

_CUBIC = 1.0, 1.0, 1.0
_PAIRS = {
    "a threshold": ("guess", "label", _CUBIC),
    "anisotropic": ("guess", "label", (1.0, 1.0, 2.5)),
    "many small voids": ("other specks", "specks", _CUBIC),
    "far off": ("top", "bottom", _CUBIC),
    "empty": ("empty", "label", _CUBIC),
}


def rows(settings: Settings) -> Iterator[Row]:
    for case, (predicted, true, spacing) in _PAIRS.items():
        pair, name = (mask(predicted, settings.size), mask(true, settings.size)), f"{settings.size}³, {case}"
        yield Row("metrics", "Python", name, call(ours, *pair, spacing), "MONAI's three", call(stock, *pair, spacing))
        if case == "a threshold":
            command, peer = lithoseg("evaluate", *pair, "--voxel_size=1"), call(stock, *pair, spacing, whole=True)
            yield Row("metrics", "command line", name, command, "MONAI's three", peer)


def ours(prediction: str, label: str, spacing: Sequence[float]) -> Timing:
    from custom_nets.metrics import score_masks

    score_masks(*np.ones((2, 4, 4, 4), bool))  # Loads the compiled loops.
    pair = read(prediction), read(label)
    seconds, scores = clock(lambda: score_masks(*pair, spacing))
    values = [scores[key] for key in ("dice", "hausdorff_mm", "mean_boundary_distance_mm")]
    return Timing(seconds, values=np.array(values, float))


def stock(prediction: str, label: str, spacing: Sequence[float]) -> Timing:
    """With their defaults, by which the surface distance goes one way alone, on the tensors that suit them best."""
    import torch
    from monai.metrics import DiceMetric, HausdorffDistanceMetric, SurfaceDistanceMetric

    pair = [torch.from_numpy(np.ascontiguousarray(read(path), bool))[None, None] for path in (prediction, label)]
    distances = HausdorffDistanceMetric(), SurfaceDistanceMetric()
    seconds, scores = clock(lambda: [DiceMetric()(*pair), *(metric(*pair, spacing=spacing) for metric in distances)])
    return Timing(seconds, values=np.array(scores, float).ravel())
