"""Any key of `score_masks` as a MONAI metric, and as a handler for MONAI's engines."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from monai.handlers import IgniteMetricHandler, from_engine
from monai.metrics import CumulativeIterationMetric, do_metric_reduction
from monai.utils import MetricReduction

from custom_nets.metrics.masks import Spacing
from custom_nets.metrics.scoring import metric_groups, score_masks
from custom_nets.options.values import as_choice, as_connectivity
from custom_nets.utils.conventions import DEFAULT_CONNECTIVITY, LithosegError

_PRED_AND_LABEL = from_engine(["pred", "label"])


class VoidMetric(CumulativeIterationMetric):
    """One key of `score_masks`, gathered over images. An undefined score is NaN and is left out of the reduction.

    Call it with a thresholded prediction and a label: B×1×spatial tensors, or lists of 1×spatial tensors.
    It returns B×1 scores, or B×C for masks with a channel for each of three or more classes.

    Args:
        name: the key. Distance keys end in `_mm` with a spacing and in `_voxels` without.
        spacing_mm: the voxel's edge, one number or one per spatial axis.
        connectivity: 26 or 6.
        reduction: one of MONAI's reductions, applied by `aggregate`.

    Example:
        >>> metric = VoidMetric("hausdorff95_mm", spacing_mm=0.05)
        >>> metric(torch.ones(2, 1, 4, 4, 4), torch.ones(2, 1, 4, 4, 4)).shape
        torch.Size([2, 1])
        >>> metric.aggregate().item()
        0.0
    """

    def __init__(
        self,
        name: str = "dice",
        spacing_mm: Spacing = None,
        connectivity: int = DEFAULT_CONNECTIVITY,
        reduction: MetricReduction | str = "mean",
    ) -> None:
        super().__init__()
        groups = metric_groups(has_spacing=spacing_mm is not None)
        self.name = as_choice("name (without spacing_mm)" if spacing_mm is None else "name", name, groups)
        self.group = groups[self.name]
        self.spacing_mm = spacing_mm
        self.connectivity = as_connectivity("connectivity", connectivity)
        self.reduction = as_choice("reduction", reduction, [choice.value for choice in MetricReduction])

    def _compute_tensor(self, y_pred: torch.Tensor, y: torch.Tensor | None = None, **kwargs: Any) -> torch.Tensor:
        if y is None:
            raise LithosegError("VoidMetric got no label: pass one as a tensor, after the prediction.")
        if y_pred.shape != y.shape or y.ndim < 4 or y.shape[1] == 2:
            raise LithosegError(
                f"The prediction is {tuple(y_pred.shape)} and the label {tuple(y.shape)}: "
                "give both as batch × 1 × spatial, in one shape."
            )
        values = [
            score_masks(prediction, label, self.spacing_mm, self.connectivity, (self.group,))[self.name]
            for prediction, label in zip(_to_numpy(y_pred.flatten(0, 1)), _to_numpy(y.flatten(0, 1)), strict=True)
        ]
        scores = [math.nan if value is None else value for value in values]
        return torch.tensor(scores, dtype=torch.float32, device=y_pred.device).view(y.shape[:2])

    def aggregate(self, reduction: MetricReduction | str | None = None) -> torch.Tensor:
        """Reduce the scores since the last `reset`. The result is NaN where none is defined."""
        scores = self.get_buffer()
        if not isinstance(scores, torch.Tensor):
            raise LithosegError("VoidMetric has no scores to aggregate: call it on a prediction and a label first.")
        # MONAI zeroes NaNs in place, and gives 0 for a mean of nothing, which would be a perfect distance.
        reduced, defined = do_metric_reduction(scores.clone(), reduction or self.reduction)
        return torch.where(defined > 0, reduced, math.nan)


class VoidMetricHandler(IgniteMetricHandler):
    """`VoidMetric` for an engine, for example as the `key_val_metric` of a `SupervisedEvaluator`.

    Args:
        name: as in `VoidMetric`, like `spacing_mm`, `connectivity` and `reduction`.
        output_transform: takes the thresholded prediction and the label from `engine.state.output`.
        save_details: whether to keep each image's score in `engine.state.metric_details`.
    """

    def __init__(
        self,
        name: str = "dice",
        output_transform: Callable = _PRED_AND_LABEL,
        spacing_mm: Spacing = None,
        connectivity: int = DEFAULT_CONNECTIVITY,
        reduction: MetricReduction | str = "mean",
        save_details: bool = True,
    ) -> None:
        metric = VoidMetric(name, spacing_mm, connectivity, reduction)
        super().__init__(metric_fn=metric, output_transform=output_transform, save_details=save_details)


def _to_numpy(tensor: torch.Tensor) -> np.ndarray:
    tensor = tensor.cpu()
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()  # NumPy has no bfloat16.
