"""A core whose voids have been found."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Greys = Callable[[tuple[slice, ...]], NDArray[np.float32]]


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
    """

    source: str
    phases: NDArray[np.uint8]
    spacing_mm: tuple[float, ...] | None
    sample: str
    greys: Greys | None = None
    unsure: NDArray[np.bool_] | None = None
    notes: Sequence[str] = ()

    @property
    def spacing(self) -> tuple[float, ...]:
        return self.spacing_mm or (1.0, 1.0, 1.0)
