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
from custom_nets.options.logs import LogOptions
from custom_nets.options.training import LogDataOptions
from custom_nets.simulation import simulate_log
from custom_nets.transforms.log_scaling import scale_log
from custom_nets.transforms.log_wall import open_wall
from custom_nets.utils.conventions import UNLABELLED


class LoadLogd(Transform):
    """Reads the path ``image`` into a (rows, columns, 1 or 3) array, and adds ``nulls`` and the `ImageLog` ``log``.

    A path ``label`` is decoded by ``coding``, or if it is a Labelme file, which brings its own image, by ``classes``.
    ``labelled_rows``, if given, leaves the others unlabelled, and ``rows`` keeps a range of them.
    Without a label, it is the wall alone that is read, as `open_wall` finds it.

    Args:
        stroke_px: the width of Labelme's lines.
        options: ``channel``, and those of `LogOptions` that say which part of a file is the wall.
    """

    def __init__(self, stroke_px: object = None, **options: object) -> None:
        self.stroke_px, self.options = LogDataOptions.read(stroke_px=stroke_px).stroke_px, LogOptions.read(**options)

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        part = slice(*data.get("rows", [None]))
        labels: dict[str, Any] = {}
        if "label" not in data:
            log = open_wall(data["image"], self.options)
        elif is_labelme(Path(data["label"])):
            annotation = read_labelme(Path(data["label"]), self.stroke_px, data.get("classes"))
            log, labels["label"] = annotation.log, annotation.label
        else:
            log, label = read_log(Path(data["image"]), self.options.channel), read_log_label(Path(data["label"]))
            labels["label"] = _on_grid(data["coding"].decode(label), label.path, log)
        if labels and data.get("labelled_rows"):
            data["labelled_rows"].confine(Path(data["label"]), labels["label"])
        nulls = None if log.nulls is None else log.nulls[part]
        return (
            {"name": log_name(log.path) or log.path.name, "channel": self.options.channel}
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
    """A label with the file's rows and columns, at the log's even depths and azimuths."""
    places = log.file_rows, log.file_columns
    rows, columns = (
        np.arange(side) if own is None else own for side, own in zip(log.pixels.shape, places, strict=False)
    )
    shape = len(rows), len(columns)
    if is_nifti(path) and label.shape == shape[::-1] != shape:  # A mask seldom shows which of its axes wraps around.
        label = label.T
    check_same_size(path, label.shape, log.path, shape)
    if log.file_rows is log.file_columns is None:
        return label
    even = np.full(log.pixels.shape[:2], UNLABELLED, np.int8)
    even[np.ix_(rows, columns)] = label
    return even
