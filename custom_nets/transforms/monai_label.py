"""The ``pre_transforms`` and ``post_transforms`` of MONAI Label, which calls an inferer on one whole tensor itself."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from monai.transforms import Transform

from custom_nets.transforms.log_scaling import ScaledLog
from custom_nets.transforms.segmentation import Segmentation, as_codes


class LoadWholed(Transform):
    """Replaces the path ``image`` by all that the network sees of that core or log, channels first.

    It runs the bundle's `preprocessing` itself, since MONAI Label expects an array after every step.
    """

    def __init__(self, preprocessing: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
        self.preprocessing = preprocessing

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        data = data | self.preprocessing({"image": data["image"]})
        image = data["image"]
        if isinstance(image, ScaledLog):
            values, about = image.read(*(slice(0, side) for side in image.shape)), {}
        else:
            values = image.greys(tuple(slice(0, side) for side in image.shape))[None]
            about = {"original_affine": data["volume"].header.get_best_affine()}
        return data | {"image": torch.from_numpy(values), "image_meta_dict": about, "surveyed": image}


class AsWholeMaskd(Transform):
    """Replaces the logits ``pred`` by the mask that inference writes: (1, x, y, z), or (columns, rows)."""

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        logits, image = data["pred"].squeeze(0).cpu(), data["surveyed"]
        if isinstance(image, ScaledLog):
            mask = (logits > 0).numpy()
            mask = data["log"].as_in_file(mask if image.nulls is None else mask & ~image.nulls).T
        else:
            mask = Segmentation([as_codes(logits).numpy()], image).array()
            mask = (image.crop.placed(mask) if image.crop else mask)[None]
        return data | {"pred": mask.view(np.uint8)}
