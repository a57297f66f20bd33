"""A log's headline numbers, with what they rest on."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets import __version__
from custom_nets.analysis.log.density import TERZAGHI_CAP
from custom_nets.analysis.log.dips import Hole
from custom_nets.analysis.log.result import Interpretation
from custom_nets.analysis.log.sets import mean_pole, plane_of, poles_of
from custom_nets.analysis.log.structure import Structure, orientations
from custom_nets.analysis.log.units import in_unit
from custom_nets.io.logs import ImageLog
from custom_nets.io.logs.formats import is_table
from custom_nets.options.logs import LogOptions

Mask = NDArray[np.bool_]
Table = Mapping[str, NDArray[Any]]

_FEW_COLUMNS = 64
_ALWAYS_NAMED = ("logged_m", "p10_per_m", "p10_corrected_per_m", "p21_per_m")


def summarise_log(
    log: ImageLog, nulls: Mask | None, planes: Interpretation, options: LogOptions, model: Mapping[str, str] | None
) -> dict[str, Any]:
    """The content of ``NAME_summary.json``. `nulls` include painted gaps."""
    hole, picks, structure = planes.hole, planes.picks, planes.structure
    whole_log = {name: None if math.isnan(value) else value for name, value in structure.whole_log.items()}
    del whole_log["pick_count"], whole_log["imaged_share"]
    orientation = hole.orientation(np.array([len(log.pixels) / 2]))
    middle = (
        [None, None] if orientation is None or np.isnan(orientation).any() else np.round(orientation, 4)[:, 0].tolist()
    )
    (top, _), (left, _) = log.margins
    summary = {
        "lithoseg": __version__,
        "source": log.path.name,
        "channel": options.channel,
        "track": {"columns": [left, left + log.pixels.shape[1]], "rows": [top, top + len(log.pixels)]},
        "pick_count": len(picks["row"]),
        "fracture_share": whole_log["areal_porosity"] or 0.0,
        "null_share": 1 - structure.whole_log["imaged_share"],
        "top_m": hole.top_m,
        "step_m": hole.step_m,
        "diameter_mm": hole.diameter_mm,
        "middle_inclination_deg": middle[0],
        "middle_hole_azimuth_deg": middle[1],
        "reference": hole.left_edge(len(log.pixels)),
        **dict.fromkeys(_ALWAYS_NAMED),
        **whole_log,
        "window_m": structure.window_m,
        "terzaghi_cap": TERZAGHI_CAP,
        "sets_from": structure.frame,
        "sets": [in_unit(asdict(group), options.result_unit) for group in structure.sets],
        "bedding": _bedding(planes.bedding),
        "model": None if model is None else dict(model),
        "notes": [*_wishes(hole, picks), *_sources(log, hole), *_doubts(log, nulls, hole, picks), *_caveats(structure)],
    }
    return in_unit(summary, options.result_unit)


def _bedding(table: Table) -> dict[str, Any]:
    """The count of bedding dips, whether they are true or apparent, and their mean plane."""
    frame, dip_deg, azimuth_deg = orientations(table)
    known = np.isfinite(dip_deg)
    mean = plane_of(mean_pole(poles_of(dip_deg[known], azimuth_deg[known]))) if known.any() else (None, None)
    return {"count": len(known), "frame": frame, "dip_deg": mean[0], "azimuth_deg": mean[1]}


def _wishes(hole: Hole, picks: Table) -> list[str]:
    """Which options would give what the table lacks."""

    def lacking(*names: str) -> str:
        return " and ".join(f"--{name}" for name in names if getattr(hole, name) is None)

    unplaced = hole.survey is not None and hole.orientation(picks["row"]) is None
    wishes = [
        f"{options} would give {result}"
        for options, result in (
            (
                lacking("top_m", "step_m"),
                "depths and a LAS file" + ", without which the survey gives no true dips" * unplaced,
            ),
            (lacking("diameter_mm", "step_m"), "dips and apertures in mm, sets, and every density per metre"),
            (lacking("survey") and "--survey, or --inclination_deg 0 for a vertical hole,", "true dips"),
        )
        if options
    ]
    return ["; ".join(wishes) + "."] if wishes else []


def _sources(log: ImageLog, hole: Hole) -> Iterator[str]:
    """How the files were read."""
    if log.depth_unit_m is None and None in (hole.top_m, hole.step_m):
        yield "its depths have no unit, so they are not used; add --depth_unit m or --depth_unit ft."
    if log.vertical_m:
        yield "its own depths are true vertical depths, which only in a vertical hole serve as measured ones."
    yield from (*log.notes, *(hole.survey.notes if hole.survey else ()), *hole.notes)


def _doubts(log: ImageLog, nulls: Mask | None, hole: Hole, picks: Table) -> Iterator[str]:
    if log.step_m and hole.step_m is None:
        yield f"its step of {log.step_m:g} m is too coarse for an image, and is not used; name the unit of its depths."
    if (columns := log.pixels.shape[1]) < _FEW_COLUMNS and len(picks["row"]):
        yield f"in an image of {columns} columns, a thin bed looks like a fracture; check each pick."
    if nulls is not None and not is_table(log.path):
        blank = np.asarray(nulls.all(axis=0))
        if (blank[0] or blank[-1]) and np.count_nonzero(np.diff(blank, append=blank[0])) == 2:
            yield f"{blank.sum()} columns at its edges are blank; if they are margins, leave them out with --track."
    if "dip_deg" in picks:
        if hole.reference == "auto":
            edge = "north" if hole.left_edge(len(log.pixels)) == "north" else "the high side"
            yield f"its left edge is taken as {edge}; --reference north or high_side says otherwise."
        if unknown := int(np.isnan(picks["dip_deg"]).sum()):
            yield f"{unknown} picks have no true dip: the survey does not reach them, or the hole points north."


def _caveats(structure: Structure) -> Iterator[str]:
    if structure.frame == "apparent" and len(structure.dip_deg):
        yield "its sets and plots are of apparent dips: against the hole, and from the image's left edge."
    if outside := len(structure.dip_deg) - structure.whole_log["pick_count"]:
        yield f"P10 leaves out the picks that are centred beyond the image or on blank rows: {outside}."
