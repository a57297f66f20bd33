"""The tortuosity of a chain of voxels. Its own steps zigzag, and would overstate it by 13 % or more."""

from __future__ import annotations

import math

import numpy as np

from custom_nets.analysis.voids.grid import STEPS, Distances, Floats, Grid, Indices, Phases
from custom_nets.utils.compiling import compiled
from custom_nets.utils.conventions import VOID

_FARTHEST_PULL = 256  # Steps.
_SHORTEST_SPAN = 6  # Voxels.
_SMOOTHING = 4  # Points.
_SIDEWAYS = np.linspace(0, 2 * np.pi, 12, endpoint=False)


def tortuosities(grid: Grid, distances: Distances, route: Indices, axis: int) -> tuple[float, float]:
    """Length over advance along `axis`: of a string pulled taut along `route`, and of the passage's centre line."""
    taut = _resampled(_pulled_taut(grid, route, axis) * grid.spacing, grid.finest)
    centred = _centred(grid, distances, taut)
    # Within a passage's radius of either end, a path can cut the corner of a slanting mouth.
    depths = np.minimum(centred[:, axis] - taut[0, axis], taut[-1, axis] - centred[:, axis])
    deep = np.flatnonzero(depths >= _clearance(grid, distances, centred))
    kept = slice(deep[0], deep[-1] + 1) if 2 * len(deep) > len(taut) else slice(None)
    parts = np.array_split(centred[kept], max(1, len(centred[kept]) // _SMOOTHING))
    shortest = _tortuosity(taut[kept], axis)
    return shortest, max(shortest, _tortuosity(np.array([part.mean(axis=0) for part in parts]), axis))


def _tortuosity(points: Floats, axis: int) -> float:
    advance = points[-1, axis] - points[0, axis]
    return max(1.0, float(_lengths(points).sum() / advance)) if advance > 0 else 1.0


def _lengths(points: Floats) -> Floats:
    return np.linalg.norm(np.diff(points, axis=0), axis=1)


def _resampled(points: Floats, step: float) -> Floats:
    along = np.r_[0, np.cumsum(_lengths(points))]
    even = np.linspace(0, along[-1], math.ceil(along[-1] / step) + 1)
    return np.column_stack([np.interp(even, along, coordinate) for coordinate in points.T])


def _pulled_taut(grid: Grid, route: Indices, axis: int) -> Floats:
    """Corners in voxels: as few as can see one another, then more, each moved to shorten the string."""
    points = grid.points(route).astype(float)
    corners = points[_in_sight(points, grid.phases, grid.shape)]
    while True:
        _tighten(corners, axis, STEPS[(STEPS * ~grid.spanned == 0).all(axis=1)], grid.phases, grid.shape, grid.spacing)
        if not (long := np.flatnonzero(_lengths(corners) > _SHORTEST_SPAN)).size:
            return corners
        corners = np.insert(corners, long + 1, (corners[long] + corners[long + 1]) / 2, axis=0)


def _centred(grid: Grid, distances: Distances, line: Floats) -> Floats:
    """`line` with each point moved sideways, away from the walls."""
    points, along = line.copy(), np.arange(len(line))
    behind, ahead = (line[np.clip(along + shift, 0, along[-1])] for shift in (-_SMOOTHING, _SMOOTHING))
    across = np.linalg.svd((ahead - behind)[:, None])[2][:, 1:]
    circle = np.stack([np.cos(_SIDEWAYS), np.sin(_SIDEWAYS)], axis=1) @ across
    moves = circle / np.linalg.norm(circle / grid.spacing, axis=2, keepdims=True) * grid.spanned
    moves = np.concatenate([moves, 2 * moves, 3 * moves], axis=1)  # One voxel's rise can hide in the rounding.
    # Only a steep rise counts, or points would drift along a fracture to wherever it is widest.
    least_rise = 0.3 * np.linalg.norm(moves, axis=2)
    while True:
        trials = points[:, None] + moves
        gains = _clearance(grid, distances, trials) - _clearance(grid, distances, points)[:, None] - least_rise
        if not (moved := gains.max(axis=1) > 1e-3 * grid.finest).any():
            return points
        points[moved] = trials[along, gains.argmax(axis=1)][moved]


def _clearance(grid: Grid, distances: Distances, points: Floats) -> Distances:
    slots = grid.slots(grid.nearest(points / grid.spacing))
    return distances[slots] * (slots >= 0)


@compiled
def _clear(points: Floats, start: int, end: int, phases: Phases, shape: Indices) -> bool:
    """Whether the line between two of the points stays in the voids."""
    count = 1
    for a in range(3):
        count = max(count, int(2 * abs(points[end, a] - points[start, a])) + 1)
    for k in range(count + 1):
        i = 0
        for a in (2, 1, 0):
            along = int(points[start, a] + (points[end, a] - points[start, a]) * k / count + 0.5)
            i = i * shape[a] + min(max(along, 0), shape[a] - 1)
        if phases[i] != VOID:
            return False
    return True


@compiled
def _in_sight(points: Floats, phases: Phases, shape: Indices) -> list[int]:
    corners = [0]
    while corners[-1] < len(points) - 1:
        ahead = min(corners[-1] + _FARTHEST_PULL, len(points) - 1)
        while ahead > corners[-1] + 1 and not _clear(points, corners[-1], ahead, phases, shape):
            ahead -= 1
        corners.append(ahead)
    return corners


@compiled
def _tighten(corners: Floats, axis: int, steps: Indices, phases: Phases, shape: Indices, spacing: Floats) -> None:
    """Moves one corner at a time, by ever smaller steps. The two ends keep their place along `axis`."""
    last = len(corners) - 1
    for size in (4.0, 2.0, 1.0, 0.5, 0.25):
        for _ in range(20):
            for n in range(last + 1):
                before, after = max(n - 1, 0), min(n + 1, last)
                for k in range(len(steps)):
                    if steps[k, axis] and (n == 0 or n == last):
                        continue
                    gain = _span(corners, before, n, spacing) + _span(corners, n, after, spacing)
                    for a in range(3):
                        corners[n, a] += size * steps[k, a]
                    gain -= _span(corners, before, n, spacing) + _span(corners, n, after, spacing)
                    shorter = gain > 1e-4 * spacing[axis]
                    if not (
                        shorter
                        and _clear(corners, n, before, phases, shape)
                        and _clear(corners, n, after, phases, shape)
                    ):
                        for a in range(3):
                            corners[n, a] -= size * steps[k, a]


@compiled
def _span(points: Floats, start: int, end: int, spacing: Floats) -> float:
    squared = 0.0
    for a in range(3):
        squared += ((points[end, a] - points[start, a]) * spacing[a]) ** 2
    return math.sqrt(squared)
