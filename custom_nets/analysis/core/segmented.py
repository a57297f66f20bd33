"""A core whose voids have been found."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets.io.volumes.crop import Crop

Greys = Callable[[tuple[slice, ...]], NDArray[np.float32]]


@dataclass(frozen=True)
class PartialVolume:
    """What a scan's greys say of porosity, beyond its mask. Attenuations count from that of a void, in any one unit.

    Attributes:
        fill: the open share of the marked voxels in each block (z, y, x) of `FILL_BLOCK`³.
        attenuation: the mean of each plane across `axis`, the core's. NaN where a plane has no sample.
        solid: that of the main mineral. It and `fill` are None if neither air nor a wide void shows a void's grey.
        change: how much the rock's own changes along the core, as a share.
    """

    fill: NDArray[np.float32] | None
    axis: int
    attenuation: NDArray[np.float64]
    solid: float | None
    change: float = 0.0


@dataclass(frozen=True)
class Core:
    """All that is known of a core before it is measured. Volumes are (x, y, z).

    Attributes:
        source: the file's name.
        phases: `ROCK`, `VOID` or `OUTSIDE`.
        sample: what bounds the sample: an ``outline`` found in the scan, the whole ``scan`` where there is none, a
            given ``mask``, or for want of either the ``box``.
        greys: gives a box of the scan, if there is one.
        unsure: where the network was, if one made the mask.
        crop: the part of the scan that the volumes cover, if not all.
        measured_porosity, top_m: as the user gave them.
        class_shares: of the sample, if the model has classes.
    """

    source: str
    phases: NDArray[np.uint8]
    spacing_mm: tuple[float, ...] | None
    sample: str
    greys: Greys | None = None
    unsure: NDArray[np.bool_] | None = None
    notes: Sequence[str] = ()
    partial_volume: PartialVolume | None = None
    crop: Crop | None = None
    measured_porosity: float | None = None
    top_m: float | None = None
    class_shares: Mapping[str, float] | None = None

    @property
    def origin(self) -> tuple[int, ...]:
        """The place of the volumes' first voxel in the scan."""
        return self.crop.origin if self.crop else (0, 0, 0)

    @property
    def axis(self) -> int:
        """The one that the core lies along."""
        return self.partial_volume.axis if self.partial_volume else 2

    def placed(self, values: NDArray[Any]) -> NDArray[Any]:
        """A volume on the grid of the whole scan."""
        return self.crop.placed(values) if self.crop else values

    @property
    def spacing(self) -> tuple[float, ...]:
        return self.spacing_mm or (1.0, 1.0, 1.0)
