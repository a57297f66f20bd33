"""The voxel grid of a simulation, with its random fields. Lengths are in in-plane voxels."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Field = NDArray[np.floating]
Box = tuple[slice, ...]

EVERYWHERE: Box = (slice(None),) * 3


def log_uniform(rng: Generator, low: float, high: float) -> float:
    """A draw whose logarithm is uniform."""
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def direction(rng: Generator) -> NDArray[np.float64]:
    """A unit vector, uniform on the sphere."""
    vector = rng.normal(size=3)
    return vector / np.linalg.norm(vector)


def occupancy(distance: Field) -> Field:
    """The share of each voxel inside a surface, from the signed distance to it (negative inside)."""
    return np.clip(0.5 - distance, 0, 1)


@dataclass(frozen=True)
class Grid:
    """`shape` voxels, each `z_step` times as long along z as along x and y."""

    shape: tuple[int, ...]
    z_step: float = 1.0

    @property
    def steps(self) -> NDArray[np.float64]:
        return np.array([1.0, 1.0, self.z_step])

    @property
    def extent(self) -> NDArray[np.float64]:
        return self.steps * self.shape

    def zeros(self) -> Field:
        return np.zeros(self.shape, np.float32)

    def point(self, rng: Generator) -> NDArray[np.float64]:
        """A position, uniform in the grid."""
        return rng.random(3) * self.extent

    def around(self, centre: NDArray[np.float64], reach: float) -> Box:
        """The voxels within `reach` of `centre` along each axis."""
        return tuple(
            slice(max(0, int((c - reach) / step)), max(0, int((c + reach) / step) + 2))
            for c, step in zip(centre, self.steps, strict=True)
        )

    def offsets(self, origin: NDArray[np.float64], box: Box = EVERYWHERE) -> tuple[Field, ...]:
        """The x, y and z of `box`'s voxels relative to `origin`, shaped to broadcast."""
        axes = zip(self.shape, box, self.steps, origin, strict=True)
        return np.ix_(*((np.arange(n)[part] * step - start).astype(np.float32) for n, part, step, start in axes))

    def along(self, normal: NDArray[np.float64], origin: NDArray[np.float64], box: Box = EVERYWHERE) -> Field:
        """The signed distance from the plane through `origin`."""
        x, y, z = self.offsets(origin, box)
        return x * float(normal[0]) + y * float(normal[1]) + z * float(normal[2])

    def field(self, rng: Generator, length: float) -> Field:
        """A Gaussian random field of unit variance: white noise smoothed by a Gaussian of σ = `length`.

        The noise is drawn on knots 1.5 σ apart, so the cost hardly depends on `length`.
        """
        bases = []
        for n, step in zip(self.shape, self.steps, strict=True):
            knots = np.arange(-2 - rng.random(), n * step / length + 3, 1.5)
            distance = np.abs(np.arange(n)[:, None] * step / length - knots)
            basis = np.where(distance < 4, np.exp(-0.5 * distance**2), 0)
            bases.append((basis / np.linalg.norm(basis, axis=1, keepdims=True)).astype(np.float32))
        values = rng.standard_normal([basis.shape[1] for basis in bases], dtype=np.float32)
        for basis in bases:
            values = np.tensordot(values, basis, axes=(0, 1))
        return values
