"""The attenuation of simulated rock: 1 in its main mineral, and 0 in air."""

from __future__ import annotations

import numpy as np

from custom_nets.simulation.grid import Field, direction, log_uniform
from custom_nets.simulation.scanner import Scanner
from custom_nets.simulation.shapes import Canvas

_DARKEST = 0.4  # Of the contrast between rock and void. Darker solids would be half void.


def draw_matrix(canvas: Canvas, scanner: Scanner, black_in_view: bool) -> Field:
    """The attenuation of the solid. Its dark features stay well short of the voids' darkness.

    Args:
        black_in_view: whether air or voids show how dark that is. Without them, and with any offset and gain, a
            distinct dark grain is the very image of a void, so sharp dark features are then kept within the noise.
    """
    grid, rng, contrast = canvas.grid, canvas.rng, scanner.contrast
    darkest = _DARKEST / (1 + 0.03 * scanner.overshoot)
    if not black_in_view:
        darkest = min(darkest, scanner.noise / (1 + 0.3 * scanner.overshoot))
    texture = grid.zeros()
    if rng.random() < 0.5:  # Mottling.
        texture += log_uniform(rng, 0.01, 0.08) * grid.field(rng, log_uniform(rng, 0.8, 8))
    for _ in range(rng.choice(3, p=[0.4, 0.4, 0.2])):
        texture += _grains(canvas, darkest)
    if rng.random() < 0.4:
        texture += _layers(canvas, darkest)
    matrix = 1 + contrast * np.maximum(texture, -0.45)
    for _ in range(rng.choice(3, p=[0.4, 0.38, 0.22])):
        matrix += contrast * _dense_minerals(canvas) / (1 + 0.08 * scanner.overshoot)
    return matrix


def _grains(canvas: Canvas, darkest: float) -> Field:
    """Another mineral, or clay and microporous grains, which are darker and speckled."""
    grid, rng, kind = canvas.grid, canvas.rng, canvas.rng.random()
    if kind < 0.65:
        length = log_uniform(rng, 1.5, 10)
        share = np.clip(length * (grid.field(rng, length) - rng.uniform(0, 1.6)), 0, 1)
    else:
        grains = canvas.blank()
        if kind < 0.85:
            grains.blobs(int(canvas.blocks * log_uniform(rng, 2, 40)) + 1, 3, 20)
        else:  # Shells, and the cortices of ooids.
            grains.moulds(int(canvas.blocks * log_uniform(rng, 2, 15)) + 1, rng.uniform(8, 25), 3)
        share = grains.share
    if rng.random() < 0.3:
        return rng.uniform(0.05, 0.5) * share
    speckle = 1 + rng.uniform(0.1, 0.4) * grid.field(rng, rng.uniform(0.6, 1.3)) if rng.random() < 0.4 else 1
    return -rng.uniform(0.15, 0.95) * darkest * share * speckle


def _layers(canvas: Canvas, darkest: float) -> Field:
    """Beds, graded or sharp, or thin dark laminae, which come at regular steps as no fractures do."""
    grid, rng = canvas.grid, canvas.rng
    normal = direction(rng) if rng.random() < 0.5 else np.array([0, 0, 1]) + 0.25 * direction(rng)
    height = grid.along(normal / np.linalg.norm(normal), np.zeros(3))
    height = height + rng.uniform(0, 3) * rng.random() * grid.field(rng, 15)
    levels = np.linspace(height.min(), height.max() + 1, 2048)
    if rng.random() < 0.35:
        period = log_uniform(rng, 7, 25)
        phase = levels / period + rng.uniform(0, 0.3) * np.sin(levels / rng.uniform(5, 15))
        greys = (
            -rng.uniform(0.12, 0.7)
            * max(darkest, _DARKEST * (rng.random() < 0.5))
            * (phase % 1 < rng.uniform(2 / period, 0.5))
        )
    else:
        knots = np.arange(levels[0], levels[-1] + 60, log_uniform(rng, 2, 50))
        sharpness = log_uniform(rng, 0.4, 30)
        beds = np.tanh(sharpness * np.interp(levels, knots, rng.normal(size=len(knots))))
        greys = min(log_uniform(rng, 0.02, 0.3), darkest / min(1.7, sharpness)) * beds
    return greys.astype(np.float32)[((height - levels[0]) * (2047 / (levels[-1] - levels[0]))).astype(np.intp)]


def _dense_minerals(canvas: Canvas) -> Field:
    bright, rng, kind = canvas.blank(), canvas.rng, canvas.rng.random()
    if kind < 0.35:  # Specks of pyrite.
        bright.blobs(int(canvas.blocks * log_uniform(rng, 2, 200)) + 1, 0.8, 4)
        return log_uniform(rng, 0.2, 6) * bright.share
    if kind < 0.6:  # Nodules.
        for _ in range(int(canvas.blocks * log_uniform(rng, 1, 8)) + 1):
            bright.blob(canvas.grid.point(rng), log_uniform(rng, 4, 18), rng.uniform(1, 3.5), rng.uniform(1, 2))
    elif kind < 0.8:  # Cement.
        bright.sponge(log_uniform(rng, 0.01, 0.2), log_uniform(rng, 1.5, 7))
    else:  # Veins.
        bright.fractures(int(rng.integers(1, 5)), 1, 8)
        return log_uniform(rng, 0.2, 5) * bright.share
    return log_uniform(rng, 0.2, 2.5) * bright.share


def draw_void_attenuation(canvas: Canvas, scanner: Scanner) -> Field | float:
    """What fills the voids: air, brine or mud at the scanner's contrast, in places denser."""
    rng, contrast = canvas.rng, scanner.contrast
    if rng.random() < 0.7:
        return 1 - contrast
    mud = np.clip(rng.uniform(0.5, 2) * canvas.grid.field(rng, log_uniform(rng, 4, 20)), 0, 1)
    return 1 - contrast * (1 - min(rng.uniform(0.1, 0.5), 1 - scanner.faintest_fill) * mud)
