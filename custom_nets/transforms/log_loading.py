"""Dictionary transforms that bring a log into memory and scale it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from monai.transforms import Transform
from numpy.typing import NDArray

from custom_nets.io.labels import check_same_size, is_labelme, read_log_label
from custom_nets.io.logs import ImageLog, log_name, read_labelme, read_log
from custom_nets.io.volumes.nifti import is_nifti
from custom_nets.options.training import LogDataOptions
from custom_nets.simulation import simulate_log
from custom_nets.transforms.log_scaling import scale_log
from custom_nets.utils.conventions import UNLABELLED


class LoadLogd(Transform):
    """Reads the path ``image`` into a (rows, columns, 1 or 3) array, and adds ``nulls`` and the `ImageLog` ``log``.

    A path ``label`` is decoded by ``coding``, or if it is a Labelme file, which brings its own image, by ``classes``.
    ``labelled_rows``, if given, leaves the others unlabelled, and ``rows`` keeps a range of them.

    Args:
        options: ``channel`` and ``stroke_px``.
    """

    def __init__(self, **options: object) -> None:
        self.options = LogDataOptions.read(**options)

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        part = slice(*data.get("rows", [None]))
        labels: dict[str, Any] = {}
        if "label" in data and is_labelme(Path(data["label"])):
            annotation = read_labelme(Path(data["label"]), self.options.stroke_px, data.get("classes"))
            log, labels["label"] = annotation.log, annotation.mask.view(np.int8)
        else:
            log = read_log(Path(data["image"]), self.options.channel)
            if "label" in data:
                label = read_log_label(Path(data["label"]))
                labels["label"] = _on_grid(data["coding"].decode(label), label.path, log)
        if labels and data.get("labelled_rows"):
            data["labelled_rows"].confine(Path(data["label"]), labels["label"])
        nulls = None if log.nulls is None else log.nulls[part]
        return (
            {"name": log_name(log.path), "channel": self.options.channel}
            | data
            | {key: label[part] for key, label in labels.items()}
            | {"image": log.pixels[part], "nulls": nulls, "log": log}
        )


class SimulateLogd(Transform):
    """Makes ``image``, ``nulls`` and ``label`` from ``simulation``, the arguments of `simulate_log`."""

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        well = simulate_log(**data["simulation"])
        return data | {"image": well.image, "nulls": well.nulls, "label": well.label.view(np.int8)}


class ScaleLogd(Transform):
    """Replaces the array ``image`` by its `ScaledLog`."""

    def __init__(self, scaling: str = "colour") -> None:
        self.scaling = scaling

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        return data | {"image": scale_log(data["image"], data.get("nulls"), self.scaling)}


def _on_grid(label: NDArray[np.int8], path: Path, log: ImageLog) -> NDArray[np.int8]:
    """A label with a row for each of the file's, on the log's even depths."""
    shape = (len(log.pixels if log.file_rows is None else log.file_rows), log.pixels.shape[1])
    if is_nifti(path) and label.shape == shape[::-1] != shape:  # A mask seldom shows which of its axes wraps around.
        label = label.T
    check_same_size(path, label.shape, log.path, shape)
    if log.file_rows is None:
        return label
    even = np.full(log.pixels.shape[:2], UNLABELLED, np.int8)
    even[log.file_rows] = label
    return even
