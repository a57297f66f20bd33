"""The unrolled wall of a simulated borehole: random fields and strokes that close around the hole."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from custom_nets.simulation.grid import Field
from custom_nets.utils.angles import column_angles, wrapped

_SUPERSAMPLING = 3


@dataclass(frozen=True)
class Wall:
    """`rows` by `columns` pixels, each `aspect` times as wide as it is tall. Lengths are in pixels."""

    rows: int
    columns: int
    aspect: float = 1.0

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.columns

    @property
    def sectored(self) -> bool:
        """Whether it has the few sectors of a tool that logs while drilling. A row is then centimetres tall."""
        return self.columns < 64

    @property
    def radius(self) -> float:
        """The hole's radius, in rows."""
        return self.aspect * self.columns / (2 * math.pi)

    @property
    def angles(self) -> Field:
        """The azimuth of each column's middle, in radians from the left edge."""
        return column_angles(self.columns).astype(np.float32)

    @property
    def depths(self) -> Field:
        """Each row's index, (rows, 1)."""
        return np.arange(self.rows, dtype=np.float32)[:, None]

    def zeros(self) -> Field:
        return np.zeros(self.shape, np.float32)

    def count(self, rng: Generator, per_thousand_rows: float) -> int:
        """How many of something there are."""
        return int(rng.poisson(per_thousand_rows * self.rows / 1000))

    def field(self, rng: Generator, tall: float, wide: float) -> Field:
        """Smooth noise of about unit variance, with features of about `tall` rows by `wide` columns."""
        down, across = self.rows / max(tall, 1), max(2, round(self.columns / max(wide, 1)))
        knots = rng.standard_normal((math.ceil(down) + 5, across), dtype=np.float32)
        left, top = 2 + rng.random(2)
        picture = Image.fromarray(np.pad(knots, ((0, 0), (2, 3)), "wrap"))
        box = (left, top, left + across, top + down)
        return 1.2 * np.asarray(picture.resize(self.shape[::-1], Image.Resampling.BICUBIC, box))

    def around(self, rng: Generator, wide: float) -> Field:
        """Noise that varies with azimuth alone, (columns,)."""
        return Wall(1, self.columns).field(rng, 1, wide)[0]

    def along(self, rng: Generator, tall: float) -> Field:
        """Noise that varies with depth alone, (rows, 1)."""
        return Wall(self.rows, 1).field(rng, tall, 1) * 1.3

    def turn(self, azimuth: Field | float) -> Field:
        """Each pixel's angle from `azimuth`, from −π to π."""
        return wrapped(self.angles - np.asarray(azimuth, np.float32))

    def strokes(self, lines: Iterable[tuple[NDArray[np.float64], float]]) -> Field:
        """The share of each pixel under lines, each given as points (column, row) and a width."""
        canvas = Image.new("L", (self.columns * _SUPERSAMPLING, self.rows * _SUPERSAMPLING))
        draw = ImageDraw.Draw(canvas)
        for points, width in lines:
            first, last = (
                math.floor(x / self.columns) for x in (points[:, 0].min() - width, points[:, 0].max() + width)
            )
            for turns in range(first, last + 1):
                path = np.add(points, (0.5 - turns * self.columns, 0.5)) * _SUPERSAMPLING - 0.5
                draw.line(path.ravel().tolist(), 255, max(1, round(width * _SUPERSAMPLING)), "curve")
        return np.asarray(canvas.reduce(_SUPERSAMPLING), np.float32) / 255


def shift_rows(values: Field, shifts: Field) -> Field:
    """`values` with each row rolled around the hole by its whole number of columns, (rows, 1)."""
    columns = (np.arange(values.shape[1]) - np.rint(shifts).astype(int)) % values.shape[1]
    return np.take_along_axis(values, columns, axis=1)
