"""A log's mask with its picks and densities."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets.analysis.log.dips import Hole, dip_table
from custom_nets.analysis.log.structure import Structure, measure_structure
from custom_nets.analysis.sinusoids import Sinusoid, find_sinusoids
from custom_nets.io.logs import ImageLog
from custom_nets.utils.conventions import LithosegError

Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False, repr=False)
class LogResult:
    """A log's mask and its measurements.

    Attributes:
        mask: true on fractures, with the input's rows and columns; those of a table shallowest first.
        summary: the content of ``NAME_summary.json``.
        picks: the columns of ``NAME_picks.csv``. A pick in no set has the ``set`` 0.
    """

    mask: Mask
    summary: dict[str, Any]
    picks: dict[str, NDArray[Any]]

    def __repr__(self) -> str:
        return f"<LogResult of {self.summary['source']}: {self.mask.shape} pixels, {self.summary['pick_count']} picks>"


@dataclass(frozen=True)
class Interpretation:
    """What a log's mask shows: the planes, the geometry that they were measured in, their table and their structure."""

    sinusoids: list[Sinusoid]
    hole: Hole
    picks: Mapping[str, NDArray[Any]]
    structure: Structure


def interpret(log: ImageLog, mask: Mask, nulls: Mask | None, hole: Hole, window_m: float) -> Interpretation:
    """Picks and measures the fractures. What `hole` lacks comes from the file."""
    hole = hole.of_log(log)
    if hole.step_m and window_m < hole.step_m:
        raise LithosegError(f"{log.path}: its rows are {hole.step_m:g} m apart; give a longer --window_m.")
    sinusoids = find_sinusoids(mask, nulls)
    if log.interval_m and hole.top_m is not None and hole.step_m:  # A trace may reach in from a plane outside.
        first, stop = (np.array(log.interval_m) - hole.top_m) / hole.step_m
        sinusoids = [sinusoid for sinusoid in sinusoids if first <= sinusoid.row < stop]
    picks = dip_table(sinusoids, hole, len(log.pixels))
    structure = measure_structure(mask, nulls, sinusoids, picks, hole, window_m)
    if log.file_rows is not None:  # A row is the mask's, which has one for each of the file's.
        even, first, count = np.unique(log.file_rows, return_index=True, return_counts=True)
        picks["row"] = picks["row"] + np.interp(picks["row"], even, first + (count - 1) / 2 - even)
    return Interpretation(sinusoids, hole, picks, structure)
