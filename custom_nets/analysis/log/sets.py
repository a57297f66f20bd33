"""Groups planes into sets of like orientation. A pole is an axis, so a steep set may dip both ways.

The poles are fitted as a uniform background plus Watson distributions, exp(κ cos²θ), as many as they bear out.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import dawsn

from custom_nets.analysis.log.orientation import Floats

Labels = NDArray[np.intp]

_LEAST_PICKS, _LEAST_SHARE = 3, 0.02
_MOST_PARTS, _PATIENCE = 12, 2
_PARAMETERS, _MARGIN = 4, 2  # The information criterion alone lets chance make a set of a few poles.
_KAPPAS = np.geomspace(0.5, 200, 200)  # No part is tighter than 4°, or two like picks would be infinitely likely.
_MEAN_SQUARES = (1 / (np.sqrt(_KAPPAS) * dawsn(np.sqrt(_KAPPAS))) - 1 / _KAPPAS) / 2
_LEAST_KAPPA = 4.5  # Wider than 30° is background, such as the random planes that a hole meets mostly head on.
_SEEDS, _SEED_KAPPA, _SEED_SHARES = 200, 40.0, (0.03, 0.1, 0.3)
_MOST_ROUNDS, _SETTLED = 100, 0.01
_CONTRAST = 4  # How many times the background a set's peak is.
_BLUR = 0.35  # Added to 1/κ for a part of one pole: among few poles, chance leaves valleys.
_VALLEY = 0.7  # Two parts are two sets if the density between them falls below this share of the lower one's.


def poles_of(dip_deg: ArrayLike, azimuth_deg: ArrayLike) -> Floats:
    """(planes, 3): the downward normals, in north, east and down."""
    dip, azimuth = np.radians(dip_deg), np.radians(azimuth_deg)
    return np.stack([-np.sin(dip) * np.cos(azimuth), -np.sin(dip) * np.sin(azimuth), np.cos(dip)], axis=-1)


def plane_of(pole: Floats) -> tuple[float, float]:
    """The dip and the dip azimuth, in degrees."""
    north, east, down = pole if pole[2] >= 0 else -pole
    return math.degrees(math.atan2(math.hypot(north, east), down)), (math.degrees(math.atan2(east, north)) + 180) % 360


def mean_pole(poles: Floats) -> Floats:
    """The axial mean: the principal axis of the orientation tensor."""
    return np.linalg.eigh(poles.T @ poles)[1][:, -1]


def find_sets(poles: Floats) -> Labels:
    """Each pole's set, numbered from 1 by falling size, or 0. Neither the poles' order nor their frame matters."""
    if len(poles) < _LEAST_PICKS:
        return np.zeros(len(poles), np.intp)
    order = np.argsort(-np.abs(poles @ mean_pole(poles)), kind="stable")
    mixture = _best_mixture(poles[order])
    groups = _groups(mixture, len(poles))
    labels = (mixture.densities(poles) @ (groups[:, None] == np.arange(len(groups)))).argmax(axis=1)
    counts = np.bincount(labels)
    kept = [group for group in range(1, len(counts)) if counts[group] >= max(_LEAST_PICKS, _LEAST_SHARE * len(poles))]
    numbers = np.zeros(len(counts), np.intp)
    numbers[sorted(kept, key=lambda group: -counts[group])] = np.arange(1, len(kept) + 1)
    return numbers[labels]


@dataclass(frozen=True)
class _Mixture:
    """`axes` is (parts, 3), and `shares` begins with the background's."""

    axes: Floats
    kappas: Floats
    shares: Floats

    def densities(self, poles: Floats) -> Floats:
        """(poles, 1 + parts), against a uniform density of 1."""
        return self.shares * np.column_stack([np.ones(len(poles)), _watson(poles @ self.axes.T, self.kappas)])


def _watson(cosines: Floats, kappa: Floats | float) -> Floats:
    return np.exp(kappa * (cosines**2 - 1)) * np.sqrt(kappa) / dawsn(np.sqrt(kappa))


def _best_mixture(poles: Floats) -> _Mixture:
    """Adds one part at a time, and keeps the number with the best Bayesian information criterion."""
    best = mixture = _Mixture(np.empty((0, 3)), np.empty(0), np.ones(1))
    best_score, cost = 0.0, _PARAMETERS / 2 * math.log(len(poles))
    while len(mixture.axes) < min(_MOST_PARTS, len(poles) // _LEAST_PICKS, len(best.axes) + _PATIENCE):
        mixture, likelihood = _fit(poles, _seeded(poles, mixture))
        if (score := likelihood - cost * len(mixture.axes) - _MARGIN) > best_score:
            best, best_score = mixture, score
    return best


def _seeded(poles: Floats, mixture: _Mixture) -> _Mixture:
    """With one more part, on the pole where it explains the most."""
    seeds = poles[:: math.ceil(len(poles) / _SEEDS)]
    ratios = _watson(seeds @ poles.T, _SEED_KAPPA) / mixture.densities(poles).sum(axis=1)
    gains = np.array([np.log1p(share * (ratios - 1)).sum(axis=1) for share in _SEED_SHARES])
    which, seed = divmod(int(gains.argmax()), len(seeds))
    shares = np.append(mixture.shares * (1 - _SEED_SHARES[which]), _SEED_SHARES[which])
    return _Mixture(np.vstack([mixture.axes, seeds[seed]]), np.append(mixture.kappas, _SEED_KAPPA), shares)


def _fit(poles: Floats, mixture: _Mixture) -> tuple[_Mixture, float]:
    """Expectation maximisation, and the log likelihood that it reaches."""
    outer, before = np.einsum("ni,nj->nij", poles, poles).reshape(-1, 9), -math.inf
    for _ in range(_MOST_ROUNDS):
        densities = mixture.densities(poles)
        totals = densities.sum(axis=1, keepdims=True)
        if (likelihood := float(np.log(totals).sum())) < before + _SETTLED:
            break
        members, before = densities / totals, likelihood
        counts = members.sum(axis=0) + 0.1  # No share dies out.
        values, vectors = np.linalg.eigh((members.T[1:] @ outer).reshape(-1, 3, 3))
        kappas = np.interp(values[:, -1] / values.sum(axis=1), _MEAN_SQUARES, _KAPPAS)
        mixture = _Mixture(vectors[..., -1], kappas, counts / counts.sum())
    return mixture, likelihood


def _groups(mixture: _Mixture, count: int) -> Labels:
    """For the background and each part, its set or 0. An elongated set takes several parts, with no valley between."""
    tight, peaks = np.append(False, mixture.kappas >= _LEAST_KAPPA), mixture.densities(mixture.axes)
    clear = np.append(False, peaks @ tight > _CONTRAST * (peaks @ ~tight))
    groups = np.arange(len(tight)) * (tight & clear)
    blurred = replace(mixture, kappas=1 / (1 / mixture.kappas + _BLUR / (count * mixture.shares[1:])))
    steps = np.linspace(0, 1, 32)[:, None]
    for a, b in combinations(np.flatnonzero(groups), 2):
        start, end = mixture.axes[a - 1], mixture.axes[b - 1]
        arc = (1 - steps) * start + steps * end * math.copysign(1, start @ end)
        density = blurred.densities(arc / np.linalg.norm(arc, axis=1, keepdims=True)).sum(axis=1)
        if density.min() > _VALLEY * min(density[0], density[-1]):
            groups[groups == groups[b]] = groups[a]
    return groups
