"""The shapes in rock, drawn as the share of each voxel that they fill."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from custom_nets.simulation.grid import Field, Grid, direction, log_uniform, occupancy


class Canvas:
    """A union of shapes.

    Attributes:
        share: how much of each voxel the shapes fill, 0 to 1.
        traces: the voxels of a sheet, however thin or faint it is.
    """

    def __init__(self, grid: Grid, rng: Generator, roughness: Field) -> None:
        self.grid = grid
        self.rng = rng
        self.roughness = roughness
        self.share = grid.zeros()
        self.traces = np.zeros(grid.shape, bool)

    @property
    def blocks(self) -> float:
        """The grid's size in blocks of 80³ voxels, which counts of shapes refer to."""
        return self.share.size / 80**3

    def add(self, distance: Field) -> None:
        """The shape in which `distance` is negative."""
        np.maximum(self.share, occupancy(distance), out=self.share)

    def blank(self) -> Canvas:
        """An empty canvas on the same grid."""
        return Canvas(self.grid, self.rng, self.roughness)

    def blob(self, centre: NDArray[np.float64], radius: float, rough: float = 0.0, stretch: float = 1.0) -> None:
        """A ball, `stretch` times as long in a random direction, its wall displaced by about `rough` voxels."""
        box = self.grid.around(centre, (radius + 2.5 * rough) * max(stretch, 1) + 1)
        x, y, z = self.grid.offsets(centre, box)
        squared = x * x + y * y + z * z
        if stretch != 1:
            squared -= (1 - stretch**-2) * self.grid.along(direction(self.rng), centre, box) ** 2
        distance = np.sqrt(np.abs(squared)) - radius
        if rough:
            distance += rough * np.clip(self.roughness[box], -2.5, 2.5)
        np.maximum(self.share[box], occupancy(distance), out=self.share[box])

    def blobs(self, count: int, smallest: float, largest: float) -> None:
        """Rough blobs at random places, the small ones more common than the large."""
        rough = self.rng.uniform(0, 0.2)
        for _ in range(count):
            radius = smallest * (largest / smallest) ** (self.rng.random() ** 2)
            self.blob(self.grid.point(self.rng), radius, min(rough * radius, 3), self.rng.uniform(1, 1.8))

    def moulds(self, count: int, radius: float, thinnest: float) -> None:
        """What dissolved shells and ooids leave: crescents and hollow rinds."""
        for _ in range(count):
            centre, size = self.grid.point(self.rng), radius * self.rng.uniform(0.6, 1.2)
            box = self.grid.around(centre, size + 1)
            x, y, z = self.grid.offsets(centre, box)
            radial = np.sqrt(x * x + y * y + z * z)
            side = self.grid.along(direction(self.rng), centre, box) / size + self.rng.uniform(-0.2, 1.2)
            wall = (thinnest + self.rng.uniform(0.05, 0.3) * size) * np.clip(2 * side, 0, 1)
            distance = np.maximum(np.maximum(radial - size, size - wall - radial), (0.7 * thinnest - wall) * 4)
            np.maximum(self.share[box], occupancy(distance + 0.2 * self.roughness[box]), out=self.share[box])

    def sediment(self) -> None:
        """Fills the lowest part of what has been drawn, up to a level floor."""
        if (open_ := self.share.sum(axis=(0, 1)).cumsum())[-1]:
            floor = int(np.searchsorted(open_, self.rng.uniform(0.15, 0.5) * open_[-1])) * self.grid.z_step
            self.erase(occupancy(self.grid.offsets(np.zeros(3))[2] - floor + 0.5 * self.roughness))

    def cave(self, radius: float, centre: NDArray[np.float64]) -> None:
        """A few overlapping chambers."""
        rough = self.rng.uniform(0.3, 2.5)
        for _ in range(self.rng.integers(1, 4)):
            self.blob(centre, radius, rough, self.rng.uniform(1, 1.4))
            centre = centre + direction(self.rng) * radius
            radius *= 0.6

    def channel(self, radius: float) -> None:
        """A winding tube that swells and narrows, never below `radius`."""
        start, heading = self.grid.point(self.rng), direction(self.rng)
        step, bend = max(1.0, 0.6 * radius), self.rng.uniform(0.05, 0.2)
        for sign in (1, -1):
            position, course, swell = start, sign * heading, 0.0
            for _ in range(int(self.rng.uniform(0.3, 1) * self.grid.extent.max() / step)):
                self.blob(position, radius * (1 + abs(swell)), 0.08 * radius)
                course = course + bend * step**0.5 * self.rng.normal(size=3)
                course /= np.linalg.norm(course)
                position = position + step * course
                swell = 0.9 * swell + 0.12 * self.rng.normal()

    def sponge(self, share: float, length: float) -> None:
        """A dissolved or recrystallised fabric: the lowest `share` of a random field."""
        values = self.grid.field(self.rng, length)
        values += self.rng.uniform(0, 0.4) * self.grid.field(self.rng, max(1.0, length / 2.5))
        values += self.rng.uniform(0, 0.7) * self.grid.field(self.rng, 5 * length)
        self._add_lowest(values * (1.2 * length), share)

    def interstices(self, share: float, radius: float) -> None:
        """The cusped space between packed round grains."""
        depth = np.full(self.grid.shape, -0.6 * radius, np.float32)
        pitch = 1.8 * radius
        for index in np.ndindex(*(int(n / pitch) + 2 for n in self.grid.extent)):
            centre = (np.array(index) + self.rng.uniform(-0.7, 0.3, 3)) * pitch
            box = self.grid.around(centre, 1.8 * radius)
            x, y, z = self.grid.offsets(centre, box)
            inside = radius * self.rng.uniform(0.75, 1.2) - np.sqrt(x * x + y * y + z * z)
            np.maximum(depth[box], inside, out=depth[box])
        self._add_lowest(depth + self.rng.uniform(0, 0.5) * self.roughness, share)

    def fractures(self, count: int, thinnest: float, widest: float, faintest: float = 1.0, trace: float = 0.0) -> None:
        """A rough main fracture and `count` − 1 branches and strands, each ending on an earlier one or at a tip.

        Args:
            faintest: below 1, gouge or clay fills the fractures in places, and leaves down to this share open.
            trace: the least width of their `traces`.
        """
        grid, rng = self.grid, self.rng
        normal, origin = direction(rng), grid.point(rng)
        if rng.random() < 0.3:  # Splits along the core and partings across it are the commonest.
            normal = 0.15 * normal + np.eye(3)[rng.integers(3)]
        swarm = rng.uniform(0.15, 1)
        gouge = np.exp(rng.uniform(0.3, 0.8) * grid.field(rng, log_uniform(rng, 4, 14))) if faintest < 0.8 else None
        parent = None
        for i in range(count):
            tilted = normal + (swarm * direction(rng) if i else 0)
            tilted /= np.linalg.norm(tilted)
            centre = origin + (rng.normal(size=3) * grid.extent.mean() * 0.15 if i else 0)
            wavelength = log_uniform(rng, 7, 25)
            across = grid.along(tilted, centre) + rng.uniform(0.05, 0.3) * wavelength * grid.field(rng, wavelength)
            aperture = log_uniform(rng, thinnest, widest) if i else log_uniform(rng, (thinnest * widest) ** 0.5, widest)
            across += rng.uniform(0.05, 0.3 + 0.05 * aperture) * self.roughness
            half = np.exp(rng.uniform(0.1, 0.5) * grid.field(rng, log_uniform(rng, 4, 16))) * (aperture / 2)
            present = np.ones(grid.shape, bool)
            if rng.random() < 0.4:
                x, y, z = grid.offsets(centre)
                taper = 1 - (x * x + y * y + z * z) / float(rng.uniform(0.25, 0.8) * grid.extent.max()) ** 2
                half *= np.sqrt(np.maximum(taper, 0))
                present = taper > 0
            if parent is not None and rng.random() < 0.75:
                present &= (parent > 0) == (rng.random() < 0.5)
            if parent is None or rng.random() < 0.4:
                parent = across
            np.maximum(half, thinnest / 2, out=half)
            # A voxel's thickness across the sheet: a trace this thick has no holes.
            thickness = float(np.abs(tilted * grid.steps).max())
            distance = np.abs(across)
            filled = np.minimum(occupancy((distance - half) / thickness), half * (2 / thickness))
            if gouge is not None:
                filled *= np.clip(
                    gouge * log_uniform(rng, faintest, 0.8), np.maximum(thinnest / (2 * half), faintest), 1
                )
            np.maximum(self.share, filled * present, out=self.share)
            self.traces |= present & (distance < np.maximum(half, max(0.6 * thickness, trace / 2)))

    def erase(self, share: Field) -> None:
        """Takes `share` of each voxel back."""
        self.share *= 1 - share
        self.traces &= share < 0.5

    def _add_lowest(self, distance: Field, share: float) -> None:
        self.add(distance - float(np.quantile(distance[::2, ::2, ::2], share)))
