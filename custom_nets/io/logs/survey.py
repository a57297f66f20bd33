"""A well's deviation survey, from CSV."""

from __future__ import annotations

import logging
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from custom_nets.io.logs.cells import read_numbers
from custom_nets.io.logs.image_log import is_null, reading
from custom_nets.io.logs.table import Table, read_table
from custom_nets.utils.conventions import LithosegError

_INCLINATION = r"(?:hole|well)?[ _]?(?:inc|incl|inclin|inclination|dev|devi|deviation|hdev|sdev|tilt|drift)"
_AZIMUTH = r"(?:hole|well|true|grid)?[ _]?(?:az|azi|azm|azim|azimuth|haz|hazi|hazim|bearing)"
_WELL = r"(?:well|wellbore|hole|borehole)[ _]?(?:name|id)?|uwi|bhid"
_RANGES = (("depth", 0, np.inf), ("inclination", 0, 180), ("azimuth", -180, 360))


@dataclass(frozen=True)
class Survey:
    """Stations by rising measured depth. Inclination is from the vertical, and azimuth from north, 0° up to 360°."""

    path: Path
    depth_m: NDArray[np.float64]
    inclination_deg: NDArray[np.float64]
    azimuth_deg: NDArray[np.float64]


def read_survey(path: Path) -> Survey:
    """Reads and checks the columns of measured depth, inclination and azimuth."""
    with reading(path):
        table = read_table(path)
        columns = _columns(table)
        _check_one_well(table)
        _, stations = read_numbers(path, table.lines(), table.dialect, len(table.names), [], columns)
    stations[is_null(stations)] = np.nan
    for at in (1, 2):
        if re.search(r"(?<![a-z])rad", f"{table.names[columns[at]]} {table.unit(columns[at])}", re.I):
            stations[:, at] = np.degrees(stations[:, at])
    stations[(stations[:, 1] == 0) & np.isnan(stations[:, 2]), 2] = 0  # A vertical hole has no azimuth.
    missing = np.isnan(stations)
    partial = np.count_nonzero(missing.any(axis=1) & ~missing.all(axis=1))
    stations = stations[~missing.any(axis=1)]
    if len(stations) <= partial:
        name = _RANGES[missing.sum(axis=0).argmax()][0]
        raise LithosegError(f"{path}: the {name} is missing from too many of its stations; fill it in.")
    if partial:
        logging.getLogger(__name__).warning("%s: stations left out for a missing value: %d.", path, partial)
    for values, (name, least, most) in zip(stations.T, _RANGES, strict=True):
        if len(wrong := stations[(outside := (values < least) | (values > most))]):
            raise LithosegError(
                f"{path}: the {name} at depth {wrong[0, 0]:g} is {values[outside][0]:g}, outside {least} to {most}; "
                "correct it, or check the columns' names."
            )
    stations[:, 2] %= 360
    depth, inclination, azimuth = np.unique(stations, axis=0).T
    if len(twice := depth[1:][np.diff(depth) == 0]):
        raise LithosegError(f"{path}: depth {twice[0]:g} has two different stations; keep one survey of one well.")
    return Survey(path, depth * table.metres_per_unit(columns[0]), inclination.copy(), azimuth.copy())


def _columns(table: Table) -> list[int]:
    found = {
        "measured depth (MD or DEPTH)": table.depth_column,
        "inclination (INC or DEVI)": _column(table, _INCLINATION),
        "azimuth (AZI or AZIM)": _column(table, _AZIMUTH),
    }
    for name, column in found.items():
        if column is None:
            raise LithosegError(f"{table.path}: no column is named as the {name}; name it so in a header row.")
    return [column for column in found.values() if column is not None]


def _column(table: Table, pattern: str) -> int | None:
    """Of several, such as azimuths from grid north and from true north, the true one or else the first."""
    found = [at for at, name in enumerate(table.names) if re.match(rf"\W*{pattern}(?![a-z])", name, re.I)]
    return min(found, key=lambda at: not re.search("true|[ _]tn", table.names[at], re.I), default=None)


def _check_one_well(table: Table) -> None:
    for at, name in enumerate(table.names):
        if re.fullmatch(_WELL, name, re.I):
            wells = {
                cell.upper() for _, text in table.lines() for cell in table.dialect.split(text)[at : at + 1] if cell
            }
            if len(wells) > 1:
                raise LithosegError(f"{table.path}: its column {name} names {len(wells)} wells; keep the rows of one.")
