"""A log's mask as upright runs of pixels. A plane crosses each column once, so a run is one point of a trace."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Indices = NDArray[np.intp]
Floats = NDArray[np.float64]

_SLOPE_DEGREES = 5
_BAND_ROWS = 16


@dataclass(frozen=True)
class Runs:
    """The runs, by column and then by depth.

    Attributes:
        centre, height: in rows.
        slope: of the centres along the chain, in rows a column; NaN for a chain of one run.
        chain: shared by runs that follow one another around the hole without a fork.
        reach: the row below which the column's next run is the nearer; infinite for its last.
        directory: (bands of rows, columns), the run that is nearest to the top of the band.
        blank: for each column, whether it has no run, or one from top to bottom.
    """

    shape: tuple[int, ...]
    column: Indices
    centre: Floats
    height: Floats
    slope: Floats
    chain: Indices
    reach: Floats
    directory: NDArray[np.int32]
    blank: NDArray[np.bool_]

    def nearest(self, rows: Floats, columns: Indices) -> Indices:
        """For `rows` (curves, columns), the nearest run in each of `columns`, or any run where that is blank."""
        bands = np.clip(rows * (1 / _BAND_ROWS), 0, len(self.directory) - 1).astype(np.intp)
        run = self.directory.take(bands * self.shape[1] + columns).astype(np.intp)
        flat_run, flat_rows = run.ravel(), rows.ravel()
        behind = np.flatnonzero(rows > self.reach.take(run))
        while len(behind):
            flat_run[behind] += 1
            behind = behind[flat_rows[behind] > self.reach[flat_run[behind]]]
        return run


def find_runs(mask: NDArray[np.bool_]) -> Runs:
    """The runs of a (rows, columns) mask that closes around the hole."""
    rows, column = np.divmod(np.flatnonzero(np.diff(mask, axis=0, prepend=False, append=False)), mask.shape[1])
    order = np.argsort(column, kind="stable")
    start, stop, column = rows[order][::2], rows[order][1::2], column[order][::2]
    centre, own = (start + stop - 1) / 2, np.arange(len(column))

    def only_neighbour(side: int) -> Indices:
        beside = (column + side) % mask.shape[1]
        first = np.searchsorted(_keys(mask.shape, column, stop), _keys(mask.shape, beside, start))
        last = np.searchsorted(_keys(mask.shape, column, start), _keys(mask.shape, beside, stop), "right")
        return np.where(last - first == 1, first, own)

    right, left = only_neighbour(1), only_neighbour(-1)
    right, left = np.where(left[right] == own, right, own), np.where(right[left] == own, left, own)
    links = sparse.csr_array((np.ones(len(own), bool), (own, right)), shape=(len(own), len(own)))
    ahead, behind = own, own
    for _ in range(max(1, round(mask.shape[1] * _SLOPE_DEGREES / 360))):
        ahead, behind = right[ahead], left[behind]
    with np.errstate(invalid="ignore"):
        slope = (centre[ahead] - centre[behind]) / ((column[ahead] - column[behind]) % mask.shape[1])
    chain = sparse.csgraph.connected_components(links, directed=False)[1].astype(np.intp)
    height, reach = (stop - start).astype(float), np.full(len(own), np.inf)
    followed = np.flatnonzero(column[1:] == column[:-1])
    reach[followed] = (stop[followed] + start[followed + 1] - 1) / 2
    blank = np.bincount(column[height < mask.shape[0]], minlength=mask.shape[1]) == 0
    return Runs(mask.shape, column, centre, height, slope, chain, reach, _directory(mask.shape, column, reach), blank)


def _directory(shape: tuple[int, ...], column: Indices, reach: Floats) -> NDArray[np.int32]:
    directory = np.zeros((shape[0] // _BAND_ROWS + 2, shape[1]), np.int32)
    directory[0] = np.searchsorted(column, np.arange(shape[1])).clip(max=len(column) - 1)
    ending = np.isfinite(reach)
    np.add.at(directory, (reach[ending].astype(np.intp) // _BAND_ROWS + 1, column[ending]), np.int32(1))
    return np.cumsum(directory, axis=0, out=directory)


def _keys(shape: tuple[int, ...], column: Indices, row: Indices) -> Floats:
    return column * (4.0 * shape[0]) + row
