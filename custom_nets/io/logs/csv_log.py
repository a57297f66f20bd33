"""An image log as a table: a row for each depth and a column for each azimuth, or a line for each sector."""

from __future__ import annotations

import re
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from custom_nets.io.logs.cells import read_numbers
from custom_nets.io.logs.curves import Curve, Frame
from custom_nets.io.logs.image_log import MIN_SIDE, Floats, ImageLog, check_size, is_null
from custom_nets.io.logs.names import choose, depth_among
from custom_nets.io.logs.sectors import Sectors, find_sectors
from custom_nets.io.logs.table import WELL, Table, image_header, read_table
from custom_nets.utils.conventions import LithosegError


def read_csv(path: Path, channel: str | None) -> tuple[ImageLog, list[Frame]]:
    """The rows in the file's order, and their depths if it has any."""
    table = read_table(path, image_header)
    table.check_one_well(table.dialect.split(text) for _, text in islice(table.lines(), 0, None, 50))
    names, depth = _names(table), depth_among(table.names)
    if depth is not None and (columns := _columns_of_sector_lines(table, depth)):
        return _by_sector_lines(table, depth, columns, channel)
    if len(names) <= 2:
        return _unnamed(table, Sectors(list(range(len(table.sample[0])))), len(table.sample[0]))
    sectors = find_sectors(path, names, channel)
    if depth is None and (not names[0] or len(sectors.columns) == len(names)):
        return _unnamed(table, sectors, len(names))
    exact = [] if depth is None else [depth]
    values, depths = read_numbers(path, table.lines(), table.dialect, len(names), sectors.columns, exact)
    if depth is None:
        return sectors.log(path, values).noting("no column is named DEPTH or MD, so it gives no depths."), []
    return _at_depths(table, sectors, values, depth, depths[:, 0])


def _names(table: Table) -> list[str]:
    """The names, each with what the row of units says of its azimuth.

    An empty name continues the one before it, as does the ``AMP.1`` that pandas makes of a repeat.
    """
    azimuths_below = table.dialect.count(table.units) >= MIN_SIDE
    names: list[str] = []
    for name, _ in zip_longest(table.names, table.units if azimuths_below else [], fillvalue=""):
        before = names[-1] if names and (azimuths_below or not re.search(r"\d", names[-1])) else None
        repeats = before is not None and re.fullmatch(rf"|{re.escape(before)}\.\d+", name)
        names.append(names[-1] if repeats else re.sub(r"^Unnamed: 0$", "", name))
    for at, unit in enumerate(table.units[: len(names)]):
        if azimuths_below or (re.match("deg|°", unit, re.I) and table.dialect.count([names[at]])):
            names[at] += f" {unit}"
    return names


def _at_depths(
    table: Table, sectors: Sectors, values: NDArray[np.float32], column: int, depths: Floats
) -> tuple[ImageLog, list[Frame]]:
    """Drops the rows that are wholly empty."""
    filled = ~np.isnan(np.fmax.reduce(values, axis=1)) | ~np.isnan(depths)
    name = table.names[column] if column == depth_among(table.names) else "DEPTH"
    depth = Curve(name, table.unit(column), depths[filled])
    return sectors.log(table.path, values if filled.all() else values[filled]), [[depth]]


def _columns_of_sector_lines(table: Table, depth: int) -> list[int]:
    """The columns of values, if there are too few for an image and each depth has many lines."""
    named = [at for at, name in enumerate(table.names) if name and at != depth and not WELL.fullmatch(name)]
    columns = [at for at in named if not table.dialect.texts(table.sample[0][at : at + 1])]
    depths = {"".join(row[depth : depth + 1]) for row in table.sample} - {""}
    is_narrow = len(table.sample[0]) <= len(table.names) + 1 and len(columns) < MIN_SIDE
    return columns if is_narrow and len(table.sample) >= (MIN_SIDE - 1) * len(depths) else []


def _by_sector_lines(table: Table, depth: int, columns: list[int], channel: str | None) -> tuple[ImageLog, list[Frame]]:
    """As Techlog exports an image: each depth has a line for each sector, and stands on all of them or the first."""
    path, names = table.path, table.names
    azimuth = [at for at in columns if len(columns) > 1 and re.fullmatch(r"(?i)(azi(muth)?|angle)\b.*", names[at])][:1]
    images = [at for at in columns if at not in azimuth]
    image = images[choose(path, [([re.sub(r"\s*[(\[].*", "", names[at])], 0) for at in images], channel)]
    values, depths = read_numbers(path, table.lines(), table.dialect, len(names), [image, *azimuth], [depth])
    filled = ~np.isnan(values[:, 0]) | ~np.isnan(depths[:, 0])
    values, depths = values[filled], depths[filled, 0]
    starts = np.flatnonzero(~np.isnan(depths) & (depths != np.r_[np.nan, depths[:-1]]))
    lines = np.diff(starts, append=len(depths))
    # Rounded depths give several rows one value, so the sectors are what the usual counts of lines have in common.
    counts, times = np.unique(lines, return_counts=True)
    width = np.gcd.reduce(counts[(times == times.max()) | (times > 1 + times.max() / 20)])
    if (odd := lines % width).any():
        raise LithosegError(
            f"{path}: depth {depths[starts[odd.argmax()]]:.10g} has {lines[odd.argmax()]} lines, where others have "
            f"{width}; export it again, with a line for every sector."
        )
    values, sectors = values[starts[0] :].reshape(-1, width, values.shape[1]), Sectors(list(range(width)))
    if azimuth and np.ptp(values[0, :, 1]) > 0:
        sectors = find_sectors(path, [f"{angle:g} deg" for angle in values[0, :, 1]], None)
    return _at_depths(table, sectors, values[:, sectors.columns, 0], depth, np.repeat(depths[starts], lines // width))


def _unnamed(table: Table, sectors: Sectors, width: int) -> tuple[ImageLog, list[Frame]]:
    """A table whose values alone can tell whether it starts with row numbers, with depths or with pixels."""
    check_size(table.path, MIN_SIDE, width)
    values, exact = read_numbers(table.path, table.lines(), table.dialect, width, sectors.columns, range(4))
    if len(table.names) <= 2 and np.isnan(values[:, -1]).all():
        values = values[:, :-1]  # Each line ends with a separator.
    start = int(_is_row_number(exact[~np.isnan(exact).all(axis=1)], unnamed=table.names[:1] == [""]))
    depth = start if _is_depth(exact[:, start:]) and start in (*sectors.columns[:2], 0) else None
    if (named := depth_among(table.names)) is not None and named != depth:
        depth = named
        if not _is_ramp(exact[:, named]):
            raise LithosegError(
                f"{table.path}: the column under {table.names[named]!r} does not rise or fall as depths do; "
                "correct it, or delete that line."
            )
    if skipped := sum(column < (start if depth is None else depth + 1) for column in sectors.columns):
        values, sectors = values[:, skipped:], Sectors(sectors.columns[skipped:])
    if depth is None:
        return sectors.log(table.path, values), []
    return _at_depths(table, sectors, values, depth, exact[:, depth])


def _is_row_number(first: Floats, unnamed: bool) -> bool:
    """Whether column 0 counts rows. Under an empty name it may start anywhere and skip some, as after a filter."""
    numbers = first[:, 0]
    if unnamed:
        return bool((numbers == numbers.round()).all())
    return bool(
        len(numbers) and numbers[0] in (0, 1) and (np.diff(numbers) == 1).all() and (numbers != first[:, 1]).any()
    )


def _is_depth(first: Floats) -> bool:
    """Whether column 0 is a ramp, and not one that the image beside it shares."""
    if not _is_ramp(first[:, 0]):
        return False
    apart, within = np.nansum(np.abs(np.diff(first[:, :3])), axis=0)
    return not _is_ramp(first[:, 1]) or bool(apart > 3 * within)


def _is_ramp(values: Floats) -> bool:
    steps = np.diff(values[~is_null(values)])
    down, up = int((steps > 0).sum()), int((steps < 0).sum())
    return max(down, up) >= max(3, 10 * min(down, up))
