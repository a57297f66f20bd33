"""The outline of a sample, which can be drawn at any resolution. Coordinates are in voxels."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import edt
import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage

from custom_nets.transforms.sections import Positions, interpolation
from custom_nets.utils.conventions import LithosegError


@dataclass(frozen=True, eq=False)
class Outline:
    """Where the sample is. With no `depths`, it fills the scan.

    Attributes:
        depths: (x, y, z), how far below the sample's surface each point of `grid` lies; negative outside.
        skin: the depth to which the outside may reach into the sample, because real surfaces are rough.
        axis: the one that the core lies along.
        air: (x, y, z), the thumbnail's cells that lie in the air around the sample, if it has any.
        padding: the constant that replaces the outside in a masked scan.
    """

    depths: NDArray[np.float32] | None = None
    grid: Positions = ()
    skin: float = 0.0
    axis: int = 2
    air: NDArray[np.bool_] | None = None
    padding: float | None = None

    @property
    def is_bounded(self) -> bool:
        """Whether the scan shows anything but sample."""
        return self.depths is not None

    def trimmed(self, rim: Sequence[float]) -> Outline:
        """Without all that lies within `rim` of the surface, which is one length in voxels along x, y and z."""
        if self.depths is None:
            raise LithosegError("it shows nothing but sample, so --rim_mm has no surface to start from; use --crop.")
        steps = np.array([np.diff(points).max(initial=0) or 1 for points in self.grid])
        across = np.delete(np.arange(3), self.axis)
        voxels = float(np.mean(np.take(rim, across)))
        steps *= voxels / np.asarray(rim)
        far = edt.edt(self.depths > 0, anisotropy=tuple(steps)) - np.float32(0.4 * steps[across].mean())
        depths = ndimage.gaussian_filter(np.where(self.depths > 0, np.minimum(far, 1e4), self.depths), 0.7) - voxels
        if not (depths > 0).any():
            raise LithosegError("--rim_mm leaves nothing of its sample; give a thinner rim, or check --voxel_size.")
        return replace(self, depths=np.asfortranarray(depths, np.float32), skin=max(0.0, self.skin - voxels))

    def beside_mask(self, covered: NDArray[np.bool_], keep_depths: bool) -> Outline:
        """What still holds where the user's mask, which touches the thumbnail's cells `covered`, bounds the sample."""
        air = None if self.air is None or not (self.air & ~covered).any() else self.air & ~covered
        return replace(self, air=air) if keep_depths else Outline(axis=self.axis, air=air, padding=self.padding)

    def draw(self, axes: Sequence[NDArray[Any]], *insets: float) -> NDArray[np.bool_]:
        """For each of `insets`, true where the sample is deeper than that, on the grid of `axes` (x, y and z)."""
        inside = np.ones((len(insets), *(len(axis) for axis in axes[::-1])), bool)
        for z, depths in enumerate(self._slices(axes)):
            for layers, inset in zip(inside, insets, strict=True):
                np.greater(depths, np.float32(inset), out=layers[z])
        return inside.transpose(0, 3, 2, 1)

    def slab(self, shape: Sequence[int], start: int, stop: int, *insets: float) -> NDArray[np.bool_]:
        """`draw` on slices `start` to `stop` of a scan of `shape`."""
        return self.draw([np.arange(shape[0]), np.arange(shape[1]), np.arange(start, stop)], *insets)

    def bounds(self, shape: Sequence[int]) -> list[tuple[int, int]]:
        """The start and stop, along each axis, of the box around the sample."""
        if self.depths is None:
            return [(0, n) for n in shape]
        bounds = []
        for axis, (points, n) in enumerate(zip(self.grid, shape, strict=True)):
            first, last = np.flatnonzero(self.depths.max(axis=tuple({0, 1, 2} - {axis})) > 0)[[0, -1]]
            around = np.r_[0, points, n]
            bounds.append((max(0, int(around[first])), min(n, int(around[last + 2]) + 1)))
        return bounds

    def _slices(self, axes: Sequence[NDArray[Any]]) -> Iterator[NDArray[np.float32]]:
        """Each is computed alone, so that its rounding does not depend on how a scan is cut into slabs."""
        if self.depths is None:
            return
        xs, ys, zs = (
            interpolation(points, axis, np.diff(points).max(initial=0) or 1)
            for points, axis in zip(self.grid, axes, strict=True)
        )
        across, down = torch.from_numpy(xs.T.copy()), torch.from_numpy(ys)
        for weights in zs:
            section = sum(weights[z] * self.depths[:, :, z].T for z in np.flatnonzero(weights))
            yield (down @ torch.from_numpy(np.ascontiguousarray(section)) @ across).numpy()
