"""A well's deviation survey, from CSV."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from custom_nets.io.logs.cells import Dialect
from custom_nets.io.logs.image_log import Floats, is_null, reading
from custom_nets.io.logs.names import VERTICAL, depth_tail, metres_per_unit, unit_length_m
from custom_nets.io.logs.table import Rows, Table, read_table
from custom_nets.utils.conventions import LithosegError

_MEASURED = "measured$"  # With "Depth" in the row below.
_MINING_DEPTH = r"(?:at|distance)(?=$|\W*[(\[])"
_INCLINATION = r"(?:hole|well)?[ _]?(?:inc|incl|inclin|inclination|dev|devi|deviation|hdev|sdev|tilt|drift)"
_DIP = r"(?:hole)?[ _]?(?:dip|plunge)"
_AZIMUTH = r"(?:hole|well|true|grid)?[ _]?(?:az|azi|azm|azim|azimuth|haz|hazi|hazim|bearing)"
_NEEDED = ("measured depth (MD or DEPTH)", "inclination (INC, DEVI or DIP)", "azimuth (AZI or AZIM)")
_RANGES = (("depth", 0, np.inf), ("inclination", 0, 180), ("azimuth", -180, 360))


@dataclass(frozen=True)
class Survey:
    """Stations by rising measured depth. Inclination is from the vertical, and azimuth from north, 0° up to 360°.

    Attributes:
        has_unit: if false, `depth_m` is as the file lists it, and may be in the log's feet.
        notes: what the user should know of how it was read.
    """

    path: Path
    depth_m: Floats
    inclination_deg: Floats
    azimuth_deg: Floats
    has_unit: bool = True
    notes: tuple[str, ...] = ()


def read_survey(path: Path, depth_unit: str | None = None) -> Survey:
    """Reads and checks the measured depths, inclinations and azimuths. `depth_unit` serves if the file names none."""
    with reading(path):
        table = read_table(path, _header)
        if None in (found := _columns(table.names)):
            raise LithosegError(f"{path}: no column is named as the {_NEEDED[found.index(None)]}; name it in a header.")
        stations = _stations(table, columns := [column or 0 for column in found])
    names, notes = [" ".join([table.names[at], *table.units[at : at + 1]]) for at in columns], []
    for at in (1, 2):
        if re.search(r"(?<![a-z])rad", names[at], re.I):
            stations[:, at] = np.degrees(stations[:, at])
    angles = stations[~np.isnan(stations[:, 1]), 1]
    if re.match(rf"\W*{_DIP}", names[1], re.I) or (len(angles) and angles.max() < -5):
        if not (angles < 0).any():
            raise LithosegError(
                f"{path}: its dips are positive, which may mean down or up; "
                "write downward dips as negative, or give the inclination from the vertical as INC."
            )
        stations[:, 1] += 90
        notes.append(f"the angles in {path.name} are taken as dips from the horizontal, with −90° straight down.")
    stations[(stations[:, 1] == 0) & np.isnan(stations[:, 2]), 2] = 0  # A vertical hole has no azimuth.
    missing = np.isnan(stations)
    stations, partial = stations[~missing.any(axis=1)], np.count_nonzero(missing.any(axis=1) & ~missing.all(axis=1))
    if len(stations) <= partial:
        name = _RANGES[missing.sum(axis=0).argmax()][0]
        raise LithosegError(f"{path}: the {name} is missing from too many of its stations; fill it in.")
    notes += [f"stations of {path.name} that lack a value are left out: {partial}."] * bool(partial)
    depth, inclination, azimuth = _checked(path, stations).T.copy()
    unit_m = metres_per_unit(path, _unit(table, columns[0]), depth_unit)
    return Survey(path, depth * (unit_m or 1), inclination, azimuth, unit_m is not None, tuple(notes))


def _header(rows: Rows, dialect: Dialect) -> int | None:
    """The first row that names the most of the three columns. A line of a title has values among its names."""
    titles = (bool(re.search(r"[:=]\W*\d", " ".join(row)) or dialect.count(row)) for row in rows)
    named = [0 if title else 3 - _columns(row).count(None) for row, title in zip(rows, titles, strict=True)]
    return named.index(max(named)) if any(named) else None


def _columns(names: list[str]) -> list[int | None]:
    """Of several, such as azimuths from grid north and from true north, the true one or else the first."""

    def named(pattern: str) -> list[int]:
        return [at for at, name in enumerate(names) if re.match(rf"\W*{pattern}(?![a-z])", name, re.I)]

    depths = [at for at, name in enumerate(names) if depth_tail(name) is not None and not VERTICAL.search(name)]
    depths = sorted(depths + named(_MEASURED)) or named(_MINING_DEPTH)
    found = depths, named(_INCLINATION) or named(_DIP), named(_AZIMUTH)
    return [min(some, key=lambda at: not re.search("true|[ _]tn", names[at], re.I), default=None) for some in found]


def _stations(table: Table, columns: list[int]) -> Floats:
    """(stations, 3). Remarks may stand between the rows, and after the last of the three columns."""
    dialect, lines, stations = table.dialect, list(table.lines()), []
    rows = list(dialect.rows(lines))
    if rows[-1][0] < lines[-1][0] and sum(text.count('"') for number, text in lines if number >= rows[-1][0]) % 2:
        raise LithosegError(f"{table.path}: line {rows[-1][0]} opens a quotation that never ends; remove the mark.")
    table.check_one_well(cells for _, cells in rows)
    for number, cells in rows:
        wanted = ["".join(cells[at : at + 1]) for at in columns]
        if dialect.count(wanted[:1]) or dialect.count(wanted) == 2:
            # A row that decimal commas have split has numbers alone, and more of them than there are names.
            is_split = dialect.count(cells[len(table.names) :]) and not dialect.texts(cells)
            width = len(table.names) if is_split else max(columns) + 1
            stations.append(dialect.values(table.path, (number, cells if is_split else cells[:width]), width, columns))
    values = np.array(stations, float).reshape(-1, 3)
    return np.where(is_null(values), np.nan, values)


def _checked(path: Path, stations: Floats) -> Floats:
    """By rising depth, each once."""
    for values, (name, least, most) in zip(stations.T, _RANGES, strict=True):
        if len(wrong := stations[(outside := (values < least) | (values > most))]):
            raise LithosegError(
                f"{path}: the {name} at depth {wrong[0, 0]:g} is {values[outside][0]:g}, outside {least} to {most}; "
                "correct it, or check the columns' names."
            )
    stations[:, 2] %= 360
    stations = np.unique(stations, axis=0)
    if len(twice := stations[1:][np.diff(stations[:, 0]) == 0]):
        raise LithosegError(f"{path}: depth {twice[0, 0]:g} has two different stations; keep one survey of one well.")
    return stations


def _unit(table: Table, column: int) -> str:
    """The depths' own, or that of the vertical depths or of a dogleg such as °/100 ft. A map's may be another."""
    vertical = [table.unit(at) for at, name in enumerate(table.names) if re.search("tvd|vert.* dep", name, re.I)]
    doglegs = re.findall(r"/ ?\d+ ?([a-z]+|')", " ".join(table.names + table.units), re.I)
    own = re.sub("^depth", "", table.unit(column), flags=re.I).strip()
    return own or next(filter(unit_length_m, vertical + doglegs), "")
