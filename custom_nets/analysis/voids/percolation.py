"""Whether voids cross the sample along each axis, and how easily."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

import numpy as np

from custom_nets.analysis.voids.grid import Distances, Grid, Indices, Labels
from custom_nets.analysis.voids.routes import tortuosities
from custom_nets.analysis.voids.search import widest_ball
from custom_nets.utils.conventions import OUTSIDE, VOID

_CONE_VOXELS = 6


@dataclass(frozen=True)
class Ends:
    """The voxels, at either end of `axis`, of the `voids` (by index) that have some at both."""

    axis: int
    voids: Indices
    inlets: Indices
    outlets: Indices


@dataclass(frozen=True)
class Passage:
    """The way across the sample. `throat` is the diameter of the largest ball that can pass, if any rock bounds it."""

    tortuosity: float
    centre_line_tortuosity: float
    throat: float | None


def find_ends(grid: Grid, labels: Labels, axis: int, sample_profile: Indices) -> Ends:
    """An end is the surface, in the outer quarter of the sample, that faces within 45° of the axis.

    That is a box's face, a plug's end even if it is cut askew, and a quarter of a plug's round side.
    """
    first, last = np.flatnonzero(sample_profile)[[0, -1]] + 1
    quarter = (last - first) // 4 + 1
    near, far = _facing(grid, axis, first, quarter, -1), _facing(grid, axis, last - quarter + 1, quarter, 1)
    entering, leaving = labels[grid.slots(near)], labels[grid.slots(far)]
    both = np.intersect1d(entering, leaving)
    return Ends(axis, both.astype(np.int64), near[np.isin(entering, both)], far[np.isin(leaving, both)])


def _facing(grid: Grid, axis: int, start: int, layers: int, sign: int) -> Indices:
    """The void voxels in `layers` from `start` that look out of the sample along `sign`."""
    phases = grid.volume(grid.phases)
    here, beyond = (phases[(slice(None),) * axis + (slice(at, at + layers),)].T for at in (start, start + sign))
    unit = np.eye(3, dtype=np.int64)[axis]
    exposed = np.flatnonzero((here == VOID) & (beyond == OUTSIDE))
    points = np.stack(np.unravel_index(exposed, here.shape)[::-1], axis=1) + start * unit
    reach = _CONE_VOXELS * grid.spacing[grid.spanned].max() / grid.spacing
    for other, side in product(np.flatnonzero(grid.spanned & (unit == 0)), (-1, 1)):
        aslant = (sign * unit + side * np.eye(3)[other]) * reach
        points = points[grid.phases[grid.nearest(points + aslant)] == OUTSIDE]
    return points @ grid.strides


def measure_passage(grid: Grid, distances: Distances | None, ends: Ends, route: Indices, connectivity: int) -> Passage:
    """`route` is the straightest between the `ends`. There are no `distances` where there is no rock."""
    if distances is None:
        return Passage(1.0, 1.0, None)
    throat = widest_ball(grid, distances, ends.inlets, ends.outlets, connectivity)
    return Passage(*tortuosities(grid, distances, route, ends.axis), throat)
