"""What the values in label files mean."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets.conventions import UNLABELLED, LithosegError
from custom_nets.io.nifti import Volume, read_volume
from custom_nets.options import as_number

_SHOWN = 8


@dataclass(frozen=True)
class LabelCoding:
    """The value of a void, and that of an unlabelled voxel."""

    void: float
    ignored: float | None = None

    @classmethod
    def decide(cls, values: Mapping[Path, set[float]], ignored: float | None = None) -> LabelCoding:
        """From each file's `label_values`: the higher of two values is void, over all files together."""
        found: set[float] = set()
        for path, own in values.items():
            if len(found | own) > 2:
                raise LithosegError(
                    f"{path}: its values are {_listed(own)}, but other labels have {_listed(found)}; "
                    "use the same two values in all, or name the unlabelled one with --ignore_label."
                )
            found |= own
        # Zero alone is a mask without voids.
        return cls(np.inf if found <= {0} else max(found), ignored)

    def decode(self, volume: Volume) -> NDArray[np.int8]:
        """0 for rock, 1 for void and `UNLABELLED`."""
        label_values(volume, self.ignored)
        label = (volume.data == self.void).view(np.int8)
        if self.ignored is not None:
            label[volume.data == self.ignored] = UNLABELLED
        return label


def read_mask(path: Path, ignored: float | None = None) -> Volume:
    """A mask or label by itself, decoded."""
    volume = read_volume(path, true_values=True)
    return replace(volume, data=LabelCoding.decide({path: label_values(volume, ignored)}, ignored).decode(volume))


def ignored_value(ignore_label: object) -> float | None:
    """The value of the ``ignore_label`` option."""
    return None if ignore_label is None else as_number("ignore_label", ignore_label)


def label_values(volume: Volume, ignored: float | None = None) -> set[float]:
    """The one or two values in a mask, beside `ignored`. Any more are an error."""
    found = _distinct(volume.data) - {ignored}
    if not np.isfinite(list(found)).all():
        raise LithosegError(f"{volume.path}: it has values that are not finite; give unlabelled voxels a number.")
    if len(found) > 2:
        raise LithosegError(
            f"{volume.path}: a mask has two values, but this has {_listed(found)}; "
            "relabel it, or name a label's value for unlabelled voxels with --ignore_label."
        )
    return found


def _distinct(data: NDArray[Any]) -> set[float]:
    """The values in `data`, or enough of them to list. Only a voxel that starts a run can add one."""
    found: set[float] = set()
    for layer in data.T:
        flat = layer.ravel()
        found.update(np.unique(np.r_[flat[:1], flat[1:][flat[1:] != flat[:-1]]])[: _SHOWN + 2].tolist())
        if len(found) > _SHOWN + 1:
            break
    return found


def _listed(values: set[float]) -> str:
    return ", ".join(f"{value:g}" for value in sorted(values)[:_SHOWN]) + (" and more" if len(values) > _SHOWN else "")
