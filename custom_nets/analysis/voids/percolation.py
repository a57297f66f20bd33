"""Whether voids cross the sample along each axis, and how easily."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets.analysis.voids.grid import Distances, Grid, Indices
from custom_nets.analysis.voids.routes import tortuosities
from custom_nets.analysis.voids.search import Search
from custom_nets.conventions import OUTSIDE, VOID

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


def find_ends(grid: Grid, labels: NDArray[Any], axis: int, sample_profile: Indices) -> Ends:
    """An end is the surface, in the outer quarter of the sample, that faces within 45° of the axis.

    That is a box's face, a plug's end even if it is cut askew, and a quarter of a plug's round side.
    """
    first, last = np.flatnonzero(sample_profile)[[0, -1]] + 1
    quarter = (last - first) // 4 + 1
    near, far = _facing(grid, axis, first, quarter, -1), _facing(grid, axis, last - quarter + 1, quarter, 1)
    both = np.intersect1d(labels[near], labels[far])
    return Ends(axis, both.astype(np.int64) - 1, near[np.isin(labels[near], both)], far[np.isin(labels[far], both)])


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
        points = points[grid.at(grid.phases, points + aslant) == OUTSIDE]
    return points @ grid.strides


def find_passages(grid: Grid, distances: Distances | None, ends: list[Ends], connectivity: int) -> dict[int, Passage]:
    """For each axis that voids cross. There are no `distances` where there is no rock."""
    crossed = [both for both in ends if len(both.voids)]
    if distances is None or not crossed:
        return {both.axis: Passage(1.0, 1.0, None) for both in crossed}
    search, passages = Search(grid, distances, connectivity), {}
    for both in crossed:
        route = search.straightest_route(both.axis, both.inlets, both.outlets)
        throat = search.widest_ball(both.inlets, both.outlets)
        passages[both.axis] = Passage(*tortuosities(grid, distances, route, both.axis), throat)
    return passages
