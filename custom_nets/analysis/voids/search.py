"""The straightest and the widest way through the voids, from inlets to outlets that are known to be connected."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from custom_nets.analysis.voids.grid import STEPS, Directory, Distances, Grid, Indices, slot_of
from custom_nets.utils.compiling import compiled

Costs = NDArray[np.int32]

_TICKS = 32  # In the finest spacing. Costs are whole numbers, so that a queue can be a ring of buckets.
_UNREACHED = 2**31 - 1


def straightest_route(grid: Grid, axis: int, inlets: Indices, outlets: Indices, connectivity: int) -> Indices:
    """The voxels of the chain of neighbours that is least longer than its advance along `axis`."""
    moves = STEPS * grid.spacing
    detours = np.rint((np.linalg.norm(moves, axis=1) - moves[:, axis]) * _TICKS / grid.finest).astype(np.int64)
    detours[np.abs(STEPS).sum(axis=1) != STEPS[:, axis]] += 1  # No loop is free, however flat the voxels.
    steps = _steps(grid, connectivity)
    end, costs = _search(grid, inlets, outlets, steps, detours, np.zeros(0, np.float32), 0)
    route = [end]
    while True:
        before = route[-1] - steps[:, 0]
        slots = grid.slots(np.clip(np.column_stack([before, before[:, None] + steps]), 0, len(grid.phases) - 1))
        led_here = (slots >= 0).all(axis=1) & (costs[slots[:, 0]] + detours == costs[slots[:, 1]])
        if not led_here.any():
            return np.array(route[::-1])
        route.append(before[led_here.argmax()])


def widest_ball(grid: Grid, distances: Distances, inlets: Indices, outlets: Indices, connectivity: int) -> float:
    """The diameter of the largest ball that can pass."""
    ticks = _TICKS / grid.finest
    ceiling = int(min(distances[grid.slots(ends)].max() for ends in (inlets, outlets)) * ticks + 0.5)
    free = np.zeros(len(STEPS), np.int64)
    end, costs = _search(grid, inlets, outlets, _steps(grid, connectivity), free, distances, ceiling)
    return 2 * (ceiling - int(costs[slot_of(grid.directory, end)])) / ticks


def _steps(grid: Grid, connectivity: int) -> Indices:
    """Each step's offset, and those of two voxels on its way. Where voids join by faces alone, these must be void."""
    return np.cumsum(STEPS * grid.strides, axis=1)[:, ::-1] * [1, connectivity == 6, connectivity == 6]


def _search(
    grid: Grid, inlets: Indices, outlets: Indices, steps: Indices, detours: Indices, distances: Distances, ceiling: int
) -> tuple[int, Costs]:
    costs, goals = np.full(grid.void_voxels, _UNREACHED, np.int32), np.zeros(grid.void_voxels, bool)
    goals[grid.slots(outlets)] = True
    widths = distances, _TICKS / grid.finest, ceiling
    return _dijkstra(grid.directory, costs, inlets, goals, outlets.min(), steps, detours, *widths), costs


@compiled
def _dijkstra(
    directory: Directory,
    costs: Costs,
    inlets: Indices,
    goals: NDArray[np.bool_],
    first_goal: int,
    steps: Indices,
    detours: Indices,
    distances: Distances,
    ticks: float,
    ceiling: int,
) -> int:
    """The first goal reached. A route costs its detours, or with a `ceiling`, how far below that it narrows."""
    ring = max(detours.max(), ceiling) + 1
    buckets = [[np.int64(0) for _ in range(0)] for _ in range(ring)]
    for i in inlets:
        slot = slot_of(directory, i)
        costs[slot] = max(0, ceiling - int(distances[slot] * ticks + 0.5)) if ceiling else 0
        buckets[costs[slot]].append(i)
    cost, waiting, by_faces = 0, len(inlets), steps[0, 1] != 0
    while waiting:
        bucket = buckets[cost % ring]
        while len(bucket):
            here = bucket.pop()
            waiting -= 1
            slot = slot_of(directory, here)
            if costs[slot] < cost:
                continue
            if here >= first_goal and goals[slot]:
                return int(here)
            for k in range(26):
                slot, new = slot_of(directory, here + steps[k, 0]), cost + detours[k]
                if slot < 0 or costs[slot] <= new:
                    continue
                if by_faces and min(slot_of(directory, here + steps[k, 1]), slot_of(directory, here + steps[k, 2])) < 0:
                    continue
                if ceiling:
                    new = max(new, ceiling - int(distances[slot] * ticks + 0.5))
                if new < costs[slot]:
                    costs[slot] = new
                    buckets[new % ring].append(here + steps[k, 0])
                    waiting += 1
        cost += 1
    raise ValueError("no outlet is connected to an inlet")
