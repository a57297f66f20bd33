"""A box within a scan. It is read and measured alone, and its results keep their place in the scan."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets.io.volumes.stream import Runs, Stream
from custom_nets.io.volumes.volume import Volume
from custom_nets.utils.conventions import LithosegError


@dataclass(frozen=True)
class Crop:
    """The `box` (x, y, z) within a scan of shape `whole`."""

    box: tuple[slice, ...]
    whole: tuple[int, ...]

    @classmethod
    def of(cls, volume: Volume, ranges: Sequence[tuple[int, int | None]] | None) -> Crop | None:
        """None if the start and stop along each axis, which `ranges` give, leave the scan whole."""
        if not ranges:
            return None
        whole = tuple(volume.data.shape)
        box = tuple(slice(start, n if stop is None else stop) for (start, stop), n in zip(ranges, whole, strict=True))
        for axis, part, n in zip("xyz", box, whole, strict=True):
            if not part.start < part.stop <= n:
                raise LithosegError(
                    f"{volume.path}: it has {n} voxels along {axis}, but --crop asks for {part.start}:{part.stop}; "
                    "give X0:X1,Y0:Y1,Z0:Z1 in voxels from 0."
                )
        return None if (crop := cls(box, whole)).shape == whole else crop

    @property
    def origin(self) -> tuple[int, ...]:
        return tuple(part.start for part in self.box)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(part.stop - part.start for part in self.box)

    def __str__(self) -> str:
        return ",".join(f"{part.start}:{part.stop}" for part in self.box)

    def cut(self, data: NDArray[Any] | Stream) -> Any:
        """The box of the scan's `data`. A `Stream` stays one."""
        if not isinstance(data, Stream):
            return data[self.box]
        xs, ys, zs = self.box

        def runs(first: int) -> Runs:
            wanted = zs.start + first
            at = wanted if data.seekable else 0
            with closing(data.runs(at)) as decoded:
                for run in decoded:
                    if len(part := run[max(0, wanted - at) : zs.stop - at, ys, xs]):
                        yield part
                    if (at := at + len(run)) >= zs.stop:
                        return

        return Stream(data.path, self.shape, data.dtype, runs, data.seekable)

    def placed(self, values: NDArray[Any], around: int = 0) -> NDArray[Any]:
        """The whole scan's array, with `values` in the box and one value `around` it."""
        whole = np.full(self.whole, around, values.dtype, "F")
        whole[self.box] = values
        return whole

    def placed_slices(self, slices: Iterable[NDArray[Any]]) -> Iterator[NDArray[Any]]:
        """`placed`, one (x, y, 1) slice at a time."""
        (xs, ys, zs), blank = self.box, np.zeros((*self.whole[:2], 1), bool, "F")
        yield from [blank] * zs.start
        for values in slices:
            whole = blank.astype(values.dtype)
            whole[xs, ys] = values
            yield whole
        yield from [blank] * (self.whole[2] - zs.stop)
