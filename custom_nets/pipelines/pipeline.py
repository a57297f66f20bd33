"""The way of one input through a network. Every interface segments by `Pipeline.run`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import nn

from custom_nets.inferers.tiled_inferer import Label, device_of
from custom_nets.io.outputs import Outputs
from custom_nets.utils.hardware import computing_on


@dataclass(frozen=True)
class Prepared:
    """An input that has been read and normalised.

    Attributes:
        original: as it was read: a `Volume`, an `ImageLog`, or a config's dictionary.
        image: as the network sees it: a `SurveyedScan` or a `ScaledLog`.
        label: if the mask is only to be scored against it, the network skips what is not labelled.
    """

    original: Any
    image: Any
    label: Label = None


@dataclass(frozen=True)
class Segmented:
    """A `Prepared` input with its mask.

    Attributes:
        mask: of a log an array. Of a core a `Segmentation`, which is computed slab by slab as it is read.
        precision: the name of the arithmetic that the network used.
    """

    original: Any
    image: Any
    mask: Any
    precision: str


@dataclass(frozen=True)
class Pipeline:
    """A job in the three parts that a MONAI config calls preprocessing, inferer and postprocessing.

    Attributes:
        prepare: reads and normalises an input.
        finish: measures a mask and, if it is given `Outputs`, renders and writes the results.
    """

    prepare: Callable[[Any], Prepared]
    network: nn.Module
    inferer: Any
    finish: Callable[[Segmented, Any], Any]

    def run(self, source: object, outputs: Outputs | None = None, name: str = "") -> Any:
        """What `finish` makes of `source`. `name` titles the progress bar."""
        with computing_on(device_of(self.network)):
            prepared = self.prepare(source)
            mask = self.inferer.segment(prepared.image, self.network, name, prepared.label)
            precision = self.inferer.precision(self.network, prepared.image.shape)
            return self.finish(Segmented(prepared.original, prepared.image, mask, precision), outputs)
