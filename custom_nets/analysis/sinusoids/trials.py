"""Weighs curves against the runs that no plane has claimed, many at once."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from custom_nets.analysis.sinusoids.fit import Match, basis, match, refit
from custom_nets.analysis.sinusoids.trace_runs import Floats, Indices, Runs

SUPPORT = 0.2
"""The weight from which a run bears a curve out."""

_MIN_COLUMNS = 0.15  # The weight that a plane needs on runs that no better one has taken, as a share of the columns.
# As a share of the visible wall it needs more, the more its runs turn away from it or decoys beside it find as well.
_MIN_SHARE, _PER_TURN, _PER_CHANCE = 0.16, 2.3, 1.0
_DECOYS = np.array([-4, -2.7, -1.7, 1.7, 2.7, 4])  # In tolerances along depth.
_MAX_RESULTANT = 0.85  # Of the supporting runs' azimuths; that of an unbroken arc of 30 % of the circumference.
_HIDDEN = 0.7  # How far the wall counts as out of sight where a curve runs through other traces.
_SHARED = 0.1  # What a better sinusoid's run counts for in a fit, where two traces merge.
_SETTLED_ROWS, _MAX_REFITS = 0.05, 25


@dataclass(frozen=True)
class Trial:
    """What becomes of a curve.

    Attributes:
        curve: where it rests, or None if it has too little weight.
        moved: whether it was refitted, and so must wait for the turn of its new `score`.
        rows: those that hold the centres of all runs on which this depends.
    """

    curve: Floats | None
    moved: bool
    score: float
    is_plane: bool
    rows: slice

    def rested(self, least: float) -> Trial:
        """The trial of the refitted curve."""
        return replace(self, curve=self.curve if self.score >= least else None, moved=False)


class Evidence:
    """A log's runs, and which of them are `free`. A plane needs the weight `least` on those."""

    def __init__(self, runs: Runs, nulls: NDArray[np.bool_] | None) -> None:
        self.runs, self.nulls = runs, nulls
        self.free = np.ones(len(runs.chain), bool)
        self.chain_lengths = np.bincount(runs.chain)
        self.least = _MIN_COLUMNS * runs.shape[1]

    def try_curves(self, curves: Floats, promised: Floats) -> list[Trial]:
        """Refits the `curves` that fall short of the weight `promised`: those that are new, or have lost runs."""
        read = np.tile([np.inf, -1], (len(curves), 1))
        found = self._match(curves, read, np.arange(len(curves)))
        weight = self._weight(found)
        scores = (weight * self.free.take(found.run)).sum(axis=1)
        alive = scores >= self.least
        moved = alive & (scores < 0.999 * promised)
        # Refits go on until a curve rests, so that it hardly matters where it started.
        moving = np.flatnonzero(moved)
        for _ in range(_MAX_REFITS):
            if not len(moving):
                break
            before, own = curves[moving], found[moving]
            shared = weight[moving] * np.where(self.free.take(own.run), 1, _SHARED)
            curves[moving] = refit(before, basis(self.runs.shape[1]), own, shared)
            found[moving] = own = self._match(curves[moving], read, moving)
            weight[moving] = self._weight(own)
            moving = moving[np.abs(curves[moving] - before).max(axis=1) >= _SETTLED_ROWS]
        weight *= self.free.take(found.run)
        scores = weight.sum(axis=1)
        planes = self._are_planes(curves, found, weight, read, alive & (scores >= self.least))
        rows = [slice(int(min(first, last + 1)), int(last) + 1) for first, last in read.tolist()]
        return [
            Trial(curves[i] if alive[i] else None, bool(moved[i]), float(scores[i]), bool(planes[i]), rows[i])
            for i in range(len(curves))
        ]

    def visible(self, found: Match) -> NDArray[np.bool_]:
        """Where a curve is on the measured wall, or on a run."""
        rows = np.rint(found.rows).astype(int)
        visible = (rows >= 0) & (rows < self.runs.shape[0])
        if self.nulls is not None:
            visible &= ~self.nulls[rows * visible, np.arange(self.runs.shape[1])]
        return visible | found.touches

    def _match(self, curves: Floats, read: Floats, owners: Indices) -> Match:
        """Also widens each owner's range in `read` to the rows in which a run can have weight."""
        found = match(self.runs, curves)
        reach = np.hypot(curves[:, 1], curves[:, 2]) + found.tolerance.max(axis=1)
        np.minimum.at(read[:, 0], owners, np.maximum(curves[:, 0] - reach, 0))
        np.maximum.at(read[:, 1], owners, curves[:, 0] + reach)
        return found

    def _weight(self, found: Match) -> Floats:
        """The match's weight, less where the curve leaves a chain that goes on without it."""
        chain = self.runs.chain.take(found.run)
        # A curve stays on one chain for many columns, so those stretches are grouped, and not the points.
        begins = np.ones(chain.shape, bool)
        np.not_equal(chain[:, 1:], chain[:, :-1], out=begins[:, 1:])
        starts, columns = np.flatnonzero(begins), chain.shape[1]
        chains = chain.take(starts)
        member = np.unique(starts // columns * len(self.chain_lengths) + chains, return_inverse=True)[1]
        touches = np.bincount(member, np.add.reduceat(found.touches.ravel(), starts, dtype=np.intp))[member]
        followed = np.minimum(1, touches / np.minimum(self.chain_lengths[chains], columns))
        return found.weight * followed.repeat(np.diff(starts, append=chain.size)).reshape(chain.shape)

    def _are_planes(
        self, curves: Floats, found: Match, weight: Floats, read: Floats, eligible: NDArray[np.bool_]
    ) -> NDArray[np.bool_]:
        total, cosines, sines = basis(self.runs.shape[1]) @ weight.T
        on = weight > SUPPORT
        turn = np.where(np.isnan(found.turn), 0.3, found.turn).sum(axis=1, where=on) / np.maximum(on.sum(axis=1), 1)
        wall = self.visible(found).sum(axis=1) - _HIDDEN * (found.touches & ~on).sum(axis=1)
        spare = total - (_MIN_SHARE + _PER_TURN * turn) * wall
        planes = eligible & on.any(axis=1) & (np.hypot(cosines, sines) <= _MAX_RESULTANT * total) & (spare >= 0)
        if len(left := np.flatnonzero(planes)):
            decoys = curves[left].repeat(len(_DECOYS), axis=0)
            decoys[:, 0] += np.outer([np.median(found.tolerance[i, on[i]]) for i in left], _DECOYS).ravel()
            beside = self._match(decoys, read, left.repeat(len(_DECOYS)))
            chance = (beside.weight * self.free.take(beside.run)).sum(axis=1).reshape(len(left), -1)
            planes[left] = spare[left] >= _PER_CHANCE * np.median(chance, axis=1)
        return planes
