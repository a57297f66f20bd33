"""Rock: its voids and its matrix. Attenuation is 1 in plain rock and 0 in air."""

from __future__ import annotations

import cc3d
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from custom_nets.simulation.grid import Field, Grid, direction, log_uniform
from custom_nets.simulation.scanner import Scanner
from custom_nets.simulation.shapes import Canvas

MAX_POROSITY = 0.4
_BLOCK_VOXELS = 80**3  # Counts below are per block of this size.


def new_canvas(grid: Grid, rng: Generator) -> Canvas:
    """An empty canvas with a wall roughness of its own."""
    length = log_uniform(rng, 1.5, 4)
    return Canvas(grid, rng, 0.55 * grid.field(rng, length) + 0.85 * grid.field(rng, 2.5 * length))


def draw_voids(canvas: Canvas, scanner: Scanner, sample: NDArray[np.bool_]) -> tuple[Field, NDArray[np.bool_]]:
    """Each voxel's void share, and the label: voxels at least half void, and the trace of every fracture.

    A fracture thinner than the blur has no measurable width, so its trace is labelled about as wide as it looks.
    Voids that `scanner` could not show are left out of both. `draw_matrix` adds them as unresolved porosity.
    """
    while True:
        voids = canvas.blank()
        _add_voids(voids, scanner)
        _add_fill(voids)
        label = ((voids.share >= 0.5) | voids.traces) & sample
        resolved = cc3d.dust(label, threshold=round(scanner.smallest_void_voxels), connectivity=26).astype(bool)
        if 0 < np.count_nonzero(resolved) <= MAX_POROSITY * np.count_nonzero(sample):
            return voids.share * (resolved | ~label), resolved


def _add_voids(voids: Canvas, scanner: Scanner) -> None:
    rng, size = voids.rng, float(voids.grid.extent.min())
    blocks = voids.share.size / _BLOCK_VOXELS
    smallest = scanner.smallest_radius
    if rng.random() < 0.5:  # Micro-pores.
        voids.blobs(int(blocks * log_uniform(rng, 5, 1500 / smallest**2)) + 1, smallest, 2 * smallest)
    if rng.random() < 0.4:  # Vugs.
        voids.blobs(int(blocks * log_uniform(rng, 1, 20)) + 1, smallest + 2, smallest + 12)
    if rng.random() < 0.2:
        voids.cave(rng.uniform(0.2, 0.6) * size)
    if rng.random() < 0.25:
        for _ in range(rng.integers(1, 4) * round(max(1, blocks**0.5))):
            voids.channel(smallest * log_uniform(rng, 0.9, 3))
    if rng.random() < (0.7 if scanner.overshoot > 2 else 0.5):
        for _ in range(rng.integers(1, 3) + int(blocks ** (1 / 3) / 2)):
            widest = max(2 * scanner.thinnest_aperture, log_uniform(rng, 2, 18))
            faintest = scanner.faintest_fill if rng.random() < (0.75 if scanner.overshoot > 2 else 0.35) else 1
            voids.fractures(int(rng.integers(1, 7)), scanner.thinnest_aperture, widest, faintest, 1.8 * scanner.blur)
    fabric = rng.random()
    if fabric < 0.14:
        voids.sponge(rng.uniform(0.02, MAX_POROSITY), smallest * log_uniform(rng, 1, 3.5))
    elif fabric < 0.26:
        voids.interstices(rng.uniform(0.05, 0.35), log_uniform(rng, 6 + smallest, 30))


def _add_fill(voids: Canvas) -> None:
    """Crystals, breccia and cement take part of the space back."""
    if voids.rng.random() < 0.3:
        fill = voids.blank()
        if voids.rng.random() < 0.5:
            fill.blobs(int(fill.share.size / _BLOCK_VOXELS * log_uniform(fill.rng, 20, 200)), 2, 8)
        else:
            fill.sponge(fill.rng.uniform(0.05, 0.3), log_uniform(fill.rng, 3, 10))
        voids.erase(fill.share)


def draw_matrix(canvas: Canvas, scanner: Scanner, black_in_view: bool) -> Field:
    """The attenuation of the solid. Its dark features stay well short of the voids' darkness.

    Args:
        black_in_view: whether air or voids show how dark that is. Without them, and with any offset and gain, a
            distinct dark grain is the very image of a void, so sharp dark features are then kept within the noise.
    """
    grid, rng, contrast = canvas.grid, canvas.rng, scanner.contrast
    darkest = 0.3 if black_in_view else min(0.3, scanner.noise / (1 + 0.3 * scanner.overshoot))
    blocks = canvas.share.size / _BLOCK_VOXELS
    texture = grid.zeros()
    if rng.random() < 0.6:  # Mottling and unresolved porosity.
        texture += log_uniform(rng, 0.01, 0.08) * grid.field(rng, log_uniform(rng, 1, 8))
    if rng.random() < 0.45:  # Grains of another mineral, or microporous ones.
        length = log_uniform(rng, 1.5, 10)
        grains = np.clip(length * (grid.field(rng, length) - rng.uniform(0, 1.5)), 0, 1)
        texture += rng.uniform(-darkest, 0.25) * grains
    if rng.random() < 0.4:  # Bedding, graded or sharp.
        height = grid.along(direction(rng), np.zeros(3)) + rng.uniform(0, 3) * grid.field(rng, 15)
        knots = np.arange(height.min(), height.max() + 40, log_uniform(rng, 2, 25))
        levels = np.linspace(knots[0], knots[-1], 2048)
        sharpness = log_uniform(rng, 0.4, 8)
        beds = np.tanh(sharpness * np.interp(levels, knots, rng.normal(size=len(knots))))
        index = ((height - float(knots[0])) * float(2047 / (knots[-1] - knots[0]))).astype(np.intp)
        texture += (min(log_uniform(rng, 0.02, 0.16), darkest / min(2, sharpness)) * beds).astype(np.float32)[index]
    matrix = 1 + contrast * np.maximum(texture, -0.4)

    for _ in range(rng.choice(3, p=[0.35, 0.4, 0.25])):
        bright = canvas.blank()
        kind = rng.random()
        if kind < 0.4:  # Specks of pyrite.
            bright.blobs(int(blocks * log_uniform(rng, 2, 80)) + 1, 0.8, 4)
        elif kind < 0.7:  # Nodules.
            for _ in range(int(blocks * log_uniform(rng, 1, 8)) + 1):
                bright.blob(grid.point(rng), log_uniform(rng, 4, 18), rng.uniform(1, 3.5), rng.uniform(1, 2))
        elif kind < 0.87:  # Cement.
            bright.sponge(log_uniform(rng, 0.01, 0.2), log_uniform(rng, 1.5, 7))
        else:  # Veins.
            bright.fractures(int(rng.integers(1, 3)), 1, 8)
        brightest = (5 if kind < 0.4 else 2.5) / (1 + 0.08 * scanner.overshoot)
        matrix += contrast * log_uniform(rng, 0.2, brightest) * bright.share
    return matrix


def draw_void_attenuation(canvas: Canvas, scanner: Scanner) -> Field | float:
    """What fills the voids: air, brine or mud at the scanner's contrast, in places denser."""
    rng, contrast = canvas.rng, scanner.contrast
    if rng.random() < 0.65:
        return 1 - contrast
    mud = np.clip(rng.uniform(0.5, 2) * canvas.grid.field(rng, log_uniform(rng, 4, 20)), 0, 1)
    return 1 - contrast * (1 - min(rng.uniform(0.1, 0.5), 1 - scanner.faintest_fill) * mud)
