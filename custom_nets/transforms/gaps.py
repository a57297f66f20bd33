"""Parts of a scan that hold no measurement: blank slices, no-data codes, and values that are not finite."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from custom_nets.transforms.thumbnail import SlabSource, slabs_of

Planes = list[NDArray[np.float64]]

# Codes such as −2048, −9999 and −32768 lie below air on the Hounsfield scale. A zero may be a void.
_NO_DATA_BELOW = -2000
_WIDEST_DROPOUT = 4


@dataclass(frozen=True)
class MendedScan:
    """A `SlabSource` whose blank planes repeat their nearest neighbours, and whose no-data code is NaN.

    Left in, a blank slice would pass for the darkest void, and hide every real one.

    Attributes:
        blank: for each axis, which of the planes across it are blank.
        extremes: the least and greatest value that was measured.
    """

    source: SlabSource
    blank: tuple[NDArray[np.bool_], ...]
    no_data: float | None
    extremes: tuple[float, float]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.source.shape)

    def __getitem__(self, box: tuple[slice, ...]) -> NDArray[Any]:
        if any(blank[part].any() for blank, part in zip(self.blank, box, strict=True)):
            planes = [_nearest_false(blank)[part] for blank, part in zip(self.blank, box, strict=True)]
            values = self.source[tuple(slice(index[0], index[-1] + 1) for index in planes)]
            values = values[np.ix_(*(index - index[0] for index in planes))]
        else:
            values = self.source[box]
        return values if self.no_data is None else np.where(values == self.no_data, np.float32(np.nan), values)

    def drop_gaps(self, mask: NDArray[np.bool_], start: int) -> None:
        """Clears `mask`, a slab that begins at slice `start`, wherever nothing was measured."""
        zs = slice(start, start + mask.shape[2])
        mask[self.blank[0]] = mask[:, self.blank[1]] = mask[:, :, self.blank[2][zs]] = False
        if (values := self[slice(None), slice(None), zs]).dtype.kind == "f":
            mask &= np.isfinite(values)


def mend(source: SlabSource) -> MendedScan:
    """Finds the gaps in `source` from the range of each of its planes."""
    lows, highs = _plane_ranges(source)
    blank = _blank_planes(source, lows, highs)
    low, high = (pick.reduce(ends[2][~blank[2]]) for ends, pick in ((lows, np.fmin), (highs, np.fmax)))
    no_data = None
    if low < _NO_DATA_BELOW and low < high:
        above = min(float(slab[slab > low].min(initial=slab.dtype.type(high))) for _, slab in slabs_of(source))
        # Noise and streaks reach their lowest value by degrees. A code stands apart, below a scan with many greys.
        if above - low > 0.1 * (high - above) and _is_noisy(source, blank):
            no_data, low = float(low), above
    return MendedScan(source, blank, no_data, (float(low), float(high)))


def _plane_ranges(source: SlabSource) -> tuple[Planes, Planes]:
    """The least and the greatest finite value in each plane across each axis, or NaN if it has none."""
    lows, highs = ([np.full(n, np.nan) for n in source.shape] for _ in range(2))
    for start, slab in slabs_of(source):
        if slab.dtype.kind == "f" and np.isinf(slab).any():
            slab = np.where(np.isinf(slab), np.nan, slab)
        for ends, pick in ((lows, np.fmin), (highs, np.fmax)):
            columns = pick.reduce(slab, axis=2)
            ends[0], ends[1] = pick(ends[0], pick.reduce(columns, axis=1)), pick(ends[1], pick.reduce(columns, axis=0))
            ends[2][start : start + slab.shape[2]] = pick.reduce(slab, axis=(0, 1))
    return lows, highs


def _blank_planes(source: SlabSource, lows: Planes, highs: Planes) -> tuple[NDArray[np.bool_], ...]:
    """The planes of one value in a scan that has noise, except those in the padding around a masked core."""
    flat = tuple(~(low < high) for low, high in zip(lows, highs, strict=True))
    if not any(map(np.any, flat)) or any(map(np.all, flat)) or not _is_noisy(source, flat):
        return tuple(np.zeros_like(planes) for planes in flat)
    xs, ys, zs = (np.flatnonzero(~planes) for planes in flat)
    corner = np.median(source[:, :, zs[0] : zs[0] + 1][np.ix_(xs[[0, -1]], ys[[0, -1]])])
    blank = []
    for planes, low in zip(flat, lows, strict=True):
        padding = np.isnan(low) if np.isnan(corner) else low == corner
        dropout = ndimage.binary_closing(~planes, np.ones(_WIDEST_DROPOUT + 1))
        blank.append(planes & (~padding | dropout))
    return tuple(blank)


def _is_noisy(source: SlabSource, blank: tuple[NDArray[np.bool_], ...]) -> bool:
    """Whether neighbours often differ in a middle slice. In a drawing, a plane of one value is no fault."""
    zs = np.flatnonzero(~blank[2])
    layer = source[:, :, zs[len(zs) // 2] : zs[len(zs) // 2] + 1][np.ix_(~blank[0], ~blank[1])].ravel()
    return bool(np.count_nonzero(layer[1:] < layer[:-1]) > 0.1 * len(layer))


def _nearest_false(flags: NDArray[np.bool_]) -> NDArray[np.intp]:
    return ndimage.distance_transform_edt(flags, return_distances=False, return_indices=True)[0]
