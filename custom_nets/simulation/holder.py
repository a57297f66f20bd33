"""A sample's shape, and what holds it in the scanner. Sizes are shares of the section's width."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from custom_nets.simulation.grid import Field, direction, log_uniform, occupancy
from custom_nets.simulation.shapes import Canvas
from custom_nets.utils.conventions import SETTINGS, LithosegError

_FAR = 1e4


@dataclass(frozen=True)
class Holder:
    """How a sample sits in the scan.

    Attributes:
        depth: how far below the sample's surface each voxel lies; negative outside.
        surroundings: the attenuation of what is not sample: 0 in air.
        kept: the voxels that the scan keeps, if it replaces the others by a constant.
    """

    depth: Field
    surroundings: Field
    kept: NDArray[np.bool_] | None = None

    @property
    def share(self) -> Field:
        """How much of each voxel is sample."""
        return occupancy(-self.depth)


def draw_holder(canvas: Canvas, setting: str) -> Holder:
    """A sample along z, in one of `SETTINGS`."""
    if setting not in SETTINGS:
        raise LithosegError(f"The setting {setting!r} is unknown; use one of {', '.join(SETTINGS)}.")
    if setting == "cube":
        return Holder(canvas.grid.zeros() + _FAR, canvas.grid.zeros())
    scene = _Scene(canvas, steep=setting == "air" and canvas.rng.random() < 0.25)
    depth, surroundings, *kept = getattr(scene, setting)()
    if not kept and canvas.rng.random() < (0.5 if setting == "cradle" else 0.15):
        kept = [scene.field_of_view(canvas.rng.uniform(0.49, 0.52))]
    zeros = canvas.grid.zeros()
    if kept:
        depth = np.minimum(depth, kept[0])
    return Holder(
        (zeros + depth).astype(np.float32), (zeros + surroundings).astype(np.float32), *(zeros + k > 0 for k in kept)
    )


def _material(rng: Generator) -> float:
    """Foam, plastic or rubber; aluminium or glass, nearly as dense as rock; or steel."""
    low, high = [(0.08, 0.75), (0.75, 0.93), (1.07, 1.35), (1.35, 3.2)][rng.choice(4, p=[0.53, 0.12, 0.23, 0.12])]
    return rng.uniform(low, high)


class _Scene:
    """Coordinates across (`x`, `y`) and along (`z`) a slightly tilted axis, with `y` pointing down.

    There is a method for each setting. It gives the sample's depth, the surroundings and any depth of what is kept.
    """

    def __init__(self, canvas: Canvas, steep: bool) -> None:
        self.canvas, self.rng = canvas, (rng := canvas.rng)
        self.width = float(canvas.grid.extent[:2].min())
        self.length = float(canvas.grid.extent[2])
        x, y, z = self.upright = canvas.grid.offsets((canvas.grid.extent - canvas.grid.steps) / 2)
        turn = rng.integers(4) * math.pi / 2 + rng.normal() * rng.choice([0.02, 1])
        x, y = x * math.cos(turn) + y * math.sin(turn), y * math.cos(turn) - x * math.sin(turn)
        tilt = rng.uniform(-0.7, 0.7) if steep else rng.uniform(-0.04, 0.04) * min(1, self.width / self.length)
        shift = (rng.normal(size=2) * rng.choice([0.008, 0.03]) * self.width).tolist()
        self.x, self.z = x * math.cos(tilt) - z * math.sin(tilt) - shift[0], z * math.cos(tilt) + x * math.sin(tilt)
        self.y = y - shift[1]

    def air(self) -> tuple[Field, ...]:
        rng = self.rng
        radius = self.size(0.36, 0.5) if rng.random() < 0.6 else self.size(0.12, 0.6)
        return self.ended(self.body(radius, irregular=True), radius, 0.35), np.zeros(1)

    def masked(self) -> tuple[Field, ...]:
        """A plug with the outside blanked, or a round field of view within a wider core."""
        if self.rng.random() < 0.4:
            return np.full(1, _FAR), np.zeros(1), self.field_of_view(self.rng.uniform(0.44, 0.53))
        depth = self.body(self.size(0.33, 0.5))
        return depth, np.zeros(1), depth + self.rng.uniform(-0.03, 0.025) * self.width

    def sleeve(self) -> tuple[Field, ...]:
        """Up to four tubes around a plug, each tight or behind a gap of air."""
        rng, count = self.rng, int(self.rng.choice([1, 2, 3, 4], p=[0.55, 0.2, 0.17, 0.08]))
        inner = radius = self.size(0.2, 0.47 - 0.04 * count)
        radial, walls = self.radial(), np.zeros(1, np.float32)
        for _ in range(count):
            inner += self.size(0.005, 0.05) * (rng.random() < 0.3)
            outer = inner + self.width * log_uniform(rng, 0.012, 0.1)
            walls, inner = walls + _material(rng) * _ring(radial, inner, outer), outer
        depth = self.ended(radius - radial + self.roughness(), radius, 0.12)
        return depth, walls + (_material(rng) * occupancy(radial - radius) * (depth < -1) if rng.random() < 0.3 else 0)

    def liner(self) -> tuple[Field, ...]:
        """A core that lies on the bottom of a wider tube, at times in mud."""
        inner = self.size(0.26, 0.46)
        radius = inner * self.rng.uniform(0.6, 0.96)
        depth = self.ended(self.body(radius, below=inner - radius), radius, 0.25)
        return depth, self.tube(inner) + self.table(inner + self.size(0.02, 0.1)) * (self.rng.random() < 0.3)

    def cradle(self) -> tuple[Field, ...]:
        """A whole core on a medical scanner's table, bare or in a half pipe or a V."""
        rng, radius = self.rng, self.size(0.07, 0.33)
        self.y = self.y - rng.uniform(-0.15, 0.12) * self.width
        kind, wall, bottom = rng.random(), self.size(0.012, 0.04), radius
        rest: Field = np.zeros(1)
        if kind < 0.5:
            pipe = radius * rng.uniform(1, 1.6)
            rest = _ring(self.radial(radius - pipe), pipe, pipe + wall) * (
                self.y > radius - pipe * rng.uniform(0.4, 1.3)
            )
            bottom += wall
        elif kind < 0.65:
            rest = _ring((self.y + np.abs(self.x)) * 0.5**0.5, radius, radius + wall) * (self.y > 0)
            bottom = 1.42 * (radius + wall)
        table = self.table(bottom + self.size(0, 0.25) * (rng.random() < 0.5))
        return self.ended(self.body(radius), radius, 0.2), rest * _material(rng) + table * (rng.random() < 0.85)

    def pieces(self) -> tuple[Field, ...]:
        """Broken core, loose or in a liner."""
        rng, inner = self.rng, self.size(0.33, 0.46)
        typical = self.size(0.08, 0.2)
        count = rng.uniform(0.1, 0.28) * inner**2 * 3 * (self.length + 2 * typical) / typical**3 * rng.uniform(0.4, 1)
        depth, angular = self.canvas.grid.zeros() - _FAR, rng.random() < 0.6
        for i in range(1 + int(count)):
            spread = np.array([0.75 * inner, 0.75 * inner, self.length / 2 + typical]) * (1 if i else 0.3)
            centre = self.canvas.grid.extent / 2 + rng.uniform(-1, 1, 3) * spread
            radius = typical * rng.uniform(0.7, 1.35)
            box = self.canvas.grid.around(centre, radius + 0.06 * self.width)
            x, y, z = self.canvas.grid.offsets(centre, box)
            piece = radius - np.sqrt(x * x + y * y + z * z)
            for _ in range(4 * angular):
                face = radius * rng.uniform(0.5, 0.9) - self.canvas.grid.along(direction(rng), centre, box)
                piece = np.minimum(piece, face)
            np.maximum(depth[box], piece, out=depth[box])
        depth = np.minimum(depth, inner - self.size(0, 0.015) - self.radial())
        return depth + self.roughness(), self.tube(inner) * (rng.random() < 0.75)

    def size(self, low: float, high: float) -> float:
        return self.width * self.rng.uniform(low, high)

    def radial(self, below: float = 0.0) -> Field:
        """The distance from a line that lies so far `below` the axis."""
        return np.sqrt(self.x**2 + (self.y - below) ** 2)

    def roughness(self) -> Field:
        return self.rng.uniform(0, 0.2) * self.canvas.roughness

    def field_of_view(self, radius: float) -> Field:
        return radius * self.width - np.sqrt(self.upright[0] ** 2 + self.upright[1] ** 2)

    def body(self, radius: float, below: float = 0.0, irregular: bool = False) -> Field:
        """A cylinder, whole or slabbed; if `irregular`, also a sawn block or a hand specimen."""
        rng, kind, y = self.rng, self.rng.random(), self.y - below
        depth = radius - self.radial(below)
        if kind < 0.17:
            slope = rng.normal(0, 0.15)
            depth = np.minimum(depth, (y + slope * self.x + rng.uniform(-0.1, 0.6) * radius) / math.hypot(1, slope))
        elif irregular and kind < 0.3:
            sides = rng.uniform(0.45, 0.95, 2) * radius
            depth = np.minimum(float(sides[0]) - np.abs(self.x), float(sides[1]) - np.abs(y))
        elif irregular and kind < 0.43:
            depth = 0.85 * radius - np.sqrt(self.x**2 + y**2 + (self.z * rng.uniform(0.3, 1)) ** 2)
            depth = depth + rng.uniform(0.02, 0.1) * radius * self.canvas.grid.field(rng, 0.3 * radius)
        return depth + self.roughness()

    def ended(self, depth: Field, radius: float, chance: float) -> Field:
        """`depth`, at that `chance` with the core's ends in view, sawn or broken, or with a gap between two lengths."""
        rng = self.rng
        if rng.random() >= chance:
            return depth
        along = self.z + self.x * rng.normal() * rng.choice([0.01, 0.3])
        if rng.random() < 0.3:
            along = along + rng.uniform(0.02, 0.08) * radius * self.canvas.grid.field(rng, 0.3 * radius)
        if rng.random() < 0.2 and radius < 1.2 * self.length:
            return np.minimum(
                depth, np.abs(along - rng.uniform(-0.2, 0.2) * self.length) - rng.uniform(0.18, 0.3) * radius
            )
        ends = rng.uniform(0.12, 0.7, 2) * self.length
        return np.minimum(depth, np.minimum(float(ends[0]) - along, float(ends[1]) + along))

    def tube(self, inner: float) -> Field:
        rng, radial = self.rng, self.radial()
        wall = _material(rng) * _ring(radial, inner, inner + self.size(0.015, 0.06))
        mud = rng.uniform(0.25, 0.65) * occupancy(radial - inner) * occupancy(rng.uniform(-1, 0.7) * inner - self.y)
        return wall + mud * (rng.random() < 0.2)

    def table(self, top: float) -> Field:
        """A flat or curved slab, solid or a shell around foam."""
        rng, thickness = self.rng, self.size(0.03, 0.22)
        y = self.y + self.x**2 * (rng.uniform(0, 0.6) / self.width * (rng.random() < 0.6)) - top
        depth = np.minimum(np.minimum(y, thickness - y), self.size(0.3, 0.8) - np.abs(self.x))
        hollow = occupancy(self.size(0.008, 0.02) - depth) * (0.85 if rng.random() < 0.35 else 0)
        return rng.uniform(0.15, 0.8) * (occupancy(-depth) - hollow)


def _ring(radial: Field, inner: float, outer: float) -> Field:
    return occupancy(radial - outer) - occupancy(radial - inner)
