"""What the values in label files mean."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets.io.logs import class_name, labelme_classes, read_labelme, read_log
from custom_nets.io.sparse import LabelledSlices
from custom_nets.io.volumes import RawLayout, Stream, Volume, open_volume, volume_name
from custom_nets.io.volumes.folders import MASK_SUFFIX
from custom_nets.io.volumes.slices import is_picture
from custom_nets.io.volumes.tiff import is_stack, is_tiff
from custom_nets.utils.classes import Classes
from custom_nets.utils.conventions import UNLABELLED, LithosegError

_SHOWN = 8
_UNNAMED = 127


@dataclass(frozen=True)
class LogLabel:
    """A log's mask or label: one value a pixel, with a row for each of the file's, from the top."""

    path: Path
    data: NDArray[Any]


@dataclass(frozen=True)
class LabelCoding:
    """The value of a void, that of an unlabelled voxel, and the slices of a core outside which all are unlabelled."""

    void: float
    ignored: float | None = None
    slices: LabelledSlices | None = None
    classes: Classes | None = None

    @classmethod
    def decide(
        cls,
        values: Mapping[Path, set[float]],
        ignored: float | None = None,
        slices: LabelledSlices | None = None,
        void: float | None = None,
    ) -> LabelCoding:
        """From each file's `label_values`: `void`, or else the higher of two values over all files together."""
        found: set[float] = set()
        for path, own in values.items():
            if void is not None and len(found | own) > 1 and void not in found | own:
                raise LithosegError(f"{path}: its values are {_listed(own)}, not {void:g}; check --void_label.")
            if len(found | own) > 2:
                raise LithosegError(
                    f"{path}: its values are {_listed(own)}, but other labels have {_listed(found)}; "
                    "use the same two values in all, or name the unlabelled one with --ignore_label."
                )
            found |= own
        # Zero alone is a mask without voids.
        return cls((np.inf if found <= {0} else max(found)) if void is None else void, ignored, slices)

    def decode(self, volume: Volume | LogLabel) -> NDArray[np.int8]:
        """0 for rock, 1 for void and `UNLABELLED`. With `classes`, a voxel's place among those."""
        if not self.classes:
            label_values(volume, self.ignored, self.slices)
        return self.decoded(volume)

    def decoded(self, volume: Volume | LogLabel) -> NDArray[np.int8]:
        """`decode`, with any number of values for rock."""
        label = (volume.data == self.void).view(np.int8)
        if self.classes:
            label.fill(_UNNAMED)
            for index, value in enumerate(self.classes.values):
                label[volume.data == value] = index
        if self.ignored is not None:
            label[volume.data == self.ignored] = UNLABELLED
        if self.slices:
            self.slices.confine(volume.path, label)
        if self.classes and (unnamed := label == _UNNAMED).any():
            raise LithosegError(
                f"{volume.path}: it has {_listed(set(np.unique(volume.data[unnamed])[: _SHOWN + 1].tolist()))}, "
                f"beside {self.classes}; name each in --classes, or that of unlabelled voxels with --ignore_label."
            )
        return label


def read_log_label(path: Path) -> LogLabel:
    """A picture's or table's values. A colour counts as the number 0xRRGGBB, and a transparent pixel as 0."""
    log = read_log(path, true_values=True)
    values = log.pixels[..., 0] if log.pixels.shape[2] == 1 else log.pixels @ np.array([65536, 256, 1], np.int32)
    if log.nulls is not None and values.dtype.kind != "f":
        values = np.where(log.nulls, 0, values)
    return LogLabel(path, log.as_in_file(values))


def open_core_label(path: Path, raw: RawLayout | None = None) -> Volume:
    """A core's mask or label as it is stored. A raw one with a byte a voxel is uint8, whatever the type of its scan."""
    if raw and path.is_file() and path.stat().st_size == math.prod(raw.shape) and raw.dtype.itemsize > 1:
        raw = replace(raw, dtype=np.dtype(np.uint8))
    return open_volume(path, true_values=True, raw=raw)


def read_core_label(path: Path, raw: RawLayout | None = None) -> Volume:
    """`open_core_label`, with all its voxels read into an array."""
    volume = open_core_label(path, raw)
    return replace(volume, data=np.asarray(volume.data))


def read_mask(
    path: Path, ignored: float | None = None, raw: RawLayout | None = None, slices: LabelledSlices | None = None
) -> Volume:
    """A core's mask or label by itself, decoded."""
    volume = read_core_label(path, raw)
    return replace(volume, data=decode_alone(volume, ignored, slices))


def read_log_pair(
    prediction: Path,
    label: Path,
    ignored: float | None = None,
    classes: Collection[str] | None = None,
    slices: LabelledSlices | None = None,
    void: float | None = None,
) -> tuple[NDArray[np.int8], NDArray[np.int8]]:
    """A log's mask and its label, decoded and of one size."""
    mask = decode_alone(read_log_label(prediction), None)
    drawn = _drawn(label, classes) if is_labelme(label) else decode_alone(read_log_label(label), ignored, void=void)
    check_same_size(label, drawn.shape, prediction, mask.shape)
    if slices:
        replace(slices, axis=0).confine(label, drawn)
    return mask, drawn


def is_core(mask: Path, label: Path, raw: RawLayout | None) -> bool:
    """A single picture is a log's mask. A TIFF is one slice of a core if its name or its label's format says so."""
    if not is_picture(mask):
        return bool(raw or volume_name(mask))
    is_volume = bool(volume_name(label)) and not is_picture(label)
    return is_stack(mask) or (is_tiff(mask) and (is_volume or mask.stem.endswith(MASK_SUFFIX)))


def _drawn(label: Path, classes: Collection[str] | None) -> NDArray[np.int8]:
    if classes is not None:
        present = labelme_classes(label)
        if absent := set(map(class_name, classes)) - present:
            raise LithosegError(
                f"{label}: its classes are {', '.join(sorted(present)) or 'none'}, not {', '.join(sorted(absent))}; "
                "name the fractures with --classes."
            )
    return read_labelme(label, classes=classes).label


def is_labelme(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def check_same_size(label: Path, own: tuple[int, ...], image: Path, wanted: tuple[int, ...]) -> None:
    """Fails unless a log's label has the image's rows and columns."""
    if own != wanted:
        raise LithosegError(
            f"{label}: it has {own[0]} rows of {own[1]}, but {image} has {wanted[0]} of {wanted[1]}; "
            "save both at one size."
        )


def decode_alone(
    label: Volume | LogLabel, ignored: float | None, slices: LabelledSlices | None = None, void: float | None = None
) -> NDArray[np.int8]:
    """Decodes a mask by its own values, and not those of a data set."""
    return LabelCoding.decide({label.path: label_values(label, ignored, slices)}, ignored, slices, void).decoded(label)


def label_values(
    volume: Volume | LogLabel, ignored: float | None = None, slices: LabelledSlices | None = None
) -> set[float]:
    """The one or two values in a mask, beside `ignored`, on the `slices` if they are listed. Any more are an error."""
    listed = slices.listed(volume.path, volume.data.shape) if slices else None
    found = distinct_values(volume.data if not slices or listed is None else volume.data.take(listed, slices.axis)) - {
        ignored
    }
    if not np.isfinite(list(found)).all():
        raise LithosegError(f"{volume.path}: it has values that are not finite; give unlabelled voxels a number.")
    if len(found) > 2:
        raise LithosegError(
            f"{volume.path}: a mask has two values, but this has {_listed(found)}; "
            "name a label's value for unlabelled voxels with --ignore_label, or further phases with --classes."
        )
    return found


def distinct_values(data: NDArray[Any] | Stream) -> set[float]:
    """The values in `data`, or enough of them to list. Only a voxel that starts a run can add one."""
    found: set[float] = set()
    for layer in _layers(data):
        flat = layer.ravel("K")
        found.update(np.unique(np.r_[flat[:1], flat[1:][flat[1:] != flat[:-1]]])[: _SHOWN + 2].tolist())
        if len(found) > _SHOWN + 1:
            break
    return found


def _layers(data: NDArray[Any] | Stream) -> Iterable[NDArray[Any]]:
    if len(data.shape) > 2:
        return (data[:, :, z : z + 1] for z in range(data.shape[2]))
    return np.array_split(data, 1 + math.prod(data.shape) // 2**20)


def _listed(values: set[float]) -> str:
    return ", ".join(f"{value:.10g}" for value in sorted(values)[:_SHOWN]) + (
        " and more" if len(values) > _SHOWN else ""
    )
