"""The karst paper's joint loss (eq. 13 to 18), in 2D and 3D."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from custom_nets.utils.conventions import UNLABELLED

# Keeps the root's gradient finite on flat regions; it adds at most 1e-6 to a magnitude.
_ROOT_EPSILON = 1e-12


def _padded(x: Tensor) -> Tensor:
    return F.pad(x, (1, 1) * (x.ndim - 2), mode="replicate")


def _neighbours(x: Tensor, axis: int) -> tuple[Tensor, ...]:
    return tuple(x.narrow(axis, start, x.shape[axis] - 2) for start in range(3))


def sobel_magnitude(x: Tensor) -> Tensor:
    """The gradient magnitude of (batch, channel, *spatial), as from ``scipy.ndimage.sobel(mode="nearest")``."""

    def smooth(values: Tensor, axis: int) -> Tensor:
        before, centre, after = _neighbours(values, axis)
        return torch.add(before + after, centre, alpha=2)

    smoothed = _padded(x)
    gradients: list[Tensor] = []
    for axis in range(2, x.ndim):
        before, _, after = _neighbours(smoothed, axis)
        gradients = [*(smooth(gradient, axis) for gradient in gradients), after - before]
        if axis < x.ndim - 1:
            smoothed = smooth(smoothed, axis)
    first, *others = gradients
    return torch.sqrt(sum((gradient.square() for gradient in others), first.square() + _ROOT_EPSILON))


class DiceBoundaryLoss(nn.Module):
    """``dice_weight`` × Dice + (1 − ``dice_weight``) × the mean absolute difference of Sobel magnitudes.

    Takes logits and a label of 0 and 1, both (batch, 1, *spatial). Voxels labelled `UNLABELLED` reach no term.
    It computes in float32 at least, whatever the logits' precision. The defaults are the paper's.

    Args:
        dice_weight: λ of eq. 18; 1 is the ablation without the boundary term.
        sobel_scale: multiplies the integer Sobel kernels.
        smooth: ε of eq. 13, in voxels. Dice is taken per sample and averaged.
        cross_entropy_weight: adds binary cross-entropy, which teaches on samples without a void too.
    """

    def __init__(
        self,
        dice_weight: float = 0.6,
        sobel_scale: float = 1.0,
        smooth: float = 1e-5,
        cross_entropy_weight: float = 0.0,
    ) -> None:
        super().__init__()
        if not 0 <= dice_weight <= 1:
            raise ValueError(f"dice_weight is {dice_weight}, but must be from 0 to 1")
        self.dice_weight = dice_weight
        self.sobel_scale = sobel_scale
        self.smooth = smooth
        self.cross_entropy_weight = cross_entropy_weight
        self.mean_over_processes: Callable[[Tensor], Tensor] = torch.detach
        """Where processes share a batch, their count of labelled voxels must be that of the whole batch."""

    def forward(self, logits: Tensor, label: Tensor) -> Tensor:
        if logits.shape != label.shape:
            raise ValueError(f"logits are {tuple(logits.shape)} but the label is {tuple(label.shape)}")
        logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
        labelled = label != UNLABELLED
        weight = labelled.to(logits.dtype)
        target = label.to(logits.dtype) * weight
        probability = torch.sigmoid(logits) * weight

        overlap = (probability * target).flatten(1).sum(1)
        total = (probability.square() + target.square()).flatten(1).sum(1)
        loss = self.dice_weight * (1 - (2 * overlap + self.smooth) / (total + self.smooth)).mean()
        if self.dice_weight < 1:
            error = (sobel_magnitude(probability) - sobel_magnitude(target)).abs()
            loss = loss + (1 - self.dice_weight) * self.sobel_scale * self._mean_over(error, _whole_stencils(weight))
        if self.cross_entropy_weight:
            error = F.binary_cross_entropy_with_logits(logits, target, reduction="none")
            loss = loss + self.cross_entropy_weight * self._mean_over(error, weight)
        return loss

    def _mean_over(self, values: Tensor, weight: Tensor) -> Tensor:
        total = self.mean_over_processes(weight.sum())
        return (values * weight).sum() / torch.where(total > 0, total, 1)


def _whole_stencils(weight: Tensor) -> Tensor:
    """1 where every voxel under the Sobel stencil has weight 1."""
    weight = _padded(weight)
    for axis in range(2, weight.ndim):
        before, centre, after = _neighbours(weight, axis)
        weight = before * centre * after
    return weight
