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

from custom_nets.analysis.sinusoids.trace_runs import Floats, Indices, Runs
from custom_nets.utils.angles import column_angles, wrapped

_SECTORS = 16
_LOOK_AHEAD = np.radians([25, 50, 90])
_PAIR_ANGLES = np.radians([12, 120])
_NEIGHBOURS = 4
_PARTNERS = 3  # With fewer, the best fit of a rough trace is found or not as the sectors happen to fall.
_GROWTH = np.radians([15, 40, 75, 180, 180])  # How far beyond its pair each round of a fit looks.
_BATCH_POINTS = 2**14  # The arrays of a batch stay within the cache.
_ROUGHNESS = 0.08  # How far a real trace strays from its sinusoid, as a share of the amplitude.
_ROUGH_AMPLITUDE = 150  # Rows; a taller trace strays no further.
_RAGGED = 0.1  # The edges of a wide trace are ragged, so its turns count for less, by this share a pixel.
_SLOPE_TOLERANCE = math.radians(25)


@dataclass(frozen=True)
class Match:
    """How curves lie on the runs. Each array is (curves, columns).

    Attributes:
        rows: the curve's.
        run: the nearest.
        below: how far its centre lies below the curve.
        tolerance: the distance in rows at which a run has no weight left.
        weight: from 1, for a run that is centred on the curve and follows it, to 0.
        turn: the sine of the angle between the curve and the run's chain; NaN if that has no direction.
        touches: whether the curve passes through the run, or near it.
    """

    rows: Floats
    run: Indices
    below: Floats
    tolerance: Floats
    weight: Floats
    turn: Floats
    touches: NDArray[np.bool_]

    def __getitem__(self, curves: int | Indices) -> Match:
        return Match(*(values[curves] for values in vars(self).values()))

    def __setitem__(self, curves: Indices, other: Match) -> None:
        for name, values in vars(self).items():
            values[curves] = getattr(other, name)


@cache
def basis(columns: int) -> Floats:
    """(3, columns): 1, cos θ and sin θ at the columns' middles."""
    angles = column_angles(columns)
    return np.stack([np.ones(columns), np.cos(angles), np.sin(angles)])


def batch_size(columns: int) -> int:
    """How many curves to match at once."""
    return 1 + _BATCH_POINTS // columns


def match(runs: Runs, curves: Floats, columns: Indices | None = None) -> Match:
    """Lays `curves` (n, 3) on the runs, in all columns or the given ones."""
    columns = np.arange(runs.shape[1]) if columns is None else columns
    waves = basis(runs.shape[1]).take(columns, axis=1)
    rows = curves @ waves
    slope = (curves[:, :0:-1] * (2 * math.pi / runs.shape[1]) * (1, -1)) @ waves[1:]
    stretch = np.sqrt(1 + slope * slope)
    run = runs.nearest(rows, columns)
    height, below, own_slope = runs.height.take(run), runs.centre.take(run) - rows, runs.slope.take(run)
    miss = np.abs(below)
    miss[:, runs.blank[columns]] = np.inf
    amplitude = np.minimum(np.hypot(curves[:, 1:2], curves[:, 2:]), _ROUGH_AMPLITUDE)
    tolerance = 1.5 * stretch + 0.3 * height + (2 + _ROUGHNESS * amplitude)
    turn = np.abs(own_slope - slope) / (np.sqrt(1 + own_slope * own_slope) * (stretch + _RAGGED * height))
    along = _falling(turn * (1 / math.sin(_SLOPE_TOLERANCE)))
    along[np.isnan(along)] = 0.5
    weight = np.square(_falling(miss / tolerance)) * along
    return Match(rows, run, below, tolerance, weight, turn, (weight > 0.1) | (miss < 0.5 * height + stretch))


def refit(curves: Floats, waves: Floats, found: Match, weight: Floats) -> Floats:
    """One round of weighted least squares. Where the runs leave a curve undecided, it stays as it was.

    `waves` is the `basis` in the columns of `found`.
    """
    normal = (weight @ (waves[:, None] * waves).reshape(9, -1).T).reshape(-1, 3, 3) + 1e-4 * np.eye(3)
    pull = (weight * found.below) @ waves.T
    return curves + np.linalg.solve(normal, pull[..., None])[..., 0]


def candidates(runs: Runs, free: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """Distinct curves (n, 3) that grow from pairs of pieces of the `free` runs, and each one's weight on those."""
    curves, middles, halves = _pairs(runs, free)
    angles, waves = column_angles(runs.shape[1]), basis(runs.shape[1])
    for beyond in _GROWTH:
        scores, arcs = np.zeros(len(curves)), halves + beyond
        # Curves that look at the same arc share a batch, which leaves out the other columns.
        alike = np.lexsort(np.rint(np.stack([middles % (2 * math.pi), halves]) * (_SECTORS / math.pi)))
        size = batch_size(math.ceil(len(angles) * min(1, (beyond + _PAIR_ANGLES[1] / 4) / math.pi)))
        for start in range(0, len(curves), size):
            if beyond < math.pi:
                batch = alike[start : start + size]
                within = np.abs(wrapped(angles - middles[batch, None])) < arcs[batch, None]
            else:
                batch, within = np.arange(start, min(start + size, len(curves))), np.ones((1, len(angles)), bool)
            columns = np.flatnonzero(within.any(axis=0))
            found = match(runs, curves[batch], columns)
            weight = found.weight * (free.take(found.run) & within.take(columns, axis=1))
            curves[batch], scores[batch] = refit(curves[batch], waves[:, columns], found, weight), weight.sum(axis=1)
        distinct = _best_of_each(np.rint(curves / 2), scores)
        curves, middles, halves, scores = (values[distinct] for values in (curves, middles, halves, scores))
    return curves, scores


def _best_of_each(cells: Floats, scores: Floats) -> Indices:
    """Of equal rows of `cells`, the one with the highest score, in the order of the cells."""
    order = np.lexsort((-scores, *cells.T[::-1]))
    return order[np.diff(cells[order], axis=0, prepend=np.nan).any(axis=1)]


def _falling(share: Floats) -> Floats:
    """1 − `share`², and 0 beyond 1."""
    return np.maximum(1 - share * share, 0)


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
