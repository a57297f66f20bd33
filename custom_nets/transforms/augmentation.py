"""Random changes to a training block: a dictionary of ``image`` and ``label``, each (channels, *spatial)."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from monai.transforms import Compose, RandAffined, RandGaussianNoised, Randomizable, Transform

KEYS = ("image", "label")


class RandOrientd(Randomizable, Transform):
    """Flips each axis at random and, if `permute`, shuffles the axes of equal length. Nothing is resampled."""

    def __init__(self, permute: bool) -> None:
        self.permute = permute

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        axes = data["image"].ndim - 1
        flipped = tuple((1 + np.flatnonzero(self.R.random_sample(axes) < 0.5)).tolist())
        order, sides = 1 + np.arange(axes), np.array(data["image"].shape[1:])
        for side in np.unique(sides) if self.permute else ():
            order[sides == side] = self.R.permutation(order[sides == side])
        return data | {key: np.flip(data[key], flipped).transpose(0, *order).copy() for key in KEYS}


class RandGreyd(Randomizable, Transform):
    """A random gain and offset, for the ways in which another scan's `rock_scaling` may differ."""

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        gain, offset = math.exp(self.R.normal(-0.05, 0.2)), self.R.normal(0, 0.03)
        return data | {"image": data["image"] * gain + offset}


class RandLogGreyd(Randomizable, Transform):
    """A random gain and offset of a log's brightness, and a random gain of its hues. The nulls' channel stays."""

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        image, gain = data["image"].copy(), math.exp(self.R.normal(0, 0.15))
        image[0] = image[0] * gain + self.R.normal(0, 0.1) * (1 - image[3])
        image[1:3] *= gain * math.exp(self.R.normal(0, 0.3))
        return data | {"image": image}


def paper_augmentation(axes: int = 3) -> Compose:
    """Flips, rotation by up to 15°, scaling by 0.9 to 1.1, and noise of σ 0.01."""
    turns, scales = (math.radians(15),) * math.comb(axes, 2), (0.1,) * axes
    return Compose(
        [
            RandOrientd(permute=False),
            RandAffined(KEYS, prob=0.5, rotate_range=turns, scale_range=scales, mode=("bilinear", "nearest")),
            RandGaussianNoised("image", prob=0.5, std=0.01, sample_std=False),
        ]
    )


def compact_augmentation() -> Compose:
    """Flips, axis swaps and grey changes. Resampling would smooth the noise and break one-voxel fractures."""
    return Compose([RandOrientd(permute=True), RandGreyd()])


def compact_log_augmentation() -> Compose:
    """Flips and grey changes. Axes are not swapped: an upright line is a tool mark."""
    return Compose([RandOrientd(permute=False), RandLogGreyd()])
