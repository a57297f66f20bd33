"""Dictionary transforms that open a core and survey it."""

from __future__ import annotations

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from monai.transforms import Transform
from numpy.typing import NDArray

from custom_nets.io.labels import read_core_label
from custom_nets.io.volumes import check_same_grid, open_volume, raw_layout, volume_name, with_voxel_size
from custom_nets.options.values import as_choice, as_spacing
from custom_nets.simulation import simulate_core
from custom_nets.transforms.first_pass import SCALINGS, check_measured, survey
from custom_nets.utils.conventions import SAMPLES, UNLABELLED


class LoadCored(Transform):
    """Opens the path ``image`` as a `Stream`, (x, y, z) in its own dtype, and adds ``volume`` and ``spacing_mm``.

    A path ``label`` is checked against the image's grid and decoded by ``coding``. It is kept only ``within`` some
    boxes, or ``without`` them, if either is given.

    Args:
        voxel_size: in mm, in place of the file's.
        shape, dtype: the layout of raw files. Other formats ignore them.
        whole_up_to: a scan of no more voxels than this is read into an array.
    """

    def __init__(
        self, voxel_size: object = None, shape: object = None, dtype: object = None, whole_up_to: int = 0
    ) -> None:
        self.spacing_mm = as_spacing(voxel_size)
        self.raw = raw_layout(shape, dtype)
        self.whole_up_to = whole_up_to

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        volume = with_voxel_size(open_volume(Path(data["image"]), raw=self.raw), self.spacing_mm)
        if math.prod(volume.data.shape) <= self.whole_up_to:
            volume = replace(volume, data=np.asarray(volume.data))
        check_measured(volume)
        loaded: dict[str, Any] = {"name": volume_name(volume.path)} | data
        loaded |= {"image": volume.data, "volume": volume, "spacing_mm": volume.spacing_mm}
        if "label" in data:
            label = read_core_label(Path(data["label"]), self.raw)
            check_same_grid(volume, label)
            loaded["label"] = _held_apart(data["coding"].decode(label), data)
        return loaded


def _held_apart(label: NDArray[np.int8], data: dict[str, Any]) -> NDArray[np.int8]:
    for box in data.get("without", ()):
        label[box] = UNLABELLED
    if "within" not in data:
        return label
    kept = np.full_like(label, UNLABELLED)
    for box in data["within"]:
        kept[box] = label[box]
    return kept


class SimulateCored(Transform):
    """Makes ``image`` and ``label`` from ``simulation``, the arguments of `simulate_core`."""

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        core = simulate_core(**data["simulation"])
        label = np.where(core.sample, core.label.view(np.int8), np.int8(UNLABELLED))
        return data | {"image": core.image, "label": label, "spacing_mm": core.spacing_mm}


class SurveyCored(Transform):
    """Replaces ``image`` by its `SurveyedScan`. See `survey` for the arguments."""

    def __init__(self, scaling: str = "rock", sample: str = "auto") -> None:
        self.scaling = as_choice("scaling", scaling, SCALINGS)
        self.sample = as_choice("sample", sample, SAMPLES)

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        return data | {"image": survey(data["image"], self.scaling, self.sample)}
