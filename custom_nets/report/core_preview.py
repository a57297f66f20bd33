"""A picture of a segmented core, gathered as its slabs pass."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from custom_nets.io.logs import write_picture
from custom_nets.io.volumes.crop import Crop
from custom_nets.io.volumes.stream import Runs, Stream
from custom_nets.report.core_views import OUTSIDE_COLOUR, extent, grey_range, normals, shaded
from custom_nets.utils.conventions import OUTSIDE, VOID

_PANEL = 440
_MARGIN = 22
_MOST_SLICES = 2048  # A longer core is thinned, which still leaves several slices to a pixel.
_TINTS = {VOID: ((255, 70, 20), 0.65), OUTSIDE: (OUTSIDE_COLOUR, 0.6)}


class Middles:
    """The three middle sections of a volume of `shape`, from its slabs in any order."""

    def __init__(self, shape: Sequence[int]) -> None:
        self.shape, self.every = shape, math.ceil(shape[2] / _MOST_SLICES)
        self.wanted = np.union1d(np.arange(0, shape[2], self.every), [shape[2] // 2])
        self.rows: dict[int, tuple[NDArray[Any], NDArray[Any]]] = {}
        self.across: NDArray[Any] | None = None

    def note(self, start: int, slab: NDArray[Any]) -> None:
        """`slab` is (x, y, some z) from slice `start`."""
        for z in self.wanted[slice(*np.searchsorted(self.wanted, (start, start + slab.shape[2])))].tolist():
            layer = slab[:, :, z - start]
            self.rows[z] = layer[self.shape[0] // 2].copy(), layer[:, self.shape[1] // 2].copy()
            if z == self.shape[2] // 2:
                self.across = layer.T.copy()

    def missing(self) -> list[int]:
        """The slices that are still needed, those beyond the latest first, since a file is cheaper to read on."""
        latest = max(self.rows, default=0)
        return sorted((z for z in self.wanted.tolist() if z not in self.rows), key=lambda z: z < latest)

    def sections(self) -> dict[int, NDArray[Any]]:
        """By normal, each as `section` lays it out."""
        along = zip(*(self.rows[z] for z in range(0, self.shape[2], self.every)), strict=True)
        found: list[Any] = [*map(np.stack, along), self.across]
        return {normal: found[normal] for normal in normals(self.shape)}


class Preview:
    """Takes the greys from whatever reads `source` next, so it costs no pass over a file, and holds no volume.

    Args:
        source: the scan, as an array or a `Stream`.
        scaling: gives its values as the network sees them.
        crop: where `source` lies, if it is a part of the scan.
    """

    def __init__(
        self, source: Any, scaling: Callable[[NDArray[Any]], NDArray[np.float32]], crop: Crop | None = None
    ) -> None:
        self.origin = crop.origin if crop else (0, 0, 0)
        self.source, self.scaling, self.shape = source, scaling, source.shape
        self.values, self.phases = Middles(self.shape), Middles(self.shape)
        if isinstance(source, Stream):
            source.runs = partial(_noted, source.runs, self.values)

    def noting(self, phases: Iterable[NDArray[np.uint8]]) -> Iterator[NDArray[np.uint8]]:
        """Passes on the consecutive slabs of `phases`, and keeps their middle sections."""
        start = 0
        for slab in phases:
            self.phases.note(start, slab)
            start += slab.shape[2]
            yield slab

    def write(self, path: Path, spacing_mm: Sequence[float] | None) -> None:
        """Once all `phases` are noted: the sections plain, and below with voids in orange and the outside in blue."""
        for z in self.values.missing():  # The network skips the air at the ends, and other processes' shares.
            self.values.note(z, self.source[:, :, z : z + 1])
        greys = {normal: self.scaling(values) for normal, values in self.values.sections().items()}
        phases = self.phases.sections()
        levels = grey_range(greys.values(), phases.values())
        page = Image.new("RGB", _page_size(len(greys)), "white")
        for column, normal in enumerate(greys):
            plain = np.repeat(shaded(greys[normal], levels)[..., None], 3, axis=2)
            marked = plain.copy()
            for phase, (colour, strength) in _TINTS.items():
                where = phases[normal] == phase
                marked[where] = (1 - strength) * plain[where] + strength * np.array(colour)

            sides = extent(self.shape, spacing_mm, normal)
            width, height = np.ceil(sides * (_PANEL / sides.max())).astype(int).tolist()
            left = _MARGIN + column * (_PANEL + _MARGIN)
            ImageDraw.Draw(page).text(
                (left, 6), f"{'xyz'[normal]} = {self.origin[normal] + self.shape[normal] // 2}", "black"
            )
            for row, pixels in enumerate((plain, marked)):
                panel = Image.fromarray(pixels).resize((width, height), Image.Resampling.BOX)
                page.paste(panel, (left, _MARGIN + row * (_PANEL + _MARGIN)))
        write_picture(path, np.asarray(page))


def _page_size(columns: int) -> tuple[int, int]:
    return columns * (_PANEL + _MARGIN) + _MARGIN, 2 * _PANEL + 3 * _MARGIN


def _noted(runs: Callable[[int], Runs], middles: Middles, start: int) -> Runs:
    with closing(runs(start)) as decoded:
        for run in decoded:
            middles.note(start, run.T)
            start += len(run)
            yield run
