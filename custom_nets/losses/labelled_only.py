"""Makes any loss fit for sparse labels and for any network's output."""

from __future__ import annotations

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from custom_nets.losses.dice_boundary import DiceBoundaryLoss
from custom_nets.networks.logits import output_maps, solid_logits, void_logit
from custom_nets.utils.conventions import UNLABELLED, VOID

_CERTAIN = 20.0
_SMOOTH = 50.0  # Voxels.


class LabelledOnly(nn.Module):
    """`loss` on the labelled voxels alone. Nothing at an `UNLABELLED` voxel changes its value or gets a gradient.

    A loss that ignores where voxels lie, such as Dice or cross-entropy, gets just the labelled ones of each block. One
    that needs their places gets whole blocks, in which the others are rock that was predicted with certainty.
    Each further output map, as from deep supervision, counts half as much as the one before.
    """

    def __init__(self, loss: Any) -> None:
        super().__init__()
        self.loss = loss
        parts = loss.modules() if isinstance(loss, nn.Module) else ()
        self._pools_blocks = any(getattr(part, "batch", False) for part in parts)
        self._ignores_places = cache(self._find_whether_it_ignores_places)

    def forward(self, output: Any, label: Tensor) -> Tensor:
        maps = output_maps(output, label.ndim)
        losses = [self._of_map(_resized(logits, label), label) for logits in maps]
        weights = [0.5**level for level in range(len(maps))]
        return torch.stack([loss * weight for loss, weight in zip(losses, weights, strict=True)]).sum() / sum(weights)

    def _of_map(self, logits: Tensor, label: Tensor) -> Tensor:
        if isinstance(self.loss, DiceBoundaryLoss):  # It leaves out unlabelled voxels by itself.
            if logits.shape[1] <= 2:
                return self.loss(void_logit(logits), label)
            voids = torch.where(label == UNLABELLED, label, label == VOID)
            return self.loss(void_logit(logits.float()), voids) + _solids_loss(logits.float(), label)
        logits, labelled, target = logits.float(), label >= 0, label.clamp(min=0).float()
        if labelled.all():
            return self.loss(logits, target).mean()
        if not labelled.any() or not self._ignores_places(logits.shape[1], logits.ndim, logits.device):
            rock = logits.new_tensor([_CERTAIN, *[-_CERTAIN] * max(1, logits.shape[1] - 1)][-logits.shape[1] :]).view(
                -1, *[1] * (logits.ndim - 2)
            )
            return self.loss(torch.where(labelled, logits, rock), target).mean()
        size = len(label) if self._pools_blocks else 1
        groups = zip(logits.split(size), target.split(size), labelled[:, 0].split(size), strict=True)
        losses = [self.loss(_row(x, kept), _row(y, kept)).mean() for x, y, kept in groups if kept.any()]
        return torch.stack(losses).mean()

    @torch.no_grad()
    def _find_whether_it_ignores_places(self, channels: int, ndim: int, device: torch.device) -> bool:
        generator, sides = torch.Generator().manual_seed(0), [16] * (ndim - 2)
        logits = torch.randn(1, channels, *sides, generator=generator).to(device)
        target = torch.zeros_like(logits[:, :1])
        target[:, :, 4:9] = 1
        order = torch.randperm(target.numel(), generator=generator)
        shuffled = (x.flatten(2)[..., order].view(x.shape) for x in (logits, target))
        return torch.allclose(self.loss(logits, target).mean(), self.loss(*shuffled).mean(), rtol=1e-4)


def _solids_loss(logits: Tensor, label: Tensor) -> Tensor:
    """Cross-entropy and Dice among the classes other than void, where one of those is labelled."""
    log_shares, others = solid_logits(logits).log_softmax(1), (0, *range(2, label.ndim))
    target = torch.cat([label == index for index in range(logits.shape[1]) if index != VOID], 1)
    known = target.any(1, keepdim=True)
    shares = log_shares.exp() * known
    dice = (2 * (shares * target).sum(others) + _SMOOTH) / ((shares.square() + target).sum(others) + _SMOOTH)
    return 1 - dice.mean() - (log_shares * target).sum() / known.sum().clamp(min=1)


def _resized(logits: Tensor, label: Tensor) -> Tensor:
    return logits if logits.shape[2:] == label.shape[2:] else F.interpolate(logits, label.shape[2:])


def _row(values: Tensor, kept: Tensor) -> Tensor:
    """The `kept` voxels of a batch, as one block that is a single row."""
    return values.movedim(1, 0)[:, kept].view(1, values.shape[1], -1, *[1] * (values.ndim - 3))
