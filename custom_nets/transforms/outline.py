"""The outline of a sample: convex bodies that can be drawn at any resolution. Coordinates are in voxels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.spatial import ConvexHull

_FLAT = 1e-9
_POINTS_AT_ONCE = 32


class Body:
    """The convex hull of `points` (n, 3), left open where it meets the faces of a scan of `shape`."""

    def __init__(self, points: NDArray[np.float64], shape: Sequence[int]) -> None:
        hull = ConvexHull(points, qhull_options="QJ Pp")
        corners = points[hull.simplices]
        on_face = ((corners == -0.5).all(axis=1) | (corners == np.array(shape) - 0.5).all(axis=1)).any(axis=1)
        # A sliver's plane is mostly rounding error, and its neighbours bound the body as well.
        areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
        kept = ~on_face & (areas > 1e-3)
        self.planes = hull.equations[kept]
        self.bottoms, self.tops = corners[kept, :, 2].min(axis=1), corners[kept, :, 2].max(axis=1)
        self.low, self.high = points.min(axis=0), points.max(axis=0)

    def depth(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """How far below the surface each point lies."""
        normals, offsets = self.planes[:, :3].T.copy(), self.planes[:, 3].copy()
        parts = np.array_split(points, 1 + len(points) // _POINTS_AT_ONCE)
        return -np.concatenate([(part @ normals + offsets).max(axis=1, initial=-np.inf) for part in parts])

    def spans(self, ys: NDArray[np.floating], z: float, inset: float) -> tuple[NDArray[np.float64], ...]:
        """For each row at height `z`, the first and last x that lie `inset` or more below the surface."""
        if not self.low[2] <= z <= self.high[2]:
            return np.full(len(ys), np.inf), np.full(len(ys), -np.inf)
        near = (self.bottoms - inset <= z) & (z <= self.tops + inset)
        a, b, c, d = self.planes[near].T
        a = np.where(np.abs(a) < _FLAT, _FLAT, a)
        # Each plane bounds x by a line in y.
        lines, rows = np.stack([b, c * z + d + inset], axis=1) / -a[:, None], np.stack([ys, np.ones(len(ys))])
        return (lines[a < 0] @ rows).max(axis=0, initial=-np.inf), (lines[a > 0] @ rows).min(axis=0, initial=np.inf)


@dataclass(frozen=True)
class Outline:
    """Where the sample is. With no bodies, it fills the scan.

    Attributes:
        skin: the depth to which the outside may reach into a body, because real surfaces are rough.
        air: the grey level around the sample, if the scan shows it.
        padding: the constant that replaces the outside in a masked scan.
    """

    bodies: tuple[Body, ...] = ()
    skin: float = 0.0
    air: float | None = None
    padding: float | None = None

    def draw(self, axes: Sequence[NDArray[np.number]], inset: float = 0.0) -> NDArray[np.bool_]:
        """True inside the sample, `inset` or more below its surface, on the grid of `axes` (x, y and z, rising)."""
        xs, ys, zs = (axis.astype(np.float32) for axis in axes)
        inside = np.full((len(zs), len(ys), len(xs)), not self.bodies)
        # Row i is true for the last i of `xs`. Copying such rows is faster than comparing.
        tails = sliding_window_view(np.repeat([False, True], len(xs)), len(xs))
        for body in self.bodies:
            for layer, z in zip(inside, zs, strict=True):
                first, last = (end.astype(np.float32) for end in body.spans(ys, z, inset))
                layer |= tails[len(xs) - xs.searchsorted(first)] > tails[len(xs) - xs.searchsorted(last, "right")]
        return inside.T

    def slab(self, shape: Sequence[int], start: int, stop: int, inset: float = 0.0) -> NDArray[np.bool_]:
        """`draw` on slices `start` to `stop` of a scan of `shape`."""
        return self.draw([np.arange(shape[0]), np.arange(shape[1]), np.arange(start, stop)], inset)

    def bounds(self, shape: Sequence[int]) -> list[tuple[int, int]]:
        """The start and stop, along each axis, of the box around the sample."""
        if not self.bodies:
            return [(0, n) for n in shape]
        low = np.min([body.low for body in self.bodies], axis=0)
        high = np.max([body.high for body in self.bodies], axis=0)
        return [(max(0, int(a)), min(n, int(b) + 1)) for a, b, n in zip(low, high, shape, strict=True)]
