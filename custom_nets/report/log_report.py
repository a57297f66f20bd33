"""A log's report: its tracks on one depth axis, its stereonet and its rose."""

from __future__ import annotations

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets.analysis.log.density import TERZAGHI_CAP, WINDOW_ROWS
from custom_nets.analysis.log.dips import Hole
from custom_nets.analysis.log.result import Interpretation
from custom_nets.analysis.log.structure import Structure, orientations
from custom_nets.analysis.log.units import in_unit
from custom_nets.report.log_pictures import FRACTURE, NULL, TILE_ROWS, busiest_row, make_tiles
from custom_nets.report.log_plots import BEDDING, rose, set_colour, stereonet
from custom_nets.report.page import write_page
from custom_nets.transforms.log_scaling import ScaledLog
from custom_nets.utils.conventions import RESULT_UNITS

_OPENING_CIRCUMFERENCES = 3  # The first view's length, at which the wall has about its true shape.
_OPENING_ROWS = (200, 2400)


def write_log_report(
    path: Path,
    name: str,
    image: ScaledLog,
    mask: NDArray[np.bool_],
    planes: Interpretation,
    summary: Mapping[str, Any],
    unit: str,
) -> None:
    """Writes the page. `summary` is the content of ``NAME_summary.json``, whose depths are in `unit`."""
    sinusoids, picks, hole, structure = planes.sinusoids, planes.picks, planes.hole, planes.structure
    rows, columns = mask.shape
    tiles, centres = make_tiles(image, mask), np.array([sinusoid.row for sinusoid in sinusoids])
    colours = [set_colour(number) for number in range(len(structure.sets) + 1)]
    ends_m = hole.depth_m(np.array([0.0, rows - 1]))
    frame, dip_deg, azimuth_deg = orientations(planes.bedding)
    # Where the survey reaches only the beds or only the fractures, one plot cannot hold both.
    dip_deg, azimuth_deg = np.where(frame == structure.frame, (dip_deg, azimuth_deg), np.nan)
    beds = {name: planes.bedding[name] for name in ("amplitude_px", "apparent_azimuth_deg")}
    beds |= {"row": np.array([bed.row for bed in planes.beds]), "dip": dip_deg, "azimuth": azimuth_deg}
    view = {
        "rows": rows,
        "unit": unit,
        "top": summary[f"top_{unit}"] if hole.step_m else None,
        "step": summary[f"step_{unit}"],
        "leftEdge": hole.left_edge_deg,
        "reference": summary["reference"],
        "frame": structure.frame,
        "opening": _opening(centres, structure, hole, mask.shape),
        "colours": colours,
        "nullColour": f"rgb{NULL}",
        "picks": {column: _plain(values) for column, values in {**in_unit(picks, unit), "row": centres}.items()}
        | {
            "set": structure.set_numbers.tolist(),
            "dip": _plain(structure.dip_deg),
            "azimuth": _plain(structure.azimuth_deg),
        },
        "beds": {column: _plain(values, 1) for column, values in beds.items()},
        "bedColour": BEDDING,
        "edges": structure.edge_rows.tolist(),
        "density": {column: _plain(values, 6) for column, values in in_unit(structure.by_interval, unit).items()},
        "tileRows": TILE_ROWS,
        "overview": tiles.overview,
    }
    write_page(
        path,
        "log.html",
        name,
        _settings(summary, hole, structure, mask.shape, unit),
        view=view,
        tiles=tiles,
        summary=summary,
        structure=structure,
        unit=unit,
        ends=None if ends_m is None else ends_m / RESULT_UNITS[unit],
        rows=rows,
        columns=columns,
        as_numbers=image.pixels.dtype != np.uint8,
        colours={"sets": colours, "fracture": f"rgb{FRACTURE}"},
        stereonet=stereonet(structure, np.stack([dip_deg, azimuth_deg]))
        if structure.frame and (sinusoids or planes.beds)
        else None,
        rose=rose(structure) if sinusoids else None,
    )


def _plain(values: NDArray[Any], decimals: int = 4) -> list[float | None]:
    """JSON has no NaN."""
    return [None if math.isnan(value) else value for value in np.round(values, decimals).tolist()]


def _opening(centres: NDArray[np.float64], structure: Structure, hole: Hole, shape: tuple[int, ...]) -> list[float]:
    """The top and the length, in rows, of the first view: on the most picks, or without any on the most mask."""
    around = math.pi * hole.diameter_mm / 1000 / hole.step_m if hole.diameter_mm and hole.step_m else shape[1]
    span = float(np.clip(_OPENING_CIRCUMFERENCES * around, *_OPENING_ROWS))
    if shape[0] < 2 * span:
        return [0, shape[0]]
    if len(centres):
        first = busiest_row(centres, 0.8 * span)
        return [float(first + centres[centres < first + 0.8 * span][-1] - span) / 2, span]
    density = structure.by_interval
    marked = np.nan_to_num(density["areal_porosity"] * density["imaged_share"], nan=-1)
    return [float(structure.edge_rows[marked.argmax()]), span]


def _settings(
    summary: Mapping[str, Any], hole: Hole, structure: Structure, shape: tuple[int, ...], unit: str
) -> dict[str, Any]:
    def known(value: float | None, unit: str) -> str:
        return "unknown" if value is None else f"{value:.8g} {unit}"

    model = summary["model"] or {}
    return {
        "Model": model.get("model", "not recorded"),
        "Preset": model.get("preset"),
        "Weights, SHA-256": model.get("weights_sha256"),
        "Computed on": f"{model['device']}, in {model['precision']}" if model else None,
        "Source": f"{summary['source']}, {shape[0]:,} rows by {shape[1]:,} columns",
        "Channel": summary["channel"],
        "Top": known(summary[f"top_{unit}"], unit),
        "Step": known(summary[f"step_{unit}"], unit),
        "Hole diameter": known(hole.diameter_mm, "mm") + ", the calliper's median" * bool(hole.calliper),
        "Hole orientation": _orientation(hole),
        "Left edge of the image": (summary["reference"] or "unknown").replace("_", " "),
        "Density interval": known(summary[f"window_{unit}"], unit) if structure.window_m else f"{WINDOW_ROWS} rows",
        "Terzaghi weight": f"1 / cos(apparent dip), at most {TERZAGHI_CAP}" if structure.frame else None,
    }


def _orientation(hole: Hole) -> str:
    if (survey := hole.survey) is None:
        return "unknown"
    if survey.path.name:
        return f"from {survey.path.name}"
    inclination_deg, azimuth_deg = survey.inclination_deg[0], survey.azimuth_deg[0]
    return f"inclined {inclination_deg:g}° towards {azimuth_deg:g}°" if inclination_deg else "vertical"
