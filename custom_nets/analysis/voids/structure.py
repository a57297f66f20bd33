"""Everything that is measured in a core's mask."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets.analysis.voids.budget import is_tight
from custom_nets.analysis.voids.grid import FILL_BLOCK, Distances, Floats, Grid, Indices, Labels
from custom_nets.analysis.voids.percolation import Passage, find_ends, measure_passage
from custom_nets.analysis.voids.search import straightest_route
from custom_nets.analysis.voids.sheets import probe_sheets
from custom_nets.analysis.voids.table import FRACTURE, Axes, Voids, describe_voids
from custom_nets.analysis.voids.tallies import tally
from custom_nets.analysis.voids.thickness import Radii, local_radii, tally_radii, wall_distances
from custom_nets.memory import release_freed_memory
from custom_nets.utils.conventions import DEFAULT_CONNECTIVITY, OUTSIDE, ROCK, VOID, LithosegError
from custom_nets.utils.void_sizes import label_voids

MAX_VOIDS = 5_000_000


@dataclass(frozen=True)
class Distribution:
    """Lengths, and the weight of each."""

    values: Floats
    weights: Floats

    def statistics(self) -> dict[str, float | None]:
        if not len(self.values):
            return dict.fromkeys(("mean", "p10", "median", "p90", "max"))
        low, median, high = np.quantile(self.values, (0.1, 0.5, 0.9), weights=self.weights, method="inverted_cdf")
        mean = np.average(self.values, weights=self.weights)
        found = {"mean": mean, "p10": low, "median": median, "p90": high, "max": self.values.max()}
        return {name: float(value) for name, value in found.items()}


@dataclass(frozen=True)
class Structure:
    """Lengths are in mm, or in voxels if `spacing_mm` is None.

    Attributes:
        voids: largest first.
        void_profiles, sample_profiles: for each axis, the open and all voxels in each slice across it.
        thickness, aperture: by void volume, and by fracture area.
        percolating_voxels: by axis, the open ones in voids that cross the sample. An axis of one voxel is left out.
        passages: for the axes that are crossed.
        kinds: each voxel's index in `KINDS` plus one, or 0 off the voids.
    """

    spacing_mm: tuple[float, ...] | None
    connectivity: int
    voids: Voids
    void_profiles: list[Floats]
    sample_profiles: list[Indices]
    thickness: Distribution
    aperture: Distribution
    percolating_voxels: dict[int, float]
    passages: dict[int, Passage]
    kinds: NDArray[np.uint8]

    @property
    def spacing(self) -> tuple[float, ...]:
        return self.spacing_mm or (1.0, 1.0, 1.0)

    @property
    def unit(self) -> str:
        return "mm" if self.spacing_mm else "voxels"

    @property
    def sample_voxels(self) -> int:
        return int(self.sample_profiles[2].sum())

    def share(self, voxels: Any) -> float:
        """Of the sample."""
        return float(np.sum(voxels)) / max(1, self.sample_voxels)


def measure_structure(
    phases: NDArray[Any],
    spacing_mm: Sequence[float] | None = None,
    connectivity: int = DEFAULT_CONNECTIVITY,
    fill: Distances | None = None,
) -> Structure:
    """Measures a volume (x, y, z) of `ROCK`, `VOID` and `OUTSIDE`. A boolean mask is one.

    `fill` is the open share of the void voxels in each block (z, y, x) of `FILL_BLOCK`³. Without it, all are open.

    >>> structure = measure_structure(mask, spacing_mm=(0.05, 0.05, 0.1))
    >>> structure.voids.diameter, structure.passages[2].tortuosity
    """
    grid = Grid.around(phases.astype(np.uint8, copy=False), spacing_mm or (1, 1, 1))
    fill = np.ones([-(-n // FILL_BLOCK) for n in phases.shape[::-1]], np.float32) if fill is None else fill
    sample_profiles = profiles(grid.inner(grid.phases), lambda layer: layer != OUTSIDE)
    tight = is_tight(phases.size, grid.void_voxels)
    tidy = release_freed_memory if tight else lambda: None
    tidy()
    labels, count = _labels(grid, connectivity)
    with ThreadPoolExecutor(4) as pool:
        each: Any = map if tight else pool.map  # Python's own is lazy, so those searches come last, one at a time.
        spanned = np.flatnonzero([np.count_nonzero(profile) > 1 for profile in sample_profiles]).tolist()
        ends = [find_ends(grid, labels, axis, sample_profiles[axis]) for axis in spanned]
        crossed = [both for both in ends if len(both.voids)]
        routes = each(lambda to: straightest_route(grid, to.axis, to.inlets, to.outlets, connectivity), crossed)
        tallying = pool.submit(tally, grid, labels, count, connectivity, fill)
        distances, radii, sums, thickness = _widths(grid, labels, count, tidy)
        tallies = tallying.result()
        passages = each(lambda to, by: measure_passage(grid, distances, to, by, connectivity), crossed, routes)
        axes, void_thickness = Axes.of(grid, tallies), sums / tallies.voxels
        probes = probe_sheets(grid, labels, radii, tallies.voxels, axes.long(void_thickness), fill)
        voids = describe_voids(grid, tallies, axes, void_thickness, probes, spacing_mm is not None)
        kinds = grid.scatter((voids.kind + 1).astype(np.uint8)[labels])
    del labels, radii
    tidy()
    open_sheet = np.isfinite(probes.aperture) & (voids.kind[probes.void] == FRACTURE)
    largest_first = np.argsort(-voids.open_voxels, kind="stable")
    return Structure(
        tuple(spacing_mm) if spacing_mm else None,
        connectivity,
        Voids(*(getattr(voids, column.name)[largest_first] for column in fields(Voids))),
        tallies.open_profiles,
        sample_profiles,
        thickness,
        Distribution(probes.aperture[open_sheet], (probes.voxels / probes.aperture)[open_sheet]),
        {both.axis: float(tallies.open_voxels[both.voids].sum()) for both in ends},
        {both.axis: passage for both, passage in zip(crossed, passages, strict=True)},
        kinds,
    )


def profiles(volume: NDArray[Any], counts: Callable[[NDArray[Any]], NDArray[np.bool_]] = np.asarray) -> list[Indices]:
    """For each axis, how many voxels of each slice across it are set, or are picked by `counts`."""
    columns, along_z = np.zeros(volume.shape[1::-1], np.uint32), []
    for layer in map(counts, volume.T):
        columns += layer
        along_z.append(np.count_nonzero(layer))
    return [columns.sum(axis=0, dtype=np.int64), columns.sum(axis=1, dtype=np.int64), np.array(along_z, np.int64)]


def _labels(grid: Grid, connectivity: int) -> tuple[Labels, int]:
    volume, count = label_voids(grid.volume(grid.phases == VOID).T, connectivity)
    if count > MAX_VOIDS:
        raise LithosegError(
            f"its mask has {count:,} voids, past the limit of {MAX_VOIDS:,}; remove the specks, or crop it."
        )
    labels = grid.gather(volume, np.uint32)
    return np.subtract(labels, 1, out=labels), count


def _widths(
    grid: Grid, labels: Labels, count: int, tidy: Callable[[], None]
) -> tuple[Distances | None, Radii, Floats, Distribution]:
    """The distances to the walls, if there are any, the local radii, each void's sum of thickness, and its spread."""
    sums, histogram = np.zeros(count), np.zeros(2**16, np.int64)
    if not count or all(ROCK not in layer for layer in grid.volume(grid.phases).T):
        return None, np.zeros(len(labels), np.uint16), sums * np.nan, Distribution(sums[:0], sums[:0])
    tidy()
    distances = wall_distances(grid)
    tidy()
    radii = local_radii(grid, distances)
    tally_radii(labels, radii, sums, histogram)
    found, step = np.flatnonzero(histogram), np.float64(2 * grid.finest)
    return distances, radii, step * sums, Distribution(step * found, histogram[found].astype(float))
