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
from custom_nets.io.sources import open_scan
from custom_nets.io.volumes import check_same_grid, raw_layout, volume_name
from custom_nets.options.cores import RegionOptions, ScanOptions
from custom_nets.simulation import simulate_core
from custom_nets.transforms.first_pass import survey
from custom_nets.transforms.region import survey_region
from custom_nets.utils.conventions import UNLABELLED


class LoadCored(Transform):
    """Opens the path ``image`` as a `Stream`, (x, y, z) in its own dtype, and adds ``volume`` and ``spacing_mm``.

    A path ``label`` is checked against the image's grid and decoded by ``coding``. It is kept only ``within`` some
    boxes, or ``without`` them, if either is given.

    Args:
        whole_up_to: a scan of no more voxels than this is read into an array.
        options: ``voxel_size``, and for raw files ``shape`` and ``dtype``.
    """

    def __init__(self, whole_up_to: int = 0, **options: object) -> None:
        self.whole_up_to, self.options = whole_up_to, ScanOptions.read(**options)

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        volume = open_scan(Path(data["image"]), self.options)
        if math.prod(volume.data.shape) <= self.whole_up_to:
            volume = replace(volume, data=np.asarray(volume.data))
        loaded: dict[str, Any] = {"name": volume_name(volume.path)} | data
        loaded |= {"image": volume.data, "volume": volume, "spacing_mm": volume.spacing_mm}
        if "label" in data:
            label = read_core_label(Path(data["label"]), raw_layout(self.options))
            check_same_grid(volume, label)
            loaded["label_path"] = label.path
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
    """Replaces ``image`` by its `SurveyedScan`, and leaves what lies outside the sample unlabelled in any ``label``.

    Args:
        scaling: see `survey`.
        options: the `RegionOptions`. They apply to a ``volume`` that `LoadCored` has opened, and not to a simulation.
    """

    def __init__(self, scaling: str = "air", **options: object) -> None:
        self.scaling, self.options = scaling, RegionOptions.read(**options)

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        if "volume" not in data:
            return data | {"image": survey(data["image"], self.scaling)}
        scan = survey_region(replace(data["volume"], data=data["image"]), self.scaling, self.options)
        if "label" in data:
            scan.confine(data["label"])
            scan.check_voids_are_dark(data["label"], data["label_path"])
        return data | {"image": scan}
