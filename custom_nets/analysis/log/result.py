"""A log's mask with its picks and densities."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from custom_nets.analysis.log.dips import Hole, dip_table
from custom_nets.analysis.log.structure import Structure, measure_structure
from custom_nets.analysis.sinusoids import Sinusoid, find_sinusoids
from custom_nets.io.logs import ImageLog
from custom_nets.utils.conventions import LithosegError

if TYPE_CHECKING:
    from custom_nets.analysis.log.bedding import Bed
    from custom_nets.transforms.log_scaling import ScaledLog

Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False, repr=False)
class LogResult:
    """A log's mask and its measurements.

    Attributes:
        mask: true on fractures, with the input's rows and columns; those of a table shallowest first.
        summary: the content of ``NAME_summary.json``.
        picks: the columns of ``NAME_picks.csv``. A pick in no set has the ``set`` 0.
        bedding: the columns of ``NAME_bedding.csv``.
    """

    mask: Mask
    summary: dict[str, Any]
    picks: dict[str, NDArray[Any]]
    bedding: dict[str, NDArray[Any]]

    def __repr__(self) -> str:
        return f"<LogResult of {self.summary['source']}: {self.mask.shape} pixels, {self.summary['pick_count']} picks>"


@dataclass(frozen=True)
class Interpretation:
    """What a log shows, with the geometry that it was measured in.

    Attributes:
        mask: the network's, without the traces of thin beds.
        sinusoids, picks: the fractures, and their table.
        beds, bedding: the same for bed boundaries and laminae.
    """

    mask: Mask
    sinusoids: list[Sinusoid]
    beds: list[Bed]
    hole: Hole
    picks: Mapping[str, NDArray[Any]]
    bedding: Mapping[str, NDArray[Any]]
    structure: Structure


def interpret(log: ImageLog, image: ScaledLog, mask: Mask, hole: Hole, window_m: float) -> Interpretation:
    """Picks the fractures and the bedding, and measures them. What `hole` lacks comes from the file."""
    from custom_nets.analysis.log.bedding import Bed, find_bedding  # They load PyTorch, which `measure` does without.
    from custom_nets.analysis.log.thin_beds import set_beds_apart

    hole = hole.of_log(log)
    if hole.step_m and window_m < hole.step_m:
        raise LithosegError(f"{log.path}: its rows are {hole.step_m:g} m apart; give a longer --window_m.")
    mask, sinusoids, beds = set_beds_apart(image, mask, find_sinusoids(mask, image.nulls), find_bedding(image, mask))
    if log.interval_m and hole.top_m is not None and hole.step_m:  # A trace may reach in from a plane outside.
        first, stop = (np.array(log.interval_m) - hole.top_m) / hole.step_m
        sinusoids = [sinusoid for sinusoid in sinusoids if first <= sinusoid.row < stop]
        beds = [bed for bed in beds if first <= bed.row < stop]
    picks, bedding = dip_table(sinusoids, hole, len(log.pixels)), dip_table(beds, hole, len(log.pixels), Bed)
    structure = measure_structure(mask, image.nulls, sinusoids, picks, hole, window_m)
    if log.file_rows is not None:  # A row is the mask's, which has one for each of the file's.
        even, first, count = np.unique(log.file_rows, return_index=True, return_counts=True)
        for table in picks, bedding:
            table["row"] = table["row"] + np.interp(table["row"], even, first + (count - 1) / 2 - even)
    return Interpretation(mask, sinusoids, beds, hole, picks, bedding, structure)
