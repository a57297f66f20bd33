"""Separates a log's mask into the sinusoids of planes. What is no plane is left out."""

from __future__ import annotations

import heapq
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from custom_nets.analysis.sinusoids.fit import Match, batch_size, candidates, match
from custom_nets.analysis.sinusoids.trace_runs import Floats, find_runs
from custom_nets.analysis.sinusoids.trials import SUPPORT, Evidence, Trial

_ROUNDS = 2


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
    chooser = _Chooser(Evidence(find_runs(mask), nulls))
    for _ in range(_ROUNDS):
        chooser.choose(*candidates(chooser.runs, chooser.evidence.free))
    return sorted(chooser.chosen, key=lambda sinusoid: sinusoid.row)


class _Chooser:
    """Takes curves greedily, best first. Each claims its runs, so that no trace is picked twice.

    Curves are tried in batches, ahead of their turn. A trial holds until runs are claimed in the rows that it read,
    so the result is that of trying them one by one.
    """

    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.runs = evidence, evidence.runs
        self.by_chain = np.argsort(self.runs.chain, kind="stable")
        self.chain_ends = np.cumsum(evidence.chain_lengths)
        self.chosen: list[Sinusoid] = []
        self.last_claim = np.zeros(self.runs.shape[0], int)  # For each row, how many were chosen by then.

    def choose(self, curves: Floats, scores: Floats) -> None:
        queue = [(-score, i, False) for i, score in enumerate(scores.tolist()) if score >= self.evidence.least]
        heapq.heapify(queue)
        trials: dict[int, tuple[int, Trial]] = {}
        while queue:
            if not self._holds(trials.get(queue[0][1])):
                self._try_ahead(queue, curves, trials)
            i = heapq.heappop(queue)[1]
            trial = trials[i][1]
            if trial.curve is None:
                continue
            curves[i] = trial.curve
            if trial.moved:
                heapq.heappush(queue, (-trial.score, i, True))
                trials[i] = trials[i][0], trial.rested(self.evidence.least)
            elif trial.is_plane:
                found = match(self.runs, trial.curve[None])[0]
                self.chosen.append(self._describe(trial.curve, found))
                self._claim(found)

    def _holds(self, entry: tuple[int, Trial] | None) -> bool:
        return entry is not None and self.last_claim[entry[1].rows].max(initial=0) <= entry[0]

    def _try_ahead(
        self, queue: list[tuple[float, int, bool]], curves: Floats, trials: dict[int, tuple[int, Trial]]
    ) -> None:
        """Tries the best of the queue that lack a trial."""
        ahead = [heapq.heappop(queue) for _ in range(min(len(queue), 2 * batch_size(self.runs.shape[1])))]
        for entry in ahead:
            heapq.heappush(queue, entry)
        batch = [entry for entry in ahead if not self._holds(trials.get(entry[1]))]
        promised = np.array([-score if settled else np.inf for score, _, settled in batch])
        which = [i for _, i, _ in batch]
        for i, trial in zip(which, self.evidence.try_curves(curves[which], promised), strict=True):
            trials[i] = len(self.chosen), trial

    def _claim(self, found: Match) -> None:
        lengths, claimed = self.evidence.chain_lengths, found.run[found.weight > SUPPORT]
        # A chain that mostly follows the curve is its trace, also where it strays.
        chains, counts = np.unique(self.runs.chain[claimed], return_counts=True)
        followed = chains[counts > 0.6 * lengths[chains]]
        traces = [self.by_chain[self.chain_ends[c] - lengths[c] : self.chain_ends[c]] for c in followed]
        claimed = np.concatenate([claimed, *traces])
        self.evidence.free[claimed] = False
        self.last_claim[self.runs.centre[claimed].astype(int)] = len(self.chosen)

    def _describe(self, curve: Floats, found: Match) -> Sinusoid:
        on, visible = found.weight >= found.weight.max() / 4, self.evidence.visible(found).sum()
        heights = self.runs.height[found.run[on]]
        return Sinusoid(
            row=float(curve[0]),
            amplitude_px=math.hypot(*curve[1:]),
            apparent_azimuth_deg=math.degrees(math.atan2(curve[2], curve[1])) % 360,
            height_px=_midmean(heights),
            aperture_px=_midmean(heights / np.hypot(1, np.gradient(found.rows)[on])),
            coverage=float(found.touches.sum() / visible),
            confidence=float(found.weight.sum() / math.sqrt(visible * self.runs.shape[1])),
        )


def _midmean(values: Floats) -> float:
    """The mean without the outer fifths: crossings do not move it, and unlike a median it resolves part of a pixel."""
    return float(np.sort(values)[len(values) // 5 : len(values) - len(values) // 5].mean())
