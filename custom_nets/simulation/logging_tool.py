"""What a logging tool, and the export of its image, add to the wall. None of it is a fracture."""

from __future__ import annotations

import io
import math
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from custom_nets.simulation.grid import Field, log_uniform
from custom_nets.simulation.wall import Wall, shift_rows

_COLOUR_MAPS = (
    ((0, 0, 0), (120, 40, 0), (230, 120, 0), (255, 220, 60), (255, 255, 255)),
    ((30, 10, 0), (140, 70, 20), (220, 160, 50), (255, 245, 170)),
    ((0, 0, 0), (230, 0, 0), (255, 210, 0), (255, 255, 255)),
    ((70, 0, 85), (55, 90, 140), (35, 150, 140), (110, 205, 90), (250, 230, 35)),
    ((0, 0, 90), (0, 80, 230), (190, 60, 120), (255, 170, 0), (255, 255, 120)),
    ((0, 0, 140), (0, 110, 255), (90, 255, 160), (255, 200, 0), (200, 0, 0)),
)


def tool_marks(wall: Wall, rng: Generator) -> tuple[Field, Field]:
    """The tone and hue of streaks, scratches, stripes and spirals."""
    tone, hue = wall.zeros(), wall.zeros()
    if rng.random() < 0.6:
        tone += wall.field(rng, log_uniform(rng, 30, 900), log_uniform(rng, 1, 6)) * log_uniform(rng, 0.01, 0.09)
    for _ in range(rng.choice(5, p=(0.5, 0.2, 0.15, 0.1, 0.05))):  # Scratches, key seats and runs of rust or mud.
        azimuth = rng.uniform(0, 7) + rng.uniform(0, 6) / wall.columns * wall.along(rng, log_uniform(rng, 80, 400))
        distance = np.abs(wall.turn(azimuth)) * (wall.columns / (2 * math.pi))
        mark = np.clip((log_uniform(rng, 0.5, 0.04 * wall.columns + 1) - distance) / rng.uniform(1, 3) + 0.5, 0, 1)
        mark *= np.clip(wall.along(rng, 250) + rng.uniform(0, 2), 0, 1)
        tone += mark * rng.normal(-0.2, 0.35)
        hue += mark * rng.normal(0.1, 0.3)
    if rng.random() < 0.35:
        stripes = wall.field(rng, rng.uniform(1, 3), wall.columns * log_uniform(rng, 0.05, 1))
        tone += stripes * log_uniform(rng, 0.01, 0.1) * np.clip(1 + 0.6 * wall.field(rng, 200, 150), 0, 2)
    if rng.random() < 0.15:
        phase = wall.depths * (2 * math.pi / log_uniform(rng, 4, 110)) + int(rng.choice((-2, -1, 1, 2))) * wall.angles
        tone += (0.5 + 0.5 * np.cos(phase)) ** int(rng.integers(1, 4)) * rng.normal(0, 0.16)
    if rng.random() < 0.3:  # The tool wobbles.
        tone = shift_rows(tone, rng.uniform(0.3, 1) * wall.along(rng, log_uniform(rng, 2, 15)))
    return tone, hue


def lighting(wall: Wall, rng: Generator) -> Field:
    """The tone of an off-centre tool, and the steps and lines where runs are spliced."""
    azimuth = rng.uniform(0, 7) + 0.3 * wall.along(rng, 700)
    tone = np.cos(int(rng.integers(1, 3)) * (wall.angles - azimuth)) * (0.45 * rng.random() ** 2)
    if rng.random() < 0.25:
        tone -= np.exp(-np.square(wall.turn(azimuth) / rng.uniform(0.15, 0.6))) * rng.uniform(0.2, 0.9)
    for row in rng.integers(wall.rows, size=wall.count(rng, 3) * (rng.random() < 0.35)):
        tone[row : row + int(rng.integers(50, 600))] += rng.normal(0, 0.2) + rng.uniform(0, 0.1) * wall.around(rng, 60)
        if rng.random() < 0.5:
            joint = tone[row : row + int(log_uniform(rng, 1, 14))]
            joint += rng.normal(0, 0.5) + rng.uniform(0, 0.3) * (len(joint) > 4) * wall.around(rng, 8)
    return tone


def stick_slip(wall: Wall, rng: Generator) -> NDArray[np.intp]:
    """The row of the wall that each row of the image shows: a stuck tool repeats one, then catches up."""
    rows = np.arange(wall.rows)
    for start in rng.integers(wall.rows, size=wall.count(rng, 5) * (rng.random() < 0.15)):
        rows[start : start + int(rng.integers(3, 14))] = rows[start]
    return rows


def pads(wall: Wall, rng: Generator) -> tuple[NDArray[np.bool_], Field]:
    """The drifting gaps between 4, 6 or 8 pads, and the tone of each pad's own gain."""
    count = int(rng.choice((4, 4, 6, 8, 8)))
    drift = np.cumsum(wall.along(rng, 300), axis=0) * log_uniform(rng, 1e-4, 3e-3) * (rng.random() < 0.8)
    place = (wall.turn(rng.uniform(0, 7) + drift) / (2 * math.pi) + 0.5) * count
    pad = place.astype(np.intp)
    shares = np.resize(rng.uniform(0.1, 0.5) * np.array([1, rng.choice((1, 0.3))]), count + 1)
    return place - pad < shares[pad], rng.normal(0, rng.uniform(0, 0.1), count + 1).astype(np.float32)[pad]


def dropouts(wall: Wall, rng: Generator) -> NDArray[np.bool_]:
    """Rows, patches and single pixels that the tool did not record."""
    lost = rng.random(wall.shape, dtype=np.float32) < log_uniform(rng, 1e-5, 5e-3)
    for row in rng.integers(wall.rows, size=wall.count(rng, 4)):
        part = np.abs(wall.turn(rng.uniform(0, 7))) < rng.uniform(0.2, 6)
        lost[row : row + int(log_uniform(rng, 1, 40)), part] = True
    return lost


def sliding(wall: Wall, rng: Generator) -> NDArray[np.bool_]:
    """What a sectored tool misses while the string slides without turning: all but one sector."""
    lost = np.zeros(wall.shape, bool)
    for row in rng.integers(wall.rows, size=wall.count(rng, 4)):
        rows = slice(row, row + int(log_uniform(rng, 15, 200)))
        lost[rows] = True
        lost[rows, rng.integers(wall.columns)] = rng.random() < 0.3
    return lost


def display_levels(values: Field, rng: Generator) -> Field:
    """`values` from 0 to 1: stretched, or equalised, and perhaps normalised along depth first."""
    if rng.random() < 0.3:
        values = values - ndimage.uniform_filter1d(values.mean(1, keepdims=True), int(rng.integers(100, 500)), axis=0)
    sample = np.sort(values.ravel()[::13])
    low, high = sample[[int(len(sample) * log_uniform(rng, 1e-4, 0.02)), -1 - len(sample) // 500]]
    levels = np.clip((values - low) / max(high - low, 1e-6), 0, 1)
    if rng.random() < 0.3:
        ranks = (np.searchsorted(sample, np.linspace(low, high, 1024)) / len(sample)).astype(np.float32)
        levels += rng.uniform(0.3, 0.8) * (ranks[(levels * 1023).astype(np.intp)] - levels)
    return levels


def colour_map(levels: NDArray[np.uint8], rng: Generator) -> NDArray[np.uint8]:
    """(rows, columns, 3) through one of the colour maps that logs are shown in."""
    stops = np.array(_COLOUR_MAPS[rng.choice(len(_COLOUR_MAPS), p=(0.35, 0.3, 0.12, 0.1, 0.08, 0.05))])
    table = [np.interp(np.arange(256), np.linspace(0, 255, len(stops)), channel) for channel in stops.T]
    return np.stack(table, axis=1).astype(np.uint8)[levels]


def ruler(wall: Wall, rng: Generator) -> NDArray[np.bool_]:
    """Compass lines and letters, depth lines and numbers, and a frame, as printed over an exported image."""
    canvas = Image.new("1", wall.shape[::-1])
    draw, font = ImageDraw.Draw(canvas), ImageFont.load_default(int(rng.integers(9, 20)))
    width, every, first = int(rng.integers(1, 3)), int(rng.integers(60, 500)), int(rng.integers(60))
    compass, depths, letters, frame = rng.random(4) < 0.5
    quarters = [wall.columns * quarter // 4 for quarter in range(4)]
    for column in quarters if compass else (0, wall.columns - 1) if frame else ():
        draw.line((column, 0, column, wall.rows), 1, width)
    for row in range(first, wall.rows, every):
        draw.line((0, row, wall.columns if depths else 10, row), 1, width)
        if letters and wall.columns > 100:
            for column, text in zip(quarters, (f"{rng.uniform(10, 3000):.1f}", "E", "S 180", "W"), strict=True):
                draw.text((column + 3, row + 3), text, 1, font)
            for column in range(0, wall.columns, wall.columns // 36):
                draw.line((column, row - 6, column, row), 1)
    return np.asarray(canvas)


def jpeg(pixels: NDArray[Any], rng: Generator) -> NDArray[np.uint8]:
    """`pixels` after a lossy export."""
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=int(rng.integers(35, 92)))
    return np.asarray(Image.open(file))
