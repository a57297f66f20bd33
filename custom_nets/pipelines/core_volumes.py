"""The volumes that a core's job writes: its mask and, from the network's codes, its probabilities and classes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from custom_nets.io.outputs import Outputs
from custom_nets.io.spool import SlabSpool
from custom_nets.io.volumes import write_volume
from custom_nets.pipelines.pipeline import Segmented
from custom_nets.transforms.segmentation import Segmentation, class_indices, probabilities
from custom_nets.transforms.thumbnail import slabs_of
from custom_nets.utils.classes import Classes

Phases = NDArray[np.uint8]


def extra_names(probability: bool, classes: Classes | None) -> list[str]:
    """The volumes beside the mask."""
    return ["probability"] * probability + ["classes"] * bool(classes)


class ExtraVolumes:
    """If any of them is wanted, this keeps a segmentation's codes on disk as they pass. Then it decodes them."""

    def __init__(self, segmentation: Segmentation, probability: bool) -> None:
        self.classes, self.codes = segmentation.classes, SlabSpool()
        self.names = extra_names(probability, self.classes)
        if self.names:
            segmentation.slabs = self.codes.keeping(segmentation.slabs)

    def dtype(self, name: str) -> DTypeLike:
        return self.classes.lookup.dtype if self.classes and name == "classes" else np.float32

    def slices(self, name: str, phases: Iterable[Phases]) -> Iterator[NDArray[Any]]:
        """One volume, given the consecutive slabs of the segmentation's `phases`."""
        for both in zip(single_slices(self.codes), single_slices(phases), strict=True):
            yield (
                self.classes.lookup[class_indices(*both)]
                if self.classes and name == "classes"
                else probabilities(*both)
            )

    def array(self, name: str, phases: Phases) -> NDArray[Any]:
        values = np.empty(phases.shape, self.dtype(name), "F")
        for z, layer in enumerate(self.slices(name, [phases])):
            values[:, :, z : z + 1] = layer
        return values

    def indices(self, phases: Phases) -> NDArray[np.int8]:
        """`class_indices` of the whole volume."""
        return np.concatenate([*map(class_indices, single_slices(self.codes), single_slices([phases]))], axis=2)

    def class_shares(self, phases: Phases) -> dict[str, float] | None:
        """Of the sample, by name."""
        if not self.classes:
            return None
        counts = np.zeros(len(self.classes.names))
        for indices in map(class_indices, single_slices(self.codes), single_slices([phases])):
            counts += np.bincount(indices[indices >= 0], minlength=len(counts))
        return dict(zip(self.classes.names, (counts / max(1, counts.sum())).tolist(), strict=True))


def single_slices(slabs: Iterable[NDArray[Any]]) -> Iterator[NDArray[Any]]:
    """Compressed bytes depend on how the data is cut, and slabs on the machine and the count of processes."""
    return (one for slab in slabs for _, one in slabs_of(slab, 1))


def write_on_scan(
    found: Segmented, outputs: Outputs, file: str, slices: Iterable[NDArray[Any]], dtype: DTypeLike
) -> None:
    """Writes a volume on the grid of the whole scan, with zeros around any crop."""
    volume, crop = found.original, found.image.crop
    with outputs.writing(file.format(outputs.name)) as path:
        write_volume(
            path, crop.placed_slices(slices) if crop else slices, volume.header, dtype, spacing_mm=volume.spacing_mm
        )
