"""Cracks on the wall of a simulated borehole that keep to no plane. Each is a line of points (column, row)."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from custom_nets.simulation.trace_layers import MIN_LABEL_PX, Style, Traces
from custom_nets.simulation.wall import Wall


def wander(rng: Generator, start: NDArray[np.float64], heading: float, length: float) -> NDArray[np.float64]:
    """One crack, which bends a little at every step and now and then kinks."""
    steps = max(3, round(length / 5))
    kinks = rng.normal(0, 0.7, steps) * (rng.random(steps) < 0.08)
    headings = heading + np.cumsum(rng.normal(0, 0.09, steps) + kinks) + rng.normal(0, 0.18, steps)
    moves = 5 * np.column_stack([np.cos(headings), np.sin(headings)])
    return np.vstack([start, start + np.cumsum(moves, axis=0)])


def crack_network(wall: Wall, rng: Generator) -> list[NDArray[np.float64]]:
    """Zones of cracks that start on one another."""
    cracks: list[NDArray[np.float64]] = []
    for _ in range(max(1, wall.count(rng, 1.5))):
        zone = [wander(rng, rng.random(2) * wall.shape[::-1], rng.uniform(0, 7), 150)]
        for _ in range(round(rng.uniform(4, 30) * min(1, wall.columns / 300))):
            parent = zone[rng.integers(len(zone))]
            zone.append(wander(rng, parent[rng.integers(len(parent))], rng.uniform(0, 7), rng.uniform(30, 150)))
        cracks += zone
    return cracks


def draw_cracks(wall: Wall, rng: Generator, traces: Traces, style: Style, cracks: list[NDArray[np.float64]]) -> None:
    if not cracks:
        return
    lines = [(points, max(1, style.width * rng.uniform(0.5, 1.1))) for points in cracks]
    label = wall.strokes((points, max(width, MIN_LABEL_PX)) for points, width in lines)
    place = np.nonzero(label)
    strength = (1 if style.bright_share == 1 else -1) * style.tone(
        style.contrast * np.exp(0.2 * wall.field(rng, 30, 30)[place])
    )
    traces.paint(place, strength * wall.strokes(lines)[place], label[place] > 0.5)
