"""The grey of a rock's main mineral without pores, from a histogram. Greys have the rock at 0 and voids near −1."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, optimize, special

BINS, LOWEST, HIGHEST = 1024, -2.0, 2.0
_BIN = (HIGHEST - LOWEST) / BINS
GREYS = LOWEST + (np.arange(BINS) + 0.5) * _BIN

_HALF_HEIGHT = 1.177  # Of a normal distribution, in σ.
_TAILS = (1, 3, 9)  # In σ.


def solid_grey(histogram: NDArray[np.int64]) -> tuple[float, float]:
    """That grey, and the brightest that noise makes of it.

    Fine pores only darken a voxel, so they give the mineral's peak a dark tail and move its top. The peak is therefore
    fitted as a normal distribution, plus exponential tails that start at its mean.
    """
    levels = GREYS[histogram > 0]
    gap = float(np.median(np.diff(levels))) if len(levels) > 8 else _BIN  # A scan of 8 bits leaves bins empty.
    smooth = ndimage.gaussian_filter1d(histogram.astype(float), max(2.0, gap / _BIN))
    top = int((ndimage.gaussian_filter1d(smooth, 4) * (np.abs(GREYS) < 0.5)).argmax())
    bright, dark = (max(2, int((side < smooth[top] / 2).argmax())) for side in (smooth[top:], smooth[top::-1]))
    densest = float(GREYS[top] + 3 * bright * _BIN)
    if dark <= bright or not smooth[top]:
        return float(GREYS[top]), densest
    near = slice(max(0, top - 2 * dark), top + 2 * bright + 1)
    counts = smooth[near] / smooth[top]

    def misfit(peak: NDArray[Any]) -> float:
        z = (GREYS[near] - peak[0]) / peak[1]
        tails = [np.exp(z / tail + special.log_ndtr(-z - 1 / tail)) for tail in _TAILS]
        return optimize.nnls(np.column_stack([np.exp(-z * z / 2), *tails]), counts)[1]

    width = bright * _BIN / _HALF_HEIGHT
    bounds = [(GREYS[top] - _BIN, GREYS[top] + 1.5 * width), (0.3 * width, 1.2 * width)]
    return float(optimize.brute(misfit, bounds, Ns=20, finish=None)[0]), densest
