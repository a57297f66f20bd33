"""What the wall shows that is no fracture: bedding, foliation, grain, vugs and breakouts.

A tone is the logarithm of a brightness, about zero.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from custom_nets.simulation.grid import Field, log_uniform
from custom_nets.simulation.wall import Wall

_SAMPLES_PER_ROW = 4


@dataclass(frozen=True)
class Formation:
    """The rock's `tone`, its `hue` (rusty above zero), and the share of each pixel that is a `hollow`."""

    tone: Field
    hue: Field
    hollow: Field


def draw_formation(wall: Wall, rng: Generator) -> Formation:
    tone, hue = _layers(wall, rng) if rng.random() < 0.72 else (wall.zeros(), wall.zeros())
    rough = log_uniform(rng, 0.01, 0.1)
    for size in (log_uniform(rng, 1.5, 4), log_uniform(rng, 4, 14), log_uniform(rng, 14, 120)):
        mottle = wall.field(rng, size, size * log_uniform(rng, 0.5, 2.5))
        if rng.random() < 0.2:  # Crystals and clasts.
            mottle = np.tanh(4 * mottle)
        tone += mottle * (rough * rng.uniform(0, 1.3))
        hue += mottle * (rough * rng.normal(0, 0.4))
    for _ in range(rng.choice(4, p=(0.3, 0.35, 0.25, 0.1))):
        spots = _spots(wall, rng, log_uniform(rng, 1.5, 12))
        tone += spots * (rng.choice((-1, -1, 1)) * log_uniform(rng, 0.15, 1))
        hue += spots * rng.normal(0.1, 0.25)
    if wall.sectored and rng.random() < 0.85:
        tone = tone * rng.uniform(0.1, 1) + _thick_beds(wall, rng)
    hollow = wall.zeros()
    if rng.random() < 0.2:
        hollow = _spots(wall, rng, log_uniform(rng, 4, 22))
    if rng.random() < 0.2:
        hollow = np.maximum(hollow, _breakouts(wall, rng))
    return Formation(tone, hue, hollow)


def _layers(wall: Wall, rng: Generator) -> tuple[Field, Field]:
    """Beds or foliation: a sequence of layers, read at each pixel's height in it."""
    amplitude = min(wall.radius * math.tan(math.radians(rng.uniform(0, 65) * rng.random() ** 0.5)), 220)
    amplitudes = amplitude * (1 + rng.uniform(0, 0.3) * wall.along(rng, 500))
    azimuths = rng.uniform(0, 2 * math.pi) + rng.uniform(0, 0.4) * wall.along(rng, 600)
    height = wall.depths - amplitudes * np.cos(wall.angles - azimuths)
    folded = rng.random() < 0.45
    if folded:
        size = log_uniform(rng, 60, 260)
        height += wall.field(rng, size, wall.columns / rng.uniform(2, 5)) * (size * log_uniform(rng, 0.05, 0.55))
    if rng.random() < 0.7:
        height += wall.field(rng, log_uniform(rng, 10, 50), log_uniform(rng, 8, 50)) * log_uniform(rng, 0.2, 2)
    place = ((height - height.min()) * _SAMPLES_PER_ROW).astype(np.intp)
    length = int(place.max()) + 1

    strength = log_uniform(rng, 0.03, 0.3)
    beds = _beds(rng, length, log_uniform(rng, 15, 200)) * (strength * rng.uniform(0.3, 1.3))
    laminae = _beds(rng, length, log_uniform(rng, 2, 12)) * rng.uniform(0.2, 1) * (folded or rng.random() < 0.7)
    if rng.random() < (0.7 if folded else 0.25):  # Many thin partings, which are the likest to fractures.
        partings = (rng.random(length) < 1 / (_SAMPLES_PER_ROW * rng.uniform(6, 22))) * rng.uniform(0.3, 1, length)
        partings = ndimage.maximum_filter1d(partings, int(_SAMPLES_PER_ROW * rng.uniform(1.3, 4)))
        laminae = 0.7 * laminae + partings * rng.choice((-1, -1, -1, 1)) * rng.uniform(1, 3)
        beds = beds + _beds(rng, length, rng.uniform(8, 25)) * (strength * rng.uniform(0.2, 0.7))
    if rng.random() < 0.3:  # Lone soft bands.
        for centre in rng.integers(length, size=wall.count(rng, 10)):
            width = int(_SAMPLES_PER_ROW * rng.uniform(3, 14))
            part = beds[centre : centre + 2 * width]
            part += np.hanning(2 * width)[: len(part)] * strength * rng.normal(0.7, 1.5)
    softness = _SAMPLES_PER_ROW * log_uniform(rng, 0.3, 1.3)
    beds, laminae = (ndimage.gaussian_filter1d(p, softness).astype(np.float32)[place] for p in (beds, laminae))
    patchy = wall.field(rng, log_uniform(rng, 30, 300), wall.columns / rng.uniform(2, 8))
    laminae *= strength * np.clip(1 + rng.uniform(0, 0.6) * patchy, 0.1, 1.7)
    tints = (_beds(rng, length, log_uniform(rng, 10, 200)) * rng.uniform(0, 0.6) * strength).astype(np.float32)
    return beds + laminae, tints[place] + beds * rng.normal(0, 0.4) + laminae * rng.normal(-0.3, 0.5)


def _thick_beds(wall: Wall, rng: Generator) -> Field:
    """Strong beds as a sectored tool sees them. A near-horizontal hole weaves through them, which draws bull's-eyes."""
    weaving = rng.random() < 0.5
    path = np.cumsum(np.tanh(wall.along(rng, rng.uniform(80, 400)) + 0.5), axis=0) if weaving else wall.depths
    amplitudes = log_uniform(rng, 3, 50) * (1 + 0.4 * wall.along(rng, 200))
    height = path - amplitudes * np.cos(wall.angles - rng.uniform(0, 2 * math.pi))
    height += wall.field(rng, rng.uniform(8, 40), wall.columns / 4) * rng.uniform(0, 3)
    place = (height - height.min()).astype(np.intp)
    thicknesses = np.exp(rng.uniform(math.log(9), math.log(rng.uniform(30, 250)), int(place.max()) // 9 + 1))
    levels = rng.normal(size=len(thicknesses)) * (rng.random(len(thicknesses)) < rng.uniform(0.4, 1))
    profile = np.repeat(levels, np.ceil(thicknesses).astype(int))
    profile = ndimage.gaussian_filter1d(profile, log_uniform(rng, 0.6, 4))
    return (profile * log_uniform(rng, 0.1, 0.7)).astype(np.float32)[place]


def _beds(rng: Generator, length: int, thickness: float) -> Field:
    """A profile of layers of unit variance, with sharp or graded contacts."""
    layer = np.cumsum(rng.random(length) < 1 / (thickness * _SAMPLES_PER_ROW))
    profile = rng.normal(size=layer[-1] + 1).clip(-1.8, 1.8)[layer]
    # A lone sharp bed of a few rows could not be told from a fracture, so thick sequences have none.
    if thickness > 14:
        profile = ndimage.median_filter(profile, 24 * _SAMPLES_PER_ROW + 1)
    return ndimage.uniform_filter1d(profile, 1 + int(_SAMPLES_PER_ROW * min(thickness, 40) * rng.random() ** 3))


def _spots(wall: Wall, rng: Generator, size: float) -> Field:
    """Scattered specks, vugs or stains, in clusters."""
    blobs = wall.field(rng, size, size * log_uniform(rng, 0.6, 3.5)) + 0.3 * wall.field(rng, size / 3, size / 3)
    blobs += rng.uniform(0, 0.5) * wall.field(rng, 120, 90)
    return np.clip((blobs - rng.uniform(1.9, 3.1)) * max(2, size / 2), 0, 1)


def _breakouts(wall: Wall, rng: Generator) -> Field:
    """Two ragged bands on opposite sides of the hole, which come and go with depth."""
    azimuth = rng.uniform(0, math.pi) + 0.1 * wall.along(rng, 150)
    present = wall.along(rng, log_uniform(rng, 12, 200)) + rng.uniform(-0.4, 1.2)
    half_width = rng.uniform(0.12, 0.5) * np.tanh(rng.uniform(1, 4) * present)
    ragged = wall.field(rng, log_uniform(rng, 1, 6), wall.columns / 20) + wall.field(rng, 14, wall.columns / 14)
    inside = half_width + ragged * rng.uniform(0.02, 0.1) - np.abs(np.abs(wall.turn(azimuth)) - math.pi / 2) - 0.04
    return np.clip(inside * wall.columns / (2 * math.pi) / log_uniform(rng, 0.7, 6), 0, 1)
