"""A log's mask as upright runs of pixels. A plane crosses each column once, so a run is one point of a trace."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Indices = NDArray[np.intp]
Floats = NDArray[np.float64]

_SLOPE_DEGREES = 5


@dataclass(frozen=True)
class Runs:
    """The runs, by column and then by depth.

    Attributes:
        centre, height: in rows.
        slope: of the centres along the chain, in rows a column; NaN for a chain of one run.
        chain: shared by runs that follow one another around the hole without a fork.
        keys: rising numbers that combine column and centre, for `nearest`.
    """

    shape: tuple[int, ...]
    column: Indices
    centre: Floats
    height: Floats
    slope: Floats
    chain: Indices
    keys: Floats

    def nearest(self, rows: Floats) -> Indices:
        """For `rows` (..., columns), the nearest run in each column, or a run of another column if it has none."""
        keys = _keys(self.shape, np.arange(self.shape[1]), rows.clip(0, self.shape[0]))
        # Column by column, the search stays within the cache.
        after = np.searchsorted(self.keys, keys.T).T.clip(max=len(self.keys) - 1)
        before = (after - 1).clip(min=0)
        below, above = (np.abs(self.keys[run] - keys) - self.height[run] / 2 for run in (after, before))
        return np.where(below < above, after, before)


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
    return Runs(
        mask.shape, column, centre, (stop - start).astype(float), slope, chain, _keys(mask.shape, column, centre)
    )


def _keys(shape: tuple[int, ...], column: Indices, row: Floats | Indices) -> Floats:
    return column * (4.0 * shape[0]) + row
