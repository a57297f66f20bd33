"""What simulated fractures are painted on, and in what style."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from custom_nets.simulation.grid import Field

MIN_LABEL_PX = 2.0
"""A finer trace is labelled this wide, as a pen would."""


@dataclass(frozen=True)
class Plane:
    """A planted fracture: its trace is ``row + amplitude_px · cos(θ − apparent_azimuth_deg)``.

    Attributes:
        coverage: the share of the circumference on which the trace is drawn and within the image.
    """

    row: float
    amplitude_px: float
    apparent_azimuth_deg: float
    coverage: float


@dataclass
class Traces:
    """Layers to paint the wall with, each of its shape.

    Attributes:
        contrast: the tone that the traces add; negative is dark.
        stain: how rusty the wall is.
    """

    contrast: Field
    stain: Field
    label: NDArray[np.bool_]
    planes: list[Plane] = field(default_factory=list)

    def paint(self, place: tuple[NDArray[np.intp], ...], contrast: Field, label: NDArray[np.bool_]) -> None:
        """Where traces cross, the stronger one shows."""
        before = self.contrast[place]
        self.contrast[place] = np.where(np.abs(contrast) > np.abs(before), contrast, before)
        self.label[place] |= label


@dataclass(frozen=True)
class Style:
    """What the fractures of one well have in common."""

    width: float
    clutter: float
    contrast: float
    roughness: float
    beading: float
    bright_share: float
    stained_share: float
    wide_share: float
    rim: float
    blackest: float

    def tone(self, strength: Field) -> Field:
        """No fracture is darker than the tool's own black."""
        return self.blackest * np.tanh(strength / self.blackest)
