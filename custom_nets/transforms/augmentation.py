"""Random changes to a training block: a dictionary of ``image`` and ``label``, each (1, x, y, z)."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from monai.transforms import Compose, RandAffined, RandGaussianNoised, Randomizable, Transform

KEYS = ("image", "label")


class RandOrientd(Randomizable, Transform):
    """Flips each axis at random and, if `permute` and the block is a cube, shuffles the axes. Nothing is resampled."""

    def __init__(self, permute: bool) -> None:
        self.permute = permute

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        flipped = tuple((1 + np.flatnonzero(self.R.random_sample(3) < 0.5)).tolist())
        cube = len(set(data["image"].shape[1:])) == 1
        order = 1 + (self.R.permutation(3) if self.permute and cube else np.arange(3))
        return data | {key: np.flip(data[key], flipped).transpose(0, *order).copy() for key in KEYS}


class RandGreyd(Randomizable, Transform):
    """A random gain and offset, for the ways in which another scan's `rock_scaling` may differ."""

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        gain, offset = math.exp(self.R.normal(-0.05, 0.2)), self.R.normal(0, 0.03)
        return data | {"image": data["image"] * gain + offset}


def paper_augmentation() -> Compose:
    """Flips, rotation by up to 15°, scaling by 0.9 to 1.1, and noise of σ 0.01."""
    turn = math.radians(15)
    return Compose(
        [
            RandOrientd(permute=False),
            RandAffined(KEYS, prob=0.5, rotate_range=(turn,) * 3, scale_range=(0.1,) * 3, mode=("bilinear", "nearest")),
            RandGaussianNoised("image", prob=0.5, std=0.01, sample_std=False),
        ]
    )


def compact_augmentation() -> Compose:
    """Flips, axis swaps and grey changes. Resampling would smooth the noise and break one-voxel fractures."""
    return Compose([RandOrientd(permute=True), RandGreyd()])
