"""The first of inference's two passes: where the sample is, and how to scale its grey levels."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets.io.volumes.crop import Crop
from custom_nets.options.values import as_choice
from custom_nets.transforms.gaps import GapFinder, LeftOut, MendedScan
from custom_nets.transforms.intensity import Scaling, air_scaling, minmax_scaling, rock_scaling
from custom_nets.transforms.levels import Drift, Levels, air_grey, find_drift, find_levels, probes_in
from custom_nets.transforms.outline import Outline
from custom_nets.transforms.sample import find_outline
from custom_nets.transforms.thumbnail import SlabSource, Thumbnail, ThumbnailMaker, slabs_ahead, slabs_of
from custom_nets.utils.conventions import SAMPLES, UNLABELLED, VOID, LithosegError

SCALINGS = ("air", "rock", "minmax")
_CHECKED_SLICES = 8


@dataclass(frozen=True)
class SurveyedScan:
    """A scan in its own dtype, with all that the second pass needs.

    Attributes:
        air: the grey around the sample, if the scan shows any air.
        beyond_mask: what the user's mask of the sample leaves out, if there is one.
        crop: the part of a larger scan that this is.
    """

    source: MendedScan
    scaling: Scaling
    outline: Outline
    levels: Levels
    air: float | None = None
    drift: Drift | None = None
    beyond_mask: LeftOut | None = None
    crop: Crop | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.source.shape

    @property
    def extent(self) -> str:
        """What porosity is a share of: the user's ``"mask"``, the ``"outline"`` found, or the whole ``"scan"``."""
        return "mask" if self.beyond_mask else "outline" if self.outline.is_bounded else "scan"

    def sample(self, start: int, stop: int) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """On slices `start` to `stop`, what was measured within the outline, and below its skin. It reads no voxel."""
        inside, deep = self.outline.slab(self.source.shape, start, stop, 0, self.outline.skin)
        self.source.drop_gaps(inside, start)
        if self.beyond_mask:
            self.beyond_mask.clear(inside, start)
        deep &= inside
        return inside, deep

    def levelled(self, box: tuple[slice, ...]) -> NDArray[Any]:
        """A box in the scan's own greys, without any drift along the core."""
        values = self.source[box]
        if self.drift is None:
            return values
        levelled = self.drift.undo(values, box[self.drift.axis])
        if self.scaling.padding is not None:
            levelled[values == self.scaling.padding] = self.scaling.padding
        return levelled

    def greys(self, box: tuple[slice, ...]) -> NDArray[np.float32]:
        """A box as the network sees it."""
        return self.scaling(self.levelled(box))

    def confine(self, label: NDArray[np.int8]) -> None:
        """Clears a decoded `label` outside the sample, and in its skin too where the label calls the air void."""
        for start, slab in slabs_of(label):
            if (slab != UNLABELLED).any():
                inside, deep = self.sample(start, start + slab.shape[2])
                air = slab[~inside]
                air_is_void = 2 * np.count_nonzero(air == VOID) > np.count_nonzero(air != UNLABELLED)
                slab[~(deep if air_is_void else inside)] = UNLABELLED

    def check_voids_are_dark(self, label: NDArray[np.int8], path: object) -> None:
        """Refuses a decoded `label` whose voids are brighter than its rock, judging by a few slices that have voids."""
        zs = np.flatnonzero([(layer == VOID).any() for layer in label.T])
        greys: tuple[list[Any], list[Any]] = [], []
        for z in zs[:: 1 + len(zs) // _CHECKED_SLICES].tolist():
            values, own = self.in_steps(np.s_[:, :, z : z + 1]), label[:, :, z : z + 1]
            greys[0].append(values[(own != VOID) & (own != UNLABELLED)])
            greys[1].append(values[own == VOID])
        rock, voids = (np.concatenate([*part, []]) for part in greys)
        if len(rock) and len(voids) and np.median(voids) > np.median(rock) + 0.12:
            raise LithosegError(
                f"{path}: its voids are brighter in the scan than its rock; "
                "give the value of the pores with --void_label, or add --invert if the pores are bright."
            )

    def in_steps(self, box: tuple[slice, ...]) -> NDArray[np.float32]:
        """A box with the rock at 0 and the voids near −1, whatever the network's scaling."""
        return Scaling(self.levels.rock, self.levels.step)(self.levelled(box))


def survey(
    source: SlabSource, scaling: str = "air", sample: str | SlabSource = "auto", rim: Sequence[float] | None = None
) -> SurveyedScan:
    """Surveys a volume with axes (x, y, z), in one read unless it has slices of one value or needs mending.

    Args:
        scaling: see `air_scaling`, `rock_scaling` and `minmax_scaling`.
        sample: ``"auto"`` finds its outline, and ``"box"`` takes the whole scan. Or a mask, true in the sample.
        rim: how far below the sample's surface to leave out, in voxels along x, y and z.
    """
    mended, thumbnail = _mended(source)
    boxed = isinstance(sample, str) and as_choice("sample", sample, SAMPLES) == "box"
    outline, beyond_mask = Outline() if boxed else find_outline(thumbnail), None
    outline = outline.trimmed(rim) if rim else outline
    if isinstance(sample, str):
        inside = probes_in(thumbnail, outline)
    else:
        beyond_mask, covered = _read_mask(sample)
        outline = outline.beside_mask(covered > 0, keep_depths=bool(rim))
        inside = probes_in(thumbnail, outline, covered == covered.max())
    probes, drift = thumbnail.probes, None
    levels = find_levels(probes, inside, air_grey(probes, outline))
    if as_choice("scaling", scaling, SCALINGS) == "air":
        if drift := find_drift(thumbnail, outline, inside, levels):
            probes = drift.undo(probes, slice(None, None, thumbnail.cell))
            levels = find_levels(probes, inside, air_grey(probes, outline))
        scaled = air_scaling(levels, outline.padding)
    else:
        scaled = rock_scaling(thumbnail, outline, inside) if scaling == "rock" else minmax_scaling(*mended.extremes)
    air = air_grey(probes, outline)
    air = air if air is not None and air < levels.rock else None
    return SurveyedScan(mended, scaled, outline, levels, air, drift, beyond_mask)


def _read_mask(mask: SlabSource) -> tuple[LeftOut, NDArray[np.float64]]:
    """What the mask leaves out, and the share of each of a thumbnail's cells that it covers."""
    maker, left_out = ThumbnailMaker(tuple(mask.shape)), LeftOut()
    with closing(slabs_ahead(mask, maker.cell)) as slabs:
        for start, slab in slabs:
            maker.add(start, slab.view(np.uint8))
            left_out.add(start, slab)
    if not maker.means.any():
        raise LithosegError("the mask of its sample is empty; give one in which the sample has the higher value.")
    return left_out, maker.means


def _mended(source: SlabSource) -> tuple[MendedScan, Thumbnail]:
    gaps = GapFinder(source)
    thumbnail, unmeasured = _read(source, gaps)
    if not (mended := gaps.mend()).is_whole:
        del thumbnail
        thumbnail, unmeasured = _read(mended)
    return replace(mended, unmeasured=unmeasured), thumbnail


def _read(source: SlabSource, gaps: GapFinder | None = None) -> tuple[Thumbnail, LeftOut]:
    maker, unmeasured = ThumbnailMaker(tuple(source.shape)), LeftOut()
    with closing(slabs_ahead(source, maker.cell)) as slabs:
        for start, slab in slabs:
            maker.add(start, slab)
            if slab.dtype.kind == "f":
                unmeasured.add(start, np.isfinite(slab))
            if gaps:
                gaps.add(start, slab)
    return maker.thumbnail(), unmeasured
