"""The first of inference's two passes: where the sample is, and how to scale its grey levels."""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from custom_nets.options.values import as_choice
from custom_nets.transforms.gaps import GapFinder, MendedScan, Unmeasured
from custom_nets.transforms.intensity import Scaling, minmax_scaling, rock_scaling
from custom_nets.transforms.outline import Outline
from custom_nets.transforms.sample import find_outline
from custom_nets.transforms.thumbnail import SlabSource, Thumbnail, ThumbnailMaker, slabs_ahead
from custom_nets.utils.conventions import SAMPLES

SCALINGS = ("rock", "minmax")


@dataclass(frozen=True)
class SurveyedScan:
    """A scan in its own dtype, with all that the second pass needs."""

    source: MendedScan
    scaling: Scaling
    outline: Outline

    @property
    def shape(self) -> tuple[int, ...]:
        return self.source.shape

    @property
    def extent(self) -> str:
        """What porosity is a share of: the ``"outline"`` that was found, or else the whole ``"scan"``."""
        return "outline" if self.outline.bodies else "scan"

    def sample(self, start: int, stop: int) -> NDArray[np.bool_]:
        """What is within the outline and was measured, on slices `start` to `stop`. It reads no voxel."""
        inside = self.outline.slab(self.source.shape, start, stop)
        self.source.drop_gaps(inside, start)
        return inside

    def greys(self, box: tuple[slice, ...]) -> NDArray[np.float32]:
        """A box as the network sees it."""
        return self.scaling(self.source[box])


def survey(source: SlabSource, scaling: str = "rock", sample: str = "auto") -> SurveyedScan:
    """Surveys a volume with axes (x, y, z), in one read unless it has slices of one value or needs mending.

    Args:
        scaling: ``"rock"`` (see `rock_scaling`) or the paper's ``"minmax"``.
        sample: ``"auto"`` finds the sample's outline; ``"box"`` takes the whole scan as sample.
    """
    mended, thumbnail = _mended(source)
    outline = find_outline(thumbnail) if as_choice("sample", sample, SAMPLES) == "auto" else Outline()
    robust = as_choice("scaling", scaling, SCALINGS) == "rock"
    levels = rock_scaling(thumbnail, outline) if robust else minmax_scaling(*mended.extremes)
    return SurveyedScan(mended, levels, outline)


def _mended(source: SlabSource) -> tuple[MendedScan, Thumbnail]:
    gaps = GapFinder(source)
    thumbnail, unmeasured = _read(source, gaps)
    if not (mended := gaps.mend()).is_whole:
        del thumbnail
        thumbnail, unmeasured = _read(mended)
    return replace(mended, unmeasured=unmeasured), thumbnail


def _read(source: SlabSource, gaps: GapFinder | None = None) -> tuple[Thumbnail, Unmeasured]:
    maker, unmeasured = ThumbnailMaker(tuple(source.shape)), Unmeasured()
    with closing(slabs_ahead(source, maker.cell)) as slabs:
        for start, slab in slabs:
            maker.add(start, slab)
            unmeasured.add(start, slab)
            if gaps:
                gaps.add(start, slab)
    return maker.thumbnail(), unmeasured
