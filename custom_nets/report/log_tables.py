"""A log's picks and densities, as CSV and LAS."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import lasio
import numpy as np
from numpy.typing import NDArray

from custom_nets import __version__
from custom_nets.analysis.log.density import TERZAGHI_CAP, Indices
from custom_nets.analysis.log.dips import Hole
from custom_nets.analysis.log.structure import Structure
from custom_nets.analysis.log.summary import Table
from custom_nets.analysis.log.units import in_unit
from custom_nets.io.tables import write_table
from custom_nets.utils.conventions import RESULT_UNITS

_CURVES = {
    "imaged_share": ("IMAGED", "V/V", "Share of the wall that was imaged"),
    "pick_count": ("PICKS", "", "Picks centred on the logged length"),
    "logged_m": ("LOGGED", "{0}", "Length with enough wall to pick a plane"),
    "p10_per_m": ("P10", "1/{0}", "Fractures per logged length"),
    "p10_corrected_per_m": ("P10C", "1/{0}", "P10 with the Terzaghi correction"),
    "p21_per_m": ("P21", "{0}/{0}2", "Trace length per imaged wall area"),
    "p21_per_1000_px": ("P21PX", "1/KPX", "Pixels of trace length per 1000 imaged pixels"),
    "areal_porosity": ("PHIF", "V/V", "Areal fracture porosity"),
}
"""The mnemonic, unit and description of each column in LAS. The unit of depth stands for ``{0}``."""


def write_picks(path: Path, picks: Table) -> None:
    """The picks with their `set`, which is empty for those in none."""
    write_table(path, {**picks, "set": np.array([str(number or "") for number in picks["set"]])})


def write_density(path: Path, structure: Structure, hole: Hole, file_rows: Indices | None, unit: str) -> None:
    """An interval holds its top and not its bottom. Its rows are those of the mask's file."""
    edges = structure.edge_rows
    rows = edges if file_rows is None else np.searchsorted(np.sort(file_rows), edges)
    table: dict[str, NDArray[Any]] = {"top_row": rows[:-1], "bottom_row": rows[1:]}
    if structure.edge_depths_m is not None and (ends_m := hole.depth_m(edges[[0, -1]].astype(float))) is not None:
        depths_m = structure.edge_depths_m.clip(*ends_m)
        table |= {"top_m": depths_m[:-1], "bottom_m": depths_m[1:]}
    # Four decimals would leave one digit of a hairline's porosity.
    porosity = ["" if np.isnan(share) else f"{share:.6f}" for share in structure.by_interval["areal_porosity"]]
    write_table(path, in_unit(table | structure.by_interval, unit) | {"areal_porosity": np.array(porosity)})


def write_density_las(path: Path, name: str, structure: Structure, summary: Mapping[str, Any], unit: str) -> None:
    """The densities of a log with depths, as LAS 2.0. Each holds from its depth down to the next."""
    assert structure.edge_depths_m is not None and structure.window_m is not None
    las, length, depths = lasio.LASFile(), unit.upper(), structure.edge_depths_m[:-1] / RESULT_UNITS[unit]
    del las.version["DLM"]  # It belongs to LAS 3.0.
    las.well["NULL"].value, las.well["WELL"].value = -999.25, _las_text(name)
    las.append_curve("DEPT", depths, length, "Measured depth of the top of the interval")
    for column, values in zip(structure.by_interval, in_unit(structure.by_interval, unit).values(), strict=True):
        mnemonic, own_unit, description = _CURVES[column]
        las.append_curve(mnemonic, values, own_unit.format(length), description)
    for mnemonic, own_unit, value, description in (
        ("PROG", "", f"lithoseg {__version__}", "Program"),
        ("MODEL", "", (summary["model"] or {}).get("model"), "Segmentation model"),
        ("FILE", "", summary["source"], "Image log"),
        ("CHAN", "", summary["channel"], "Image channel"),
        ("DIAM", "MM", summary["diameter_mm"], "Hole diameter"),
        ("TCAP", "", TERZAGHI_CAP, "Largest Terzaghi weight"),
    ):
        if value is not None:
            las.params.append(lasio.HeaderItem(mnemonic, own_unit, _las_text(value), description))
    start, stop, step = (f"{value:.6f}" for value in (depths[0], depths[-1], structure.window_m / RESULT_UNITS[unit]))
    with path.open("w", encoding="ascii", newline="\r\n") as file:
        las.write(file, version=2, STRT=start, STOP=stop, STEP=step, fmt="%.6f", len_numeric_field=13)


def _las_text(value: object) -> str:
    """LAS is printable ASCII with no way to escape, and a colon ends a value."""
    return re.sub(r"[^ -~]|:", "_", str(value))
