"""The greys of rock and of air in a scan, whatever its porosity, and their drift along the core."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import cc3d
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from custom_nets.transforms.outline import Outline
from custom_nets.transforms.thumbnail import Thumbnail

Values = NDArray[np.float64]

_LEAST_PROBES, _MOST_PROBES = 27, 200_000
_LEAST_ROCK = 0.12  # Of a sample, or of one plane across it.
_LEAST_FRAME = 0.175  # With no air to compare, a smaller bright network is more often veins, or pores in a negative.
_PEAK = 0.25  # The half-width of the rock's peak, as a share of the step down to the voids.
_LEAST_DRIFT = 0.05


@dataclass(frozen=True)
class Levels:
    """Greys within a sample.

    Attributes:
        rock: that of the main mineral.
        step: how far below it the voids are: as far as the air, or without air as the darkest in the sample.
        bright_pores: the share of a much brighter phase, if the sample has that and no darker one.
        bright_air: whether the air is far brighter than the rock, as in a negative.
    """

    rock: float
    step: float
    bright_pores: float = 0.0
    bright_air: bool = False


@dataclass(frozen=True, eq=False)
class Drift:
    """For each plane across `axis`, the gain and offset that bring its greys to those of the whole scan."""

    axis: int
    gains: Values
    offsets: Values

    def undo(self, values: NDArray[Any], planes: Any) -> NDArray[Any]:
        """`values` (x, y, z), which lie on those `planes`."""
        dtype = np.float32 if values.itemsize <= 2 else np.float64
        shape = [-1 if axis == self.axis else 1 for axis in range(3)]
        gains, offsets = (part[planes].astype(dtype).reshape(shape) for part in (self.gains, self.offsets))
        levelled = np.multiply(values, gains, dtype=dtype, order="F")
        levelled += offsets
        return levelled


def probes_in(thumbnail: Thumbnail, outline: Outline, allowed: NDArray[np.bool_] | bool = True) -> NDArray[np.bool_]:
    """The `allowed` cells that were measured and lie well within the sample, or anywhere if those are too few."""
    measured = np.isfinite(thumbnail.probes) & allowed
    inside = outline.draw(thumbnail.centres, outline.skin + thumbnail.cell)[0] & measured
    return inside if inside.sum() >= _LEAST_PROBES else measured


def air_grey(probes: Values, outline: Outline) -> float | None:
    """None if the scan shows no air."""
    greys = () if outline.air is None else probes[outline.air & np.isfinite(probes)]
    return float(np.median(greys)) if len(greys) else None


def find_levels(probes: Values, inside: NDArray[np.bool_], air: float | None) -> Levels:
    """From a thumbnail's `probes`, of which those `inside` count."""
    greys = probes[inside]
    greys = np.sort(greys[:: 1 + len(greys) // _MOST_PROBES] if len(greys) else np.zeros(1))
    darkest, dark, common, upper, brightest = _at(greys, 0.0002, 0.03, 0.6, 1 - _LEAST_ROCK, 1)
    surroundings, air = air, air if air is not None and air < upper else None
    black = darkest if air is None else air
    rock, commonest = _rock_grey(greys, black, common), _at(greys, 0.35)[0]
    # Where the commonest grey is nearly black, a brighter phase is the rock if it forms a frame, and else nodules.
    frame, floor = _rock_grey(greys, commonest, upper), (black + rock) / 2
    middle, nearly_black = (commonest + frame) / 2, black + (0.5 if air is None else 0.3) * (frame - black)
    least = _LEAST_FRAME if air is None else _LEAST_ROCK
    if rock < middle and commonest < nearly_black and _is_frame(inside & (probes > middle), inside, least):
        rock, floor = frame, middle
    solid = greys[greys >= min(floor, rock)]
    # The σ of a normal distribution whose densest two fifths are as narrow.
    spread = float(np.min(solid[(count := int(0.4 * len(solid))) :] - solid[: len(solid) - count])) / 1.05
    bright_pores = float(np.mean(greys > rock + 10 * spread)) if rock - darkest < 6 * spread else 0.0
    if air is not None and rock > air:
        return Levels(rock, rock - air, bright_pores)
    # Without voids the darkest greys are only noise or bedding, whose dark side is 2.2 times this bright one.
    evenness = min(1.0, 2.5 * (_at(solid, 0.8)[0] - rock) / (rock - dark)) if rock > dark else 1.0
    step = max(rock - darkest, 8 * spread * evenness**2) or brightest - rock or abs(rock) or 1.0
    return Levels(rock, step, bright_pores, surroundings is not None and surroundings > rock + step)


def _at(ordered: Values, *shares: float) -> list[float]:
    return [float(ordered[round(share * (len(ordered) - 1))]) for share in shares]


def _rock_grey(ordered: Values, black: float, rock: float) -> float:
    """The median of what is nearer to it than to `black`, which the voids' share does not change."""
    for _ in range(6):
        rock = _at(ordered[min(len(ordered) - 1, ordered.searchsorted((black + rock) / 2)) :], 0.5)[0]
    return rock


def _is_frame(cells: NDArray[np.bool_], inside: NDArray[np.bool_], least: float) -> bool:
    """Whether `cells` are the `least` share, hold together and span each axis, unlike nodules or a bed."""
    if cells.sum() < least * inside.sum():
        return False
    for axis in range(3):
        found, counts = (part.sum(axis=tuple({0, 1, 2} - {axis})) for part in (cells, inside))
        place = (counts.cumsum() - counts / 2) / counts.sum()
        if any(
            found[end].sum() < 0.2 * counts[end].sum() * found.sum() / counts.sum()
            for end in (place < 0.3, place > 0.7)
        ):
            return False
    sizes = np.bincount(cc3d.connected_components(cells.view(np.uint8))[cells])
    return bool(sizes.max(initial=0) > 0.7 * sizes.sum())


def find_drift(thumbnail: Thumbnail, outline: Outline, inside: NDArray[np.bool_], levels: Levels) -> Drift | None:
    """Follows rock and air along the core, through steps and thick beds. None if they hardly change.

    Anything shorter than a quarter of the core's width is passed over, since it may be a filled fracture.
    """
    axis = outline.axis
    planes, cells = np.moveaxis(thumbnail.probes, axis, 0), np.moveaxis(inside, axis, 0)
    counts = cells.sum(axis=(1, 2))
    if len(planes) < 8 or counts.max() < 4 * _LEAST_PROBES:
        return None
    window = 2 * round(np.sqrt(counts.max()) / 3.5) + 1
    greys = [
        plane[kept] if n > 0.3 * counts.max() else None for plane, kept, n in zip(planes, cells, counts, strict=True)
    ]
    if (rock := _smoothed(_rock_along(greys, levels), window)) is None:
        return None
    gains = np.ones(len(planes))
    if outline.air is not None:
        around = np.moveaxis(outline.air, axis, 0) & np.isfinite(planes)
        airs = [
            np.median(plane[kept]) if kept.sum() > 8 else np.nan for plane, kept in zip(planes, around, strict=True)
        ]
        if (air := _smoothed(np.array(airs), window)) is not None and (rock - air).min() > 0.2 * levels.step:
            gains = levels.step / (rock - air)
    if max(np.ptp(rock) / levels.step, np.ptp(gains)) < _LEAST_DRIFT:
        return None
    nearest = _most_alike(thumbnail.plane_means[axis], thumbnail.cell)
    return Drift(axis, gains[nearest], (levels.rock - rock * gains)[nearest])


def _rock_along(planes: list[Values | None], levels: Levels) -> Values:
    """The rock's grey in each plane, followed outwards from where it is most usual. NaN where a plane is all void."""
    reach, found = _PEAK * levels.step, np.full(len(planes), np.nan)

    def share(greys: Values | None, level: float) -> float:
        return 0.0 if greys is None else float(np.mean(np.abs(greys - level) <= reach))

    first = int(np.argmax([share(greys, levels.rock) for greys in planes]))
    for indices in range(first, len(planes)), range(first, -1, -1):
        last = levels.rock
        for index in indices:
            if (greys := planes[index]) is None:
                continue
            level = next((known for known in (levels.rock, last) if share(greys, known) >= _LEAST_ROCK), None)
            level = float(np.quantile(greys, 0.7, method="nearest")) if level is None else level
            for _ in range(2):
                level = float(np.quantile(greys[np.abs(greys - level) <= reach], 0.5, method="nearest"))
            if level > min(last, levels.rock) - 0.65 * levels.step:
                found[index] = last = level
    return found


def _smoothed(profile: Values, window: int) -> Values | None:
    if not len(known := np.flatnonzero(np.isfinite(profile))):
        return None
    return ndimage.median_filter(np.interp(np.arange(len(profile)), known, profile[known]), window, mode="mirror")


def _most_alike(means: Values, cell: int) -> NDArray[np.intp]:
    """For each plane, which of the four nearest planes of probes it resembles. That puts a step on its very slice."""
    starts = np.arange(0, len(means), cell)
    probed = (means[starts] + means[np.minimum(starts + 1, len(means) - 1)]) / 2
    near = (np.arange(len(means))[:, None] // cell + [0, 1, -1, 2]).clip(0, len(starts) - 1)
    return near[np.arange(len(means)), np.abs(probed[near] - means[:, None]).argmin(axis=1)]
