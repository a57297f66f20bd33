"""A log's picks and densities, as CSV and LAS."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets import __version__
from custom_nets.analysis.log.density import TERZAGHI_CAP, Indices
from custom_nets.analysis.log.dips import Hole
from custom_nets.analysis.log.structure import Structure
from custom_nets.analysis.log.summary import Table
from custom_nets.io.logs import LasItem, write_las
from custom_nets.io.tables import write_table

_CURVES = {
    "imaged_share": ("IMAGED", "V/V", "Share of the wall that was imaged"),
    "pick_count": ("PICKS", "", "Picks centred on the logged length"),
    "logged_m": ("LOGGED", "M", "Length with enough wall to pick a plane"),
    "p10_per_m": ("P10", "1/M", "Fractures per logged length"),
    "p10_corrected_per_m": ("P10C", "1/M", "P10 with the Terzaghi correction"),
    "p21_per_m": ("P21", "M/M2", "Trace length per imaged wall area"),
    "p21_per_1000_px": ("P21PX", "1/KPX", "Pixels of trace length per 1000 imaged pixels"),
    "areal_porosity": ("PHIF", "V/V", "Areal fracture porosity"),
}


def write_picks(path: Path, picks: Table, structure: Structure) -> None:
    """The picks with their `set`, which is empty for those in none."""
    write_table(path, {**picks, "set": np.array([str(number or "") for number in structure.set_numbers])})


def write_density(path: Path, structure: Structure, hole: Hole, file_rows: Indices | None) -> None:
    """An interval holds its top and not its bottom. Its rows are those of the mask's file."""
    edges = structure.edge_rows
    rows = edges if file_rows is None else np.searchsorted(np.sort(file_rows), edges)
    table: dict[str, NDArray[Any]] = {"top_row": rows[:-1], "bottom_row": rows[1:]}
    if structure.edge_depths_m is not None and (ends_m := hole.depth_m(edges[[0, -1]].astype(float))) is not None:
        depths_m = structure.edge_depths_m.clip(*ends_m)
        table |= {"top_m": depths_m[:-1], "bottom_m": depths_m[1:]}
    # Four decimals would leave one digit of a hairline's porosity.
    porosity = ["" if np.isnan(share) else f"{share:.6f}" for share in structure.by_interval["areal_porosity"]]
    write_table(path, table | structure.by_interval | {"areal_porosity": np.array(porosity)})


def write_density_las(path: Path, name: str, structure: Structure, summary: Mapping[str, Any]) -> None:
    """The densities of a log with depths. Each holds from its depth down to the next."""
    assert structure.edge_depths_m is not None and structure.window_m is not None
    depth = LasItem("DEPT", "M", structure.edge_depths_m[:-1], "Measured depth of the top of the interval")
    curves = [
        LasItem(mnemonic, unit, structure.by_interval[column], description)
        for column, (mnemonic, unit, description) in _CURVES.items()
        if column in structure.by_interval
    ]
    parameters = [
        LasItem("PROG", "", f"lithoseg {__version__}", "Program"),
        LasItem("MODEL", "", (summary["model"] or {}).get("model"), "Segmentation model"),
        LasItem("FILE", "", summary["source"], "Image log"),
        LasItem("CHAN", "", summary["channel"], "Image channel"),
        LasItem("DIAM", "MM", summary["diameter_mm"], "Hole diameter"),
        LasItem("TCAP", "", TERZAGHI_CAP, "Largest Terzaghi weight"),
    ]
    write_las(path, name, depth, structure.window_m, curves, parameters)
