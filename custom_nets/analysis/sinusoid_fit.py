"""Proposes sinusoids for a mask's runs, and fits many at once.

A curve is (z, a, b), for the trace ``row = z + a · cos θ + b · sin θ``.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from custom_nets.analysis.trace_runs import Floats, Indices, Runs

_SECTORS = 16
_LOOK_AHEAD = np.radians([25, 50, 90])
_PAIR_ANGLES = np.radians([12, 120])
_NEIGHBOURS = 4
_PARTNERS = 3  # With fewer, the best fit of a rough trace is found or not as the sectors happen to fall.
_GROWTH = np.radians([15, 40, 75, 180, 180])  # How far beyond its pair each round of a fit looks.
_BATCH_POINTS = 2**17
_ROUGHNESS = 0.08  # How far a real trace strays from its sinusoid, as a share of the amplitude.
_ROUGH_AMPLITUDE = 150  # Rows; a taller trace strays no further.
_RAGGED = 0.1  # The edges of a wide trace are ragged, so its turns count for less, by this share a pixel.
_SLOPE_TOLERANCE = math.radians(25)


@dataclass(frozen=True)
class Match:
    """How curves lie on the runs. Each array is (..., columns).

    Attributes:
        rows: the curve's.
        run: the nearest.
        tolerance: the distance in rows at which a run has no weight left.
        weight: from 1, for a run that is centred on the curve and follows it, to 0.
        turn: the sine of the angle between the curve and the run's chain; NaN if that has no direction.
        touches: whether the curve passes through the run, or near it.
    """

    rows: Floats
    run: Indices
    tolerance: Floats
    weight: Floats
    turn: Floats
    touches: NDArray[np.bool_]


@cache
def basis(columns: int) -> Floats:
    """(3, columns): 1, cos θ and sin θ at the columns' middles."""
    angles = _angles(columns)
    return np.stack([np.ones(columns), np.cos(angles), np.sin(angles)])


def match(runs: Runs, curves: Floats) -> Match:
    """Lays `curves` (..., 3) on the runs."""
    columns = runs.shape[1]
    waves = basis(columns)
    rows = curves @ waves
    slope = (curves[..., 2:] * waves[1] - curves[..., 1:2] * waves[2]) * (2 * math.pi / columns)
    stretch = np.sqrt(1 + slope * slope)
    run = runs.nearest(rows)
    height, miss, own_slope = runs.height[run], np.abs(runs.centre[run] - rows), runs.slope[run]
    miss[(runs.column[run] != np.arange(columns)) | (height == runs.shape[0])] = np.inf
    amplitude = np.minimum(np.hypot(curves[..., 1:2], curves[..., 2:]), _ROUGH_AMPLITUDE)
    tolerance = 2 + 1.5 * stretch + _ROUGHNESS * amplitude + 0.3 * height
    turn = np.abs(own_slope - slope) / (stretch * np.sqrt(1 + own_slope**2) * (1 + _RAGGED * height / stretch))
    along = np.nan_to_num(1 - np.square(turn / math.sin(_SLOPE_TOLERANCE)).clip(max=1), nan=0.5)
    weight = np.square(1 - np.square(miss / tolerance).clip(max=1)) * along
    return Match(rows, run, tolerance, weight, turn, (weight > 0.1) | (miss < height / 2 + stretch))


def refit(runs: Runs, curves: Floats, found: Match, weight: Floats) -> Floats:
    """One round of weighted least squares. Where the runs leave a curve undecided, it stays as it was."""
    waves = basis(runs.shape[1])
    normal = (weight @ (waves[:, None] * waves).reshape(9, -1).T).reshape(*curves.shape, 3) + 1e-4 * np.eye(3)
    pull = (weight * (runs.centre[found.run] - found.rows)) @ waves.T
    return curves + np.linalg.solve(normal, pull[..., None])[..., 0]


def candidates(runs: Runs, free: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """Distinct curves (n, 3) that grow from pairs of pieces of the `free` runs, and each one's weight on those."""
    curves, middles, halves = _pairs(runs, free)
    angles = _angles(runs.shape[1])
    for beyond in _GROWTH:
        scores = np.zeros(len(curves))
        for start in range(0, len(curves), size := 1 + _BATCH_POINTS // runs.shape[1]):
            batch = slice(start, start + size)
            found = match(runs, curves[batch])
            weight = found.weight * free[found.run]
            if beyond < math.pi:
                weight *= np.abs(_wrapped(angles - middles[batch, None])) < halves[batch, None] + beyond
            curves[batch], scores[batch] = refit(runs, curves[batch], found, weight), weight.sum(axis=1)
        order = np.argsort(-scores, kind="stable")
        distinct = order[np.unique(np.rint(curves[order] / 2), axis=0, return_index=True)[1]]
        curves, middles, halves, scores = (values[distinct] for values in (curves, middles, halves, scores))
    return curves, scores


def _pairs(runs: Runs, free: NDArray[np.bool_]) -> tuple[Floats, Floats, Floats]:
    """For each piece, the curves through it and its likeliest successors, with their middle angle and half distance.

    Two points of a sinusoid obey z₂ − z₁ = (z₁′ + z₂′) · tan(Δθ / 2), whatever lies between them.
    """
    angle, row, slope = _pieces(runs, free)
    if len(angle) < 2:
        return np.zeros((0, 3)), np.zeros(0), np.zeros(0)
    radius = runs.shape[1] / (2 * math.pi)

    def place(angles: Floats, rows: Floats) -> Floats:
        return np.stack([radius * np.cos(angles), radius * np.sin(angles), rows], axis=-1)

    ahead = place(angle[:, None] + _LOOK_AHEAD, row[:, None] + slope[:, None] * np.sin(_LOOK_AHEAD))
    others = KDTree(place(angle, row)).query(ahead, min(_NEIGHBOURS, len(angle)))[1].reshape(len(angle), -1)
    apart = (angle[others] - angle[:, None]) % (2 * math.pi)
    slopes = slope[others] + slope[:, None]
    miss = np.abs(row[others] - row[:, None] - slopes * np.tan(apart / 2)) / np.hypot(1, slopes / (2 * radius))
    # Of two that fit, the one that bends less is the likelier.
    miss += np.abs(np.arctan(slope[others] / radius) - np.arctan(slope[:, None] / radius))
    miss[(apart < _PAIR_ANGLES[0]) | (apart > _PAIR_ANGLES[1])] = np.inf
    likeliest = np.argsort(miss, axis=1, kind="stable")[:, :_PARTNERS]
    first, rank = np.nonzero(np.isfinite(np.take_along_axis(miss, likeliest, axis=1)))
    best = likeliest[first, rank]
    second, half = others[first, best], apart[first, best] / 2
    middle = angle[first] + half
    even, odd = (slope[first] - slope[second]) / (2 * np.sin(half)), (row[second] - row[first]) / (2 * np.sin(half))
    turned = (even + 1j * odd) * np.exp(1j * middle)
    return (
        np.column_stack([(row[first] + row[second]) / 2 - even * np.cos(half), turned.real, turned.imag]),
        middle,
        half,
    )


def _pieces(runs: Runs, free: NDArray[np.bool_]) -> tuple[Floats, Floats, Floats]:
    """Chains cut at the sectors' edges, as straight lines: their angle, row, and slope in rows a radian."""
    width = max(3, runs.shape[1] / _SECTORS)
    column, centre = runs.column[free], runs.centre[free]
    piece = np.unique(runs.chain[free] * _SECTORS + (column / width).astype(int), return_inverse=True)[1]
    count = np.bincount(piece)
    x, z = (np.bincount(piece, values) / count for values in (column, centre))
    spread, rise = (np.bincount(piece, (column - x[piece]) * v) for v in (column - x[piece], centre - z[piece]))
    long = (count >= max(2, width / 4)) & (spread > 0)
    step = 2 * math.pi / runs.shape[1]
    return (x[long] + 0.5) * step, z[long], rise[long] / spread[long] / step


def _angles(columns: int) -> Floats:
    return (np.arange(columns) + 0.5) * (2 * math.pi / columns)


def _wrapped(angle: Floats) -> Floats:
    return angle - np.rint(angle / (2 * math.pi)) * (2 * math.pi)
