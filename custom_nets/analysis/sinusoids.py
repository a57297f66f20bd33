"""Separates a log's mask into the sinusoids of planes. What is no plane is left out."""

from __future__ import annotations

import heapq
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from custom_nets.analysis.sinusoid_fit import Match, basis, candidates, match, refit
from custom_nets.analysis.trace_runs import Floats, Runs, find_runs

_ROUNDS = 2
_SUPPORT = 0.2  # The weight from which a run bears a curve out.
_MIN_COLUMNS = 0.15  # The weight that a plane needs on runs that no better one has taken, as a share of the columns.
# As a share of the visible wall it needs more, the more its runs turn away from it or decoys beside it find as well.
_MIN_SHARE, _PER_TURN, _PER_CHANCE = 0.16, 2.3, 1.0
_DECOYS = np.array([-4, -2.7, -1.7, 1.7, 2.7, 4])  # In tolerances along depth.
_MAX_RESULTANT = 0.85  # Of the supporting runs' azimuths; that of an unbroken arc of 30 % of the circumference.
_HIDDEN = 0.7  # How far the wall counts as out of sight where a curve runs through other traces.
_SHARED = 0.1  # What a better sinusoid's run counts for in a fit, where two traces merge.
_SETTLED_ROWS, _MAX_REFITS = 0.05, 25


@dataclass(frozen=True)
class Sinusoid:
    """The trace ``row + amplitude_px · cos(θ − apparent_azimuth_deg)``, with θ from the image's left edge.

    Attributes:
        height_px: the trace's typical extent along depth.
        aperture_px: its typical width, normal to it.
        coverage: the share of the visible wall, without nulls, on which the mask shows it.
        confidence: from 0 to 1, how much of the circumference bears it out, and how closely. It is no probability.
    """

    row: float
    amplitude_px: float
    apparent_azimuth_deg: float
    height_px: float
    aperture_px: float
    coverage: float
    confidence: float


def find_sinusoids(mask: NDArray[np.bool_], nulls: NDArray[np.bool_] | None = None) -> list[Sinusoid]:
    """The sinusoids in a (rows, columns) mask, from the top. They are followed across `nulls`."""
    if not mask.any():
        return []
    chooser = _Chooser(find_runs(mask), nulls)
    for _ in range(_ROUNDS):
        chooser.choose(*candidates(chooser.runs, chooser.free))
    return sorted(chooser.chosen, key=lambda sinusoid: sinusoid.row)


class _Chooser:
    """Takes curves greedily, best first. Each claims its runs, so that no trace is picked twice."""

    def __init__(self, runs: Runs, nulls: NDArray[np.bool_] | None) -> None:
        self.runs, self.nulls = runs, nulls
        self.columns = runs.shape[1]
        self.free = np.ones(len(runs.chain), bool)
        self.chain_lengths = np.bincount(runs.chain)
        self.by_chain = np.argsort(runs.chain, kind="stable")
        self.chain_ends = np.cumsum(self.chain_lengths)
        self.chosen: list[Sinusoid] = []

    def choose(self, curves: Floats, scores: Floats) -> None:
        least = _MIN_COLUMNS * self.columns
        queue = [(-score, i, False) for i, score in enumerate(scores.tolist()) if score >= least]
        heapq.heapify(queue)
        while queue:
            promised, i, settled = heapq.heappop(queue)
            found = match(self.runs, curves[i])
            weight = self._weight(found) * self.free[found.run]
            if weight.sum() < least:
                continue
            if not settled or weight.sum() < -0.999 * promised:  # It is new, or has lost runs to a better curve.
                curves[i], found = self._settle(curves[i], found)
                heapq.heappush(queue, (-(self._weight(found) * self.free[found.run]).sum(), i, True))
            elif self._is_plane(curves[i], found, weight):
                self.chosen.append(self._describe(curves[i], found))
                self._claim(found)

    def _settle(self, curve: Floats, found: Match) -> tuple[Floats, Match]:
        """Refits until the curve rests, so that it hardly matters where it started."""
        for _ in range(_MAX_REFITS):
            weight = self._weight(found) * np.where(self.free[found.run], 1, _SHARED)
            before, curve = curve, refit(self.runs, curve, found, weight)
            found = match(self.runs, curve)
            if np.abs(curve - before).max() < _SETTLED_ROWS:
                break
        return curve, found

    def _weight(self, found: Match) -> Floats:
        """The match's weight, less where the curve leaves a chain that goes on without it."""
        chains, member = np.unique(self.runs.chain[found.run], return_inverse=True)
        followed = np.bincount(member, found.touches) / np.minimum(self.chain_lengths[chains], self.columns)
        return found.weight * np.minimum(1, followed)[member]

    def _visible(self, found: Match) -> NDArray[np.bool_]:
        rows = np.rint(found.rows).astype(int)
        visible = (rows >= 0) & (rows < self.runs.shape[0])
        if self.nulls is not None:
            visible[visible] = ~self.nulls[rows[visible], np.flatnonzero(visible)]
        return visible | found.touches

    def _is_plane(self, curve: Floats, found: Match, weight: Floats) -> bool:
        total, *resultant = basis(self.columns) @ weight
        on = weight > _SUPPORT
        if math.hypot(*resultant) > _MAX_RESULTANT * total or not on.any():
            return False
        decoys = match(self.runs, curve + np.outer(_DECOYS * np.median(found.tolerance[on]), (1, 0, 0)))
        chance = np.median((decoys.weight * self.free[decoys.run]).sum(axis=1))
        needed = _MIN_SHARE + _PER_TURN * np.nan_to_num(found.turn[on], nan=0.3).mean()
        hidden = np.count_nonzero(found.touches & ~on)
        return bool(total - _PER_CHANCE * chance >= needed * (self._visible(found).sum() - _HIDDEN * hidden))

    def _claim(self, found: Match) -> None:
        claimed = found.run[found.weight > _SUPPORT]
        self.free[claimed] = False
        # A chain that mostly follows the curve is its trace, also where it strays.
        chains, counts = np.unique(self.runs.chain[claimed], return_counts=True)
        for chain in chains[counts > 0.6 * self.chain_lengths[chains]]:
            end = self.chain_ends[chain]
            self.free[self.by_chain[end - self.chain_lengths[chain] : end]] = False

    def _describe(self, curve: Floats, found: Match) -> Sinusoid:
        on, visible = found.weight >= found.weight.max() / 4, self._visible(found).sum()
        heights = self.runs.height[found.run[on]]
        return Sinusoid(
            row=float(curve[0]),
            amplitude_px=math.hypot(*curve[1:]),
            apparent_azimuth_deg=math.degrees(math.atan2(curve[2], curve[1])) % 360,
            height_px=_midmean(heights),
            aperture_px=_midmean(heights / np.hypot(1, np.gradient(found.rows)[on])),
            coverage=float(found.touches.sum() / visible),
            confidence=float(found.weight.sum() / math.sqrt(visible * self.columns)),
        )


def _midmean(values: Floats) -> float:
    """The mean without the outer fifths: crossings do not move it, and unlike a median it resolves part of a pixel."""
    return float(np.sort(values)[len(values) // 5 : len(values) - len(values) // 5].mean())
