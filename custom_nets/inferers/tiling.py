"""How one axis is cut into tiles."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise


@dataclass(frozen=True)
class Span:
    """A tile along one axis: the network sees `read`, and its result counts in `keep`."""

    read: slice
    keep: slice

    @property
    def inner(self) -> slice:
        """`keep`, relative to `read`."""
        return slice(self.keep.start - self.read.start, self.keep.stop - self.read.start)

    def within(self, part: range, reach: int, stride: int) -> Span | None:
        """What is kept of `part`, with the same result if nothing further than `reach` away can change it."""
        start, stop = max(self.keep.start, part.start), min(self.keep.stop, part.stop)
        first, last = (start - reach) // stride * stride, math.ceil((stop + reach) / stride) * stride
        read = slice(max(self.read.start, first), min(self.read.stop, last))
        return Span(read, slice(start, stop)) if start < stop else None


def halo_spans(length: int, start: int, stop: int, size: int, halo: int, stride: int) -> list[Span]:
    """Nearly equal tiles of at most `size` that cover `start` to `stop` once, each read with `halo` around it.

    Reads begin on multiples of `stride`, so that every tile meets the network's pooling grid as a whole pass does.
    `size` and `halo` are rounded up to such multiples.
    """
    first, last = start // stride, math.ceil(stop / stride)
    count = math.ceil((last - first) / math.ceil(size / stride))
    halo = math.ceil(halo / stride) * stride
    edges = [min(length, (first + (last - first) * i // count) * stride) for i in range(count + 1)]
    return [Span(slice(max(0, a - halo), min(length, b + halo)), slice(a, b)) for a, b in pairwise(edges)]


def window_starts(length: int, size: int, overlap: float) -> list[int]:
    """Where overlapping windows of `size` begin. The last is moved back to end with the axis."""
    return [*range(0, length - size, max(1, int(size * (1 - overlap)))), max(0, length - size)]
