"""Fractures on the wall of a simulated borehole, with their true planes."""

from __future__ import annotations

import math

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from custom_nets.simulation.cracks import crack_network, draw_cracks, wander
from custom_nets.simulation.grid import Field, log_uniform
from custom_nets.simulation.trace_layers import MIN_LABEL_PX, Plane, Style, Traces
from custom_nets.simulation.wall import Wall

_MAX_AMPLITUDE_ROWS = 1200


def draw_traces(wall: Wall, rng: Generator, fractured: bool, clutter: float, zoom: float) -> Traces:
    """Traces stand out from the tone `clutter`. `zoom` widens them, for a picture with more pixels than detail."""
    traces = Traces(wall.zeros(), wall.zeros(), np.zeros(wall.shape, bool))
    if not fractured:
        return traces
    style = Style(
        width=log_uniform(rng, 1.2, 2.2 if wall.sectored else 4.5) * max(zoom, (wall.columns / 400) ** 0.7),
        clutter=clutter,
        contrast=log_uniform(rng, 4, 13) * clutter,
        roughness=rng.uniform(0.2, 1) * (rng.random() < 0.85),
        beading=rng.uniform(0.2, 0.55) * (rng.random() < 0.3),
        bright_share=rng.choice((0, 0.25, 1), p=(0.68, 0.25, 0.07)),
        stained_share=rng.choice((0, 0.6), p=(0.7, 0.3)),
        wide_share=rng.choice((0.05, 0.33)),
        rim=rng.uniform(-0.3, 0.3) * (rng.random() < 0.35),
        blackest=max(log_uniform(rng, 0.7, 2.5), 6 * clutter),
    )
    sets = [(_dip(rng), rng.uniform(0, 2 * math.pi)) for _ in range(rng.integers(1, 4))]
    scatter = log_uniform(rng, 0.3, 2)
    branches: list[NDArray[np.float64]] = []
    for _ in range(max(1, wall.count(rng, log_uniform(rng, 3, 24)))):
        dip, azimuth = sets[rng.integers(len(sets))] if rng.random() < 0.75 else (_dip(rng), rng.uniform(0, 7))
        dip = np.clip(dip + rng.normal(0, 4 * scatter), 4, 86)
        amplitude = min(wall.radius * math.tan(math.radians(dip)), rng.uniform(0.6, 1) * _MAX_AMPLITUDE_ROWS)
        azimuth, row = (azimuth + rng.normal(0, 0.2 * scatter)) % (2 * math.pi), rng.uniform(0, wall.rows)
        if traces.planes and rng.random() < 0.2:  # Fractures come in swarms.
            last = traces.planes[-1]
            row = last.row + rng.choice((-1, 1)) * rng.uniform(2.5, 10) * (style.width + 2)
            amplitude = last.amplitude_px * math.exp(rng.normal(0, 0.15))
            azimuth = (math.radians(last.apparent_azimuth_deg) + rng.normal(0, 0.15)) % (2 * math.pi)
        if any(_same_trace(wall, plane, row, amplitude, azimuth, 3 * style.width + 3) for plane in traces.planes):
            continue
        points = _draw_plane(wall, rng, traces, style, row, amplitude, azimuth)
        if len(points) > 2 and style.roughness and rng.random() < 0.25:
            for i in rng.integers(len(points) - 1, size=rng.integers(1, 4)):
                heading = math.atan2(*(points[i + 1] - points[i])[::-1]) + rng.choice((0, math.pi))
                turn = rng.choice((-1, 1)) * rng.uniform(0.25, 0.8)
                branches.append(wander(rng, points[i], heading + turn, wall.columns * rng.uniform(0.05, 0.22)))
    if not wall.sectored:
        draw_cracks(wall, rng, traces, style, branches + (crack_network(wall, rng) if rng.random() < 0.15 else []))
    return traces


def _dip(rng: Generator) -> float:
    return rng.uniform(70, 86) if rng.random() < 0.14 else rng.uniform(8, 70)


def _same_trace(wall: Wall, plane: Plane, row: float, amplitude: float, azimuth: float, within: float) -> bool:
    """Whether two traces would run together for so long that they are one fracture."""
    one, other = (
        z + a * np.cos(wall.angles - b)
        for z, a, b in (
            (row, amplitude, azimuth),
            (plane.row, plane.amplitude_px, math.radians(plane.apparent_azimuth_deg)),
        )
    )
    return bool(np.mean(np.abs(one - other) < within * np.hypot(1, np.gradient(one))) > 0.35)


def _draw_plane(
    wall: Wall, rng: Generator, traces: Traces, style: Style, row: float, amplitude: float, azimuth: float
) -> NDArray[np.float64]:
    """Paints one fracture, and returns the points (column, row) of its trace."""
    columns, rough = wall.columns, style.roughness
    centre = row + amplitude * np.cos(wall.angles - azimuth)
    for harmonic in (2, 3, 4):  # No real fracture is quite a plane.
        size = rough * (0.5 + 0.025 * min(amplitude, 150)) * rng.normal() * 2 / harmonic
        centre += size * np.cos(harmonic * wall.angles + rng.uniform(0, 2 * math.pi))
    stretch = np.hypot(1, (np.roll(centre, -1) - np.roll(centre, 1)) / 2)
    centre += rough * (0.7 * wall.around(rng, 22) + 0.35 * wall.around(rng, 5))

    width = style.width * math.exp(rng.normal(0, 0.35)) * np.exp(0.35 * rough * wall.around(rng, columns / 8))
    wide = rng.random() < style.wide_share and not wall.sectored  # There, so thick a band is a bed.
    if wide:
        width = width + log_uniform(rng, 7, 55) * _swell(wall, rng, azimuth) / stretch ** rng.uniform(0.3, 1)
    elif rng.random() < 0.4 * rough:  # Chipped edges.
        width = width + rng.uniform(2, 6) * np.clip(wall.around(rng, rng.uniform(8, 30)) - 0.8, 0, 1.3)
    beads = style.beading * wall.around(rng, rng.uniform(3, 10)).clip(-1.8, 1.8)  # Dissolved here, pinched there.
    width = np.maximum(width + np.minimum(width, 6) * np.expm1(beads), 0.9)
    drawn = np.ones(columns, bool)
    if rng.random() < 0.25:
        beyond = np.abs(wall.turn(rng.uniform(0, 2 * math.pi))) - math.pi * rng.uniform(0.45, 0.9)
        drawn, width = beyond < 0, np.minimum(width, 1.5 - 40 * np.minimum(beyond, 0))
    drawn &= (centre > -width * stretch) & (centre < wall.rows + width * stretch)

    # Only a band of rows around the trace is computed. `across` is the distance from it, normal to it.
    reach = math.ceil(((0.8 * width + 12) * stretch).max())
    rows = np.rint(centre).astype(int) + np.arange(-reach, reach + 1)[:, None]
    across = (rows - centre) / stretch
    ragged = rough * np.minimum(rng.uniform(0.08, 0.16) * width, 5)
    edges = (0.6 * wall.around(rng, rng.uniform(3, 9)) + wall.around(rng, rng.uniform(10, 35)) for _ in range(2))
    upper, lower = (width / 2 + ragged * edge.clip(-2, 2) for edge in edges)
    outside = np.maximum(-across - upper, across - lower)
    if wide:
        outside += rng.uniform(0, 0.6) * ragged * Wall(*rows.shape).field(rng, *rng.uniform(3, 10, 2))
    cover = np.clip(0.5 - outside, 0, 1)

    usual = max(3 * style.clutter, style.contrast * math.exp(rng.normal(0, 0.35))) * (
        rng.uniform(1.2, 2.6) if wide else 1
    )
    strength = style.tone(usual * np.exp(0.7 * beads + 0.3 * rough * wall.around(rng, columns / rng.uniform(4, 30))))
    if wide:
        depth = (across + upper) / np.maximum(upper + lower, 1)
        cover += np.clip(width / 8 - 0.5, 0, 1) * (_opening(rng, cover, depth, rough) - cover)
    elif rng.random() < 0.25:  # A soft profile, as wide at half its depth.
        cover = np.exp2(-((2 * across / np.maximum(width, 1.3)) ** 2))
    halo = np.exp(-np.maximum(outside, 0) / rng.uniform(1, 3))
    sign = 1 if rng.random() < style.bright_share * (0.4 if wide else 1) else -1
    paint = sign * strength * (cover + style.rim * halo * (outside > 0) * np.sign(across) * (not wide))
    stain = rng.uniform(0.4, 1) * halo * (rng.random() < style.stained_share * (0.4 if wide else 1))

    inside = drawn & (rows >= 0) & (rows < wall.rows)
    place = rows[inside], np.nonzero(inside)[1]
    traces.paint(place, paint[inside], ((outside < 0) | (np.abs(across) < MIN_LABEL_PX / 2))[inside])
    traces.stain[place] = np.maximum(traces.stain[place], stain[inside])
    seen = drawn & (centre >= 0) & (centre < wall.rows)
    traces.planes.append(Plane(float(row), float(amplitude), math.degrees(azimuth), float(seen.mean())))
    return np.column_stack([np.flatnonzero(seen), centre[seen]])


def _swell(wall: Wall, rng: Generator, azimuth: float) -> Field:
    """Where a wide fracture is open: anywhere, or about its crest or trough, whose thin lip of rock breaks off."""
    uneven = wall.around(rng, wall.columns / rng.uniform(2.5, 8))
    if rng.random() < 0.5:
        return np.clip(uneven + rng.uniform(-0.2, 1.5), 0, 1.3)
    inside = rng.uniform(0.7, 1.7) - np.abs(wall.turn(azimuth + rng.choice((0, math.pi)) + rng.normal(0, 0.3)))
    return np.clip(inside / rng.uniform(0.15, 0.9), 0, 1) * np.exp(0.3 * uneven)


def _opening(rng: Generator, cover: Field, depth: Field, rough: float) -> Field:
    """The share of its contrast that a wide fracture has, at a `depth` from 0 on its upper edge to 1 on its lower."""
    band, kind = Wall(*depth.shape), rng.random()
    if kind < 0.6:  # Light falls on one face, which fades into the wall without an edge.
        depth = depth if rng.random() < 0.5 else 1 - depth
        fade = np.clip((rng.uniform(1.05, 1.25) - depth) / rng.uniform(0.5, 1.2), 0, 1) ** rng.uniform(0.9, 1.6)
        cover = np.where(depth < 0.5, cover, 1) * fade
    elif kind < 0.72:  # The tool blurs both edges.
        cover = np.clip(0.4 + (0.5 - np.abs(depth - 0.5)) / rng.uniform(0.1, 0.5), 0, 1)
    share = cover * np.exp(rough * (0.12 * band.field(rng, 4, 5) + rng.uniform(0, 0.3) * band.field(rng, 25, 40)))
    if rng.random() < 0.4:  # Rubble.
        share *= 1 - 0.7 * np.clip(2 * band.field(rng, *rng.uniform(3, 12, 2)) - rng.uniform(0.8, 2.5), 0, 1)
    return share
