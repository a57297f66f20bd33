"""The voids in simulated rock."""

from __future__ import annotations

import cc3d
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from custom_nets.simulation.grid import Field, Grid, direction, log_uniform
from custom_nets.simulation.scanner import Scanner
from custom_nets.simulation.shapes import Canvas

MAX_POROSITY = 0.85
_FAINT = 0.45


def new_canvas(grid: Grid, rng: Generator) -> Canvas:
    """An empty canvas with a wall roughness of its own."""
    length = log_uniform(rng, 1.2, 4)
    return Canvas(grid, rng, 0.55 * grid.field(rng, length) + 0.85 * grid.field(rng, 2.5 * length))


def draw_voids(
    canvas: Canvas, scanner: Scanner, sample: NDArray[np.bool_], mixture: str = "any"
) -> tuple[Field, NDArray[np.bool_]]:
    """Each voxel's void share, and the label: voxels at least half void, and the trace of every fracture.

    A fracture thinner than the blur is labelled about as wide as it looks. Voids that `scanner` could not show are
    left out of both; `draw_matrix` adds them as microporosity.
    """
    while True:
        voids = canvas.blank()
        {"any": _add_voids, "karst": _add_karst, "opening": _add_opening}[mixture](voids, scanner, sample)
        label = ((voids.share >= 0.5) | voids.traces) & sample
        resolved = cc3d.dust(label, threshold=round(scanner.smallest_void_voxels), connectivity=26).astype(bool)
        if 0 < np.count_nonzero(resolved) <= MAX_POROSITY * np.count_nonzero(sample):
            return voids.share * (resolved | ~label), resolved


def _add_karst(voids: Canvas, scanner: Scanner, sample: NDArray[np.bool_]) -> None:
    size, smallest = float(voids.grid.extent.min()), scanner.smallest_radius
    voids.cave(0.19 * size, _middle(voids, sample)[0])
    voids.sediment()
    voids.blobs(int(voids.blocks * 25), smallest, 2 * smallest)
    voids.blobs(int(voids.blocks * 4) + 1, smallest + 2, smallest + 8)
    voids.moulds(int(voids.blocks * 3) + 1, smallest + 8, 1.5 * smallest)
    for _ in range(3):
        voids.channel(1.5 * smallest)
    voids.fractures(2, scanner.thinnest_aperture, scanner.thinnest_aperture + 2.5, trace=1.8 * scanner.blur)


def _add_voids(voids: Canvas, scanner: Scanner, sample: NDArray[np.bool_]) -> None:
    rng, size, blocks = voids.rng, float(voids.grid.extent[:2].min()), voids.blocks
    smallest, fringed = scanner.smallest_radius, scanner.overshoot > 2
    # Half of all rocks have few kinds of void, such as one crack and nothing else.
    often = rng.choice([0.45, 1])

    def has(chance: float) -> bool:
        return bool(rng.random() < chance * often)

    if has(0.22):
        voids.cave(rng.uniform(0.15, 0.5) * size, voids.grid.point(rng))
        if rng.random() < 0.35:
            voids.sediment()
    if has(0.17):
        _add_opening(voids, scanner, sample)
    if has(0.5):
        voids.blobs(int(blocks * log_uniform(rng, 5, max(6, 1500 / smallest**2))) + 1, smallest, 2 * smallest)
    if has(0.4):  # Vugs.
        voids.blobs(int(blocks * log_uniform(rng, 1, 20)) + 1, smallest + 2, smallest + 12)
    if has(0.15):
        voids.moulds(int(blocks * log_uniform(rng, 1, 12)) + 1, smallest + rng.uniform(5, 20), 1.2 * smallest)
    if has(0.25):
        for _ in range(rng.integers(1, 4) * round(max(1, blocks**0.5))):
            voids.channel(smallest * log_uniform(rng, 0.9, 3))
    if has(0.85 if fringed else 0.6):
        for _ in range(rng.integers(1, 3) + int(blocks ** (1 / 3) / 2)):
            widest = max(1.5 * scanner.thinnest_aperture, log_uniform(rng, 2 if fringed else 0.5, 18))
            faintest = scanner.faintest_fill if rng.random() < (0.75 if fringed else 0.3) else 1
            voids.fractures(int(rng.integers(1, 7)), scanner.thinnest_aperture, widest, faintest, 1.8 * scanner.blur)
    # A faint fabric is the very image of grains of a darker mineral, which are far commoner.
    fabric = rng.random() if fringed or scanner.contrast > _FAINT else 1
    if fabric < 0.2:
        share = rng.uniform(0.01, 0.4) if rng.random() < 0.65 else rng.uniform(0.4, MAX_POROSITY)
        voids.sponge(share, smallest * log_uniform(rng, 0.8, 4))
    elif fabric < 0.3:
        voids.interstices(rng.uniform(0.05, 0.48), log_uniform(rng, 4 + smallest, 30))
    _add_fill(voids)


def _middle(voids: Canvas, sample: NDArray[np.bool_]) -> tuple[NDArray[np.float64], float]:
    """The sample's centre, and the radius of a cylinder of its largest section."""
    centre = np.argwhere(sample[::2, ::2]).mean(axis=0) * [2, 2, 1]
    return centre * voids.grid.steps, float(np.sqrt(sample.sum(axis=(0, 1)).max() / np.pi))


def _add_opening(voids: Canvas, scanner: Scanner, sample: NDArray[np.bool_]) -> None:
    """One void that rivals the sample in size: a wormhole along it, a cave within it, or a fracture that splits it."""
    rng, grid, kind = voids.rng, voids.grid, voids.rng.random()
    centre, radius = _middle(voids, sample)
    if rng.random() < 0.4:
        voids.blobs(int(voids.blocks * log_uniform(rng, 5, 200)), scanner.smallest_radius, 3 * scanner.smallest_radius)
    if kind < 0.3:
        hole = 0.83 - 0.7 * rng.random() ** 1.5
        x, y, _ = grid.offsets(centre + direction(rng) * radius * (0.85 - hole) * rng.random())
        voids.add(np.sqrt(x * x + y * y) - hole * radius + rng.uniform(0, 0.02) * radius * voids.roughness)
    elif kind < 0.6:
        centre[2] = grid.point(rng)[2]
        voids.blob(centre, rng.uniform(0.6, 0.92) * radius, rng.uniform(0, 0.02) * radius)
    else:
        normal = direction(rng) * [1, 1, 0.15]
        across = grid.along(normal / np.linalg.norm(normal), centre + direction(rng) * rng.uniform(0, 0.4) * radius)
        across += rng.uniform(0, 0.05) * radius * grid.field(rng, max(2.0, 0.3 * radius))
        voids.add(np.abs(across) - rng.uniform(0.04, 0.25) * radius)


def _add_fill(voids: Canvas) -> None:
    """Crystals, breccia and cement take part of the space back."""
    if voids.rng.random() < 0.25:
        fill = voids.blank()
        if voids.rng.random() < 0.5:
            fill.blobs(int(fill.blocks * log_uniform(fill.rng, 20, 200)), 2, 8)
        else:
            fill.sponge(fill.rng.uniform(0.05, 0.3), log_uniform(fill.rng, 2, 10))
        voids.erase(fill.share)
