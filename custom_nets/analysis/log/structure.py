"""A log's structure: its fracture density by depth, and the sets that its picks fall into."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets.analysis.log.density import Indices, Mask, densities, intervals, is_logged, tally_rows, terzaghi_weight
from custom_nets.analysis.log.dips import Hole
from custom_nets.analysis.log.orientation import Floats
from custom_nets.analysis.log.sets import Labels, find_sets, mean_pole, plane_of, poles_of
from custom_nets.analysis.sinusoids import Sinusoid


@dataclass(frozen=True)
class FractureSet:
    """Planes of like orientation.

    Attributes:
        dip_deg, azimuth_deg: of the plane whose pole is the axial mean of theirs.
        dispersion_deg: the root mean square angle between their poles and that mean.
        fisher_k: (n − 1) / (n − R), with the poles turned to the mean's side; None if they are all parallel.
        true_spacing_m: the mean distance between them along their normal, over the whole logged length.
    """

    number: int
    count: int
    dip_deg: float
    azimuth_deg: float
    dispersion_deg: float
    fisher_k: float | None
    true_spacing_m: float | None


@dataclass(frozen=True)
class Structure:
    """What `measure_structure` finds.

    Attributes:
        window_m: the length of an interval; None where the step is unknown.
        edge_rows, edge_depths_m: the intervals' edges. The first and last depths may lie beyond the log.
        by_interval, whole_log: the densities, by the names of their columns.
        frame: whether dips are ``true`` or ``apparent``; None if there are none.
        dip_deg, azimuth_deg, set_numbers: for each pick, in that frame. An unknown dip is NaN, and no set is 0.
    """

    window_m: float | None
    edge_rows: Indices
    edge_depths_m: Floats | None
    by_interval: dict[str, NDArray[Any]]
    whole_log: dict[str, float]
    frame: str | None
    dip_deg: Floats
    azimuth_deg: Floats
    set_numbers: Labels
    sets: list[FractureSet]


def measure_structure(
    mask: Mask, nulls: Mask | None, sinusoids: Sequence[Sinusoid], picks: dict[str, Floats], hole: Hole, window_m: float
) -> Structure:
    """The structure of a (rows, columns) mask. `picks` is the `dip_table` of its `sinusoids`."""
    tally = tally_rows(mask, nulls, sinusoids, picks.get("apparent_dip_deg"), hole)
    edge_rows, edge_depths_m = intervals(len(mask), hole, window_m)
    whole_log = {name: values.item() for name, values in densities(tally, edge_rows[[0, -1]], hole).items()}

    frame, dip_deg, azimuth_deg = orientations(picks)
    poles, known = poles_of(dip_deg, azimuth_deg), np.isfinite(dip_deg)
    numbers = np.zeros(len(sinusoids), np.intp)
    numbers[known] = find_sets(poles[known])
    counted = is_logged(tally.logged, np.array([sinusoid.row for sinusoid in sinusoids]))
    sets = []
    for number in range(1, numbers.max(initial=0) + 1):
        weight = terzaghi_weight(picks["apparent_dip_deg"][counted & (numbers == number)]).sum()
        sets.append(_describe(number, poles[numbers == number], whole_log["logged_m"] / weight if weight else None))
    return Structure(
        window_m=None if hole.step_m is None else window_m,
        edge_rows=edge_rows,
        edge_depths_m=edge_depths_m,
        by_interval=densities(tally, edge_rows, hole),
        whole_log=whole_log,
        frame=frame,
        dip_deg=dip_deg,
        azimuth_deg=azimuth_deg,
        set_numbers=numbers,
        sets=sets,
    )


def orientations(picks: Mapping[str, Floats]) -> tuple[str | None, Floats, Floats]:
    """The frame, dips and azimuths of a `dip_table`. True and apparent dips are never mixed."""
    if "dip_deg" in picks and (np.isfinite(picks["dip_deg"]).any() or not len(picks["row"])):
        return "true", picks["dip_deg"], picks["azimuth_deg"]
    if "apparent_dip_deg" in picks:
        return "apparent", picks["apparent_dip_deg"], picks["apparent_azimuth_deg"]
    return None, np.full(len(picks["row"]), np.nan), picks["apparent_azimuth_deg"]


def _describe(number: int, poles: Floats, true_spacing_m: float | None) -> FractureSet:
    mean = mean_pole(poles)
    cosines = (poles @ mean).clip(-1, 1)
    shortfall = len(poles) - float(np.linalg.norm(np.copysign(1, cosines) @ poles))
    dispersion_deg = math.degrees(math.sqrt(np.mean(np.arccos(np.abs(cosines)) ** 2)))
    fisher_k = (len(poles) - 1) / shortfall if shortfall > 1e-9 else None
    return FractureSet(number, len(poles), *plane_of(mean), dispersion_deg, fisher_k, true_spacing_m)
