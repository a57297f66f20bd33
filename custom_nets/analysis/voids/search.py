"""The straightest and the widest way through the voids, from inlets to outlets that are known to be connected."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from custom_nets.analysis.voids.grid import STEPS, Distances, Grid, Indices, Phases, compiled
from custom_nets.conventions import VOID

Costs = NDArray[np.int32]

_TICKS = 32  # In the finest spacing. Costs are whole numbers, so that a queue can be a ring of buckets.
_UNREACHED = 2**31 - 1


class Search:
    """Searches of one grid, which share their memory."""

    def __init__(self, grid: Grid, distances: Distances, connectivity: int) -> None:
        self.grid, self.distances = grid, distances
        self.ticks = _TICKS / grid.finest
        self.costs: Costs = np.empty(len(distances), np.int32)
        self.offsets = STEPS @ grid.strides
        # Where voids join by faces alone, a diagonal step must pass two more void voxels on its way.
        self.passed = np.cumsum(STEPS * grid.strides, axis=1)[:, :2] * (connectivity == 6)

    def straightest_route(self, axis: int, inlets: Indices, outlets: Indices) -> Indices:
        """The voxels of the chain of neighbours that is least longer than its advance along `axis`."""
        moves = STEPS * self.grid.spacing
        detours = np.rint((np.linalg.norm(moves, axis=1) - moves[:, axis]) * self.ticks).astype(np.int64)
        detours[np.abs(STEPS).sum(axis=1) != STEPS[:, axis]] += 1  # No loop is free, however flat the voxels.
        route = [self._reach(inlets, outlets, detours, 0)]
        while True:
            before = route[-1] - self.offsets
            led_here = (self.costs[before] + detours == self.costs[route[-1]]) & (self.costs[before] >= 0)
            led_here[led_here] = (self.grid.phases[before[led_here, None] + self.passed[led_here]] == VOID).all(axis=1)
            if not led_here.any():
                return np.array(route[::-1])
            route.append(before[led_here.argmax()])

    def widest_ball(self, inlets: Indices, outlets: Indices) -> float:
        """The diameter of the largest ball that can pass."""
        ceiling = int(min(self.distances[ends].max() for ends in (inlets, outlets)) * self.ticks + 0.5)
        end = self._reach(inlets, outlets, np.zeros(len(STEPS), np.int64), ceiling)
        return 2 * (ceiling - int(self.costs[end])) / self.ticks

    def _reach(self, inlets: Indices, outlets: Indices, detours: Indices, ceiling: int) -> int:
        goals = np.zeros(len(self.costs), bool)
        goals[outlets] = True
        widths = (self.distances, self.ticks, ceiling)
        return _dijkstra(self.grid.phases, self.costs, inlets, goals, self.offsets, self.passed, detours, *widths)


@compiled
def _dijkstra(
    phases: Phases,
    costs: Costs,
    inlets: Indices,
    goals: NDArray[np.bool_],
    offsets: Indices,
    passed: Indices,
    detours: Indices,
    distances: Distances,
    ticks: float,
    ceiling: int,
) -> int:
    """The first goal reached. A route costs its detours, or with a `ceiling`, how far below that it narrows."""
    for i in range(len(costs)):
        costs[i] = _UNREACHED if phases[i] == VOID else -1
    ring = max(detours.max(), ceiling) + 1
    buckets = [[np.int64(0) for _ in range(0)] for _ in range(ring)]
    for i in inlets:
        costs[i] = max(0, ceiling - int(distances[i] * ticks + 0.5)) if ceiling else 0
        buckets[costs[i]].append(i)
    cost, waiting = 0, len(inlets)
    while waiting:
        bucket = buckets[cost % ring]
        while len(bucket):
            here = bucket.pop()
            waiting -= 1
            if costs[here] < cost:
                continue
            if goals[here]:
                return int(here)
            for k in range(len(offsets)):
                there, new = here + offsets[k], cost + detours[k]
                if new < costs[there] and phases[here + passed[k, 0]] == phases[here + passed[k, 1]] == VOID:
                    if ceiling:
                        new = max(new, ceiling - int(distances[there] * ticks + 0.5))
                    if new < costs[there]:
                        costs[there] = new
                        buckets[new % ring].append(there)
                        waiting += 1
        cost += 1
    raise ValueError("no outlet is connected to an inlet")
