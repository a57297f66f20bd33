"""Parts of a scan that hold no measurement: blank slices, no-data codes, and values that are not finite."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray
from scipy import ndimage

from custom_nets.transforms.thumbnail import SlabSource

Planes = list[NDArray[np.float64]]

# Codes such as −2048, −9999 and −32768 lie below air on the Hounsfield scale. A zero may be a void.
_NO_DATA_BELOW = -2000
_WIDEST_DROPOUT = 4
_LONGEST_STEP = 16


class LeftOut:
    """Voxels that do not count, as compressed bits, so that finding them again takes no read of a file."""

    def __init__(self) -> None:
        self.slices: dict[int, bytes] = {}

    def add(self, start: int, kept: NDArray[np.bool_]) -> None:
        for z, layer in enumerate(kept.T, start):
            if not layer.all():
                packed = isal_zlib.compress(np.packbits(layer).data, 1)
                self.slices[z] = self.slices[z - 1] if packed == self.slices.get(z - 1) else packed

    def clear(self, mask: NDArray[np.bool_], start: int) -> None:
        for z, layer in enumerate(mask.T, start):
            if z in self.slices:
                bits = np.frombuffer(isal_zlib.decompress(self.slices[z]), np.uint8)
                layer &= np.unpackbits(bits, count=layer.size).view(bool).reshape(layer.shape)


@dataclass(frozen=True)
class MendedScan:
    """A `SlabSource` whose blank planes repeat their nearest neighbours, and whose no-data code is NaN.

    Left in, a blank slice would pass for the darkest void, and hide every real one.

    Attributes:
        blank: for each axis, which of the planes across it are blank.
        extremes: the least and greatest value that was measured.
        unmeasured: the voxels that are not finite, filled in by the pass that reads this scan.
    """

    source: SlabSource
    blank: tuple[NDArray[np.bool_], ...]
    no_data: float | None
    extremes: tuple[float, float]
    unmeasured: LeftOut = field(default_factory=LeftOut)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.source.shape)

    @cached_property
    def is_whole(self) -> bool:
        """Whether this gives just what `source` does."""
        return self.no_data is None and not any(map(np.any, self.blank))

    @cached_property
    def _nearest(self) -> list[NDArray[np.intp]]:
        """For each plane across each axis, the nearest that is not blank."""
        return [ndimage.distance_transform_edt(flags, None, False, True)[0] for flags in self.blank]

    def __getitem__(self, box: tuple[slice, ...]) -> NDArray[Any]:
        if self.is_whole:
            return self.source[box]
        if any(blank[part].any() for blank, part in zip(self.blank, box, strict=True)):
            values = self._repeated(*(nearest[part] for nearest, part in zip(self._nearest, box, strict=True)))
        else:
            values = self.source[box]
        return values if self.no_data is None else np.where(values == self.no_data, np.float32(np.nan), values)

    def _repeated(self, xs: NDArray[np.intp], ys: NDArray[np.intp], zs: NDArray[np.intp]) -> NDArray[Any]:
        """The voxels at those indices. A long run of blank slices among them is stepped over."""
        parts = []
        for near in np.split(zs, np.flatnonzero(np.diff(zs) > _LONGEST_STEP) + 1):
            values = self.source[tuple(slice(index[0], index[-1] + 1) for index in (xs, ys, near))].T
            for axis, index in enumerate((near, ys, xs)):
                values = values.take(index - index[0], axis) if (np.diff(index) != 1).any() else values
            parts.append(values)
        return np.concatenate(parts).T

    def drop_gaps(self, mask: NDArray[np.bool_], start: int) -> None:
        """Clears `mask`, a slab that begins at slice `start`, wherever nothing was measured."""
        mask[self.blank[0]] = mask[:, self.blank[1]] = mask[:, :, self.blank[2][start : start + mask.shape[2]]] = False
        self.unmeasured.clear(mask, start)


class GapFinder:
    """Takes the slabs of `source` in order, and keeps enough of them that `mend` seldom has to read one again."""

    def __init__(self, source: SlabSource) -> None:
        self.source = source
        # The least and the greatest finite value in each slice and in each line along z, or NaN if it has none.
        self.slices = np.full((2, source.shape[2]), np.nan)
        self.lines: list[Any] = [None, None]
        # The two least values of each slab. The second is NaN unless the first may be a no-data code.
        self.lowest: list[tuple[slice, float, float]] = []
        self.kept: dict[int, NDArray[Any]] = {}
        self.varies = False

    def add(self, start: int, slab: NDArray[Any]) -> None:
        zs, finite = slice(start, start + slab.shape[2]), slab
        if slab.dtype.kind == "f" and np.isinf(slab).any():
            finite = np.where(np.isinf(slab), np.nan, slab)
        for end, pick in enumerate((np.fmin, np.fmax)):
            self.slices[end, zs], lines = pick.reduce(finite, axis=(0, 1)), pick.reduce(finite, axis=2)
            self.lines[end] = pick(self.lines[end], lines) if start else lines
        least, most = np.fmin.reduce(self.slices[0, zs]), np.fmax.reduce(self.slices[1, zs])
        following = _least_above(slab, least) if least < min(_NO_DATA_BELOW, most) else np.nan
        self.lowest.append((zs, least, np.inf if least == most or np.isnan(least) else following))
        wanted = [self.source.shape[2] // 2 - start]
        if not self.varies and (varied := np.less(*self.slices[:, zs])).any():
            self.varies = True
            wanted.append(int(varied.argmax()))
        self.kept |= {start + z: slab[:, :, z : z + 1].copy("F") for z in wanted if 0 <= z < slab.shape[2]}

    def mend(self) -> MendedScan:
        """Finds the gaps from the range of each plane."""
        lows, highs = (
            [pick.reduce(lines, axis=1).astype(float), pick.reduce(lines, axis=0).astype(float), slices]
            for pick, lines, slices in zip((np.fmin, np.fmax), self.lines, self.slices, strict=True)
        )
        blank = self._blank_planes(lows, highs)
        low, high = (pick.reduce(ends[2][~blank[2]]) for ends, pick in ((lows, np.fmin), (highs, np.fmax)))
        no_data = None
        if low < _NO_DATA_BELOW and low < high:
            above = min(high, *self._values_above(low))
            # Noise and streaks reach their lowest value by degrees. A code stands apart, below a scan with many greys.
            if above - low > 0.1 * (high - above) and self._is_noisy(blank):
                no_data, low = float(low), above
        return MendedScan(self.source, blank, no_data, (float(low), float(high)))

    def _values_above(self, low: float) -> Iterator[float]:
        """The least value above `low` in each slab. Only a blank slice can have put two below it."""
        for zs, least, following in self.lowest:
            yield least if least > low else following if following > low else _least_above(self.source[:, :, zs], low)

    def _slice(self, z: int) -> NDArray[Any]:
        return self.kept[z] if z in self.kept else self.source[:, :, z : z + 1]

    def _blank_planes(self, lows: Planes, highs: Planes) -> tuple[NDArray[np.bool_], ...]:
        """The planes of one value in a scan that has noise, except those in the padding around a masked core."""
        flat = tuple(~(low < high) for low, high in zip(lows, highs, strict=True))
        if not any(map(np.any, flat)) or any(map(np.all, flat)) or not self._is_noisy(flat):
            return tuple(np.zeros_like(planes) for planes in flat)
        xs, ys, zs = (np.flatnonzero(~planes) for planes in flat)
        corner = np.median(self._slice(int(zs[0]))[np.ix_(xs[[0, -1]], ys[[0, -1]])])
        blank = []
        for planes, low in zip(flat, lows, strict=True):
            padding = np.isnan(low) if np.isnan(corner) else low == corner
            dropout = ndimage.binary_closing(~planes, np.ones(_WIDEST_DROPOUT + 1))
            blank.append(planes & (~padding | dropout))
        return tuple(blank)

    def _is_noisy(self, blank: tuple[NDArray[np.bool_], ...]) -> bool:
        """Whether neighbours often differ in a middle slice. In a drawing, a plane of one value is no fault."""
        zs = np.flatnonzero(~blank[2])
        layer = self._slice(int(zs[len(zs) // 2]))[np.ix_(~blank[0], ~blank[1])].ravel()
        return bool(np.count_nonzero(layer[1:] < layer[:-1]) > 0.1 * len(layer))


def _least_above(slab: NDArray[Any], low: float) -> float:
    """Infinite if there is none."""
    values = slab.ravel("K")
    above = values[values > slab.dtype.type(low)]
    return float(above.min()) if above.size else np.inf
