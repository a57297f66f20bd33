"""Everything that is measured in a core's mask."""

from __future__ import annotations

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets.analysis.voids.grid import Distances, Floats, Grid, Indices
from custom_nets.analysis.voids.percolation import Passage, find_ends, find_passages
from custom_nets.analysis.voids.sheets import Probes, probe_sheets
from custom_nets.analysis.voids.table import FRACTURE, Axes, Voids, describe_voids
from custom_nets.analysis.voids.tallies import tally
from custom_nets.analysis.voids.thickness import local_radii, tally_radii, wall_distances
from custom_nets.conventions import DEFAULT_CONNECTIVITY, OUTSIDE, ROCK, VOID
from custom_nets.void_sizes import label_voids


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
        void_profiles, sample_profiles: for each axis, the voxels in each slice across it.
        thickness, aperture: by void volume, and by fracture area.
        percolating_voxels: by axis, those of the voids that cross the sample. An axis one voxel long is left out.
        passages: for the axes that are crossed.
        kinds: each voxel's index in `KINDS` plus one, or 0 off the voids.
    """

    spacing_mm: tuple[float, ...] | None
    connectivity: int
    voids: Voids
    void_profiles: list[Indices]
    sample_profiles: list[Indices]
    thickness: Distribution
    aperture: Distribution
    percolating_voxels: dict[int, int]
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
    phases: NDArray[Any], spacing_mm: Sequence[float] | None = None, connectivity: int = DEFAULT_CONNECTIVITY
) -> Structure:
    """Measures a volume (x, y, z) of `ROCK`, `VOID` and `OUTSIDE`. A boolean mask is one.

    >>> structure = measure_structure(mask, spacing_mm=(0.05, 0.05, 0.1))
    >>> structure.voids.diameter, structure.passages[2].tortuosity
    """
    grid = Grid.around(phases.astype(np.uint8, copy=False), spacing_mm or (1, 1, 1))
    with ThreadPoolExecutor(1) as beside:
        walled = (grid.phases == ROCK).any() and (grid.phases == VOID).any()
        finding_distances = beside.submit(lambda: wall_distances(grid) if walled else None)
        void_profiles, sample_profiles = (
            profiles(grid.inner(m)) for m in (grid.phases == VOID, grid.phases != OUTSIDE)
        )
        labels, count = label_voids(grid.volume(grid.phases == VOID).T, connectivity)
        labels = labels.ravel().astype(np.uint32, copy=False)
        spanned = np.flatnonzero([np.count_nonzero(profile) > 1 for profile in sample_profiles]).tolist()
        ends = [find_ends(grid, labels, axis, sample_profiles[axis]) for axis in spanned]
        tallies = tally(grid, labels, count, connectivity)

        distances = finding_distances.result()
        finding_passages = beside.submit(find_passages, grid, distances, ends, connectivity)
        axes = Axes.of(grid, tallies)
        thickness, void_thickness, probes = _widths(grid, labels, distances, tallies.voxels, axes)
        voids = describe_voids(grid, tallies, axes, void_thickness, probes, spacing_mm is not None)
        kinds = grid.inner(np.r_[0, voids.kind + 1].astype(np.uint8)[labels])
        passages = finding_passages.result()
    open_sheet = np.isfinite(probes.aperture) & (voids.kind[probes.void] == FRACTURE)
    largest_first = np.argsort(-voids.voxels, kind="stable")
    return Structure(
        tuple(spacing_mm) if spacing_mm else None,
        connectivity,
        Voids(*(getattr(voids, column.name)[largest_first] for column in fields(Voids))),
        void_profiles,
        sample_profiles,
        thickness,
        Distribution(probes.aperture[open_sheet], (probes.voxels / probes.aperture)[open_sheet]),
        {both.axis: int(tallies.voxels[both.voids].sum()) for both in ends},
        passages,
        kinds,
    )


def profiles(mask: NDArray[np.bool_]) -> list[Indices]:
    """For each axis, how many voxels are set in each slice across it."""
    columns, along_z = np.zeros(mask.shape[1::-1], np.uint32), []
    for layer in mask.T:
        columns += layer
        along_z.append(np.count_nonzero(layer))
    return [columns.sum(axis=0, dtype=np.int64), columns.sum(axis=1, dtype=np.int64), np.array(along_z, np.int64)]


def _widths(
    grid: Grid, labels: NDArray[Any], distances: Distances | None, voxels: Indices, axes: Axes
) -> tuple[Distribution, Floats, Probes]:
    """The local thickness, its mean in each void, and probes of the voids that are long beside it."""
    if distances is None:
        nothing = np.zeros(0)
        return Distribution(nothing, nothing), np.full(len(voxels), math.nan), Probes(voxels[:0], nothing, nothing)
    radii = local_radii(grid, distances)
    sums, histogram = np.zeros(len(voxels) + 1), np.zeros(2**16, np.int64)
    tally_radii(grid.phases, labels, radii, sums, histogram)
    means, found = 2 * grid.finest * sums[1:] / voxels, np.flatnonzero(histogram)
    distribution = Distribution(found * np.float64(2 * grid.finest), histogram[found].astype(float))
    return distribution, means, probe_sheets(grid, labels, radii, voxels, axes.long(means))
