"""Whether two columns of a picture are neighbours on the wall, as the edges of a whole unrolled image are."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]

_LAG = 8  # Rows over which the rock's texture changes by more than the noise does.
_MOST_ROWS, _MOST_PAIRS = 2048, 256
_CHANCE = 3  # Over the root of the rows: how much unrelated columns differ in likeness.
_PAINT = (9, 243)  # Bytes beyond these are paper, painted gaps or saturated, and their outlines are no texture.


class Seams:
    """Compares the columns of a (rows, columns, channels) image by where they brighten and darken along depth.

    Only the sign of each change counts, so neither a colour scale nor one strong trace decides.
    """

    def __init__(self, pixels: NDArray[Any]) -> None:
        rows = np.arange(0, len(pixels) - _LAG, 1 + len(pixels) // _MOST_ROWS)
        with np.errstate(invalid="ignore", over="ignore"):
            above, below = (pixels[rows + lag].mean(axis=2, dtype=np.float32).T for lag in (0, _LAG))
            self._changes = np.nan_to_num(below - above, posinf=0, neginf=0)
        if pixels.dtype == np.uint8:
            self._changes *= (np.minimum(above, below) >= _PAINT[0]) & (np.maximum(above, below) < _PAINT[1])
        signs = np.sign(self._changes)
        self._textured = np.count_nonzero(signs, axis=1) > len(rows) / 8
        # What a whole row shares, such as a level bed, says nothing about the order of its columns.
        signs -= abs(signs) * signs.sum(axis=0) / np.maximum(abs(signs).sum(axis=0), 1)
        self._unit = np.ascontiguousarray(signs / np.maximum(np.linalg.norm(signs, axis=1, keepdims=True), 1e-9))
        self._chance = _CHANCE / np.sqrt(len(rows))

    def closes(self, left: int, right: int) -> bool | None:
        """Whether columns `left` to `right` go once around the hole; None if there is too little texture to say."""
        last, width = right - 1, right - left
        near = np.median(self._apart(left, right, 2))
        # Spiral tool marks make far columns opposite or alike, in turn.
        far = np.quantile(abs(np.concatenate([self._apart(left, right, width // part) for part in (3, 4, 6)])), 0.95)
        # A plot's frame or its resampling may have spoilt the outermost columns.
        inset = np.arange(1 + (width > 100))
        if near - far < self._chance or not (self._textured[left + inset[-1]] and self._textured[last - inset[-1]]):
            return None
        seam = self._alike(left + inset[:, None], last - inset).max()
        # Columns equally far from the crest of dipping beds are alike too, but so are the pairs within them.
        within = np.linspace(width / 24, width / 4, 16).astype(int)
        rival = max(far, np.quantile(self._alike(left + within, last - within), 0.75))
        if (left_out := len(self._unit) - width) > 3:  # They may be a gap in the wall, with like columns on its sides.
            rival = max(rival, np.median(self._apart(left, right, min(left_out, width // 4))))
        return bool(seam > rival + max(0.6 * (near - rival), self._chance))

    def repeats(self, left: int, right: int, shift: int) -> bool:
        """Whether columns `left` to `right` are there again, `shift` further on, as in a second track of one wall."""
        near, again = np.median(self._apart(left, right, 2)), np.median(self._apart(left, right + shift, shift))
        rival = max(abs(np.median(self._apart(left, right + shift, shift * part // 6))) for part in (2, 3, 4, 5))
        return bool(again > rival + max(0.6 * (near - rival), 2 * self._chance, 0.25))

    def runs_on(self, before: int, after: int) -> bool:
        """Whether two columns are as alike as those next to them are."""
        seam, *beside = self._alike(np.array([before, before - 1, after]), np.array([after, before, after + 1]))
        return bool(seam > min(beside) - self._chance / 2)

    def contrast_across(self) -> float:
        """The covariance of the first and the last column, which is high if traces leave by one and enter by the other.

        It is NaN if either is blank.
        """
        first, last = self._changes[[0, -1]] - np.median(self._changes, axis=0)
        return float(np.mean(first * last, dtype=np.float64)) if self._textured[[0, -1]].all() else np.nan

    def _alike(self, these: Indices, those: Indices) -> NDArray[np.float32]:
        return (self._unit[these] * self._unit[those]).sum(axis=-1)

    def _apart(self, left: int, right: int, lag: int) -> NDArray[np.float32]:
        """The likeness of textured columns that lie `lag` apart."""
        these = np.arange(left, min(right, len(self._unit)) - lag)
        these = these[self._textured[these] & self._textured[these + lag]]
        these = these[:: 1 + len(these) // _MOST_PAIRS]
        return self._alike(these, these + lag) if len(these) else np.zeros(1, np.float32)
