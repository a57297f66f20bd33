"""An image log as a table: a row for each depth, a column for each azimuth."""

from __future__ import annotations

import logging
import re
from collections import deque
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from custom_nets.io.logs.cells import read_numbers
from custom_nets.io.logs.depths import Depths
from custom_nets.io.logs.image_log import MIN_SIDE, ImageLog, check_size, is_null, new_log
from custom_nets.io.logs.names import image_columns
from custom_nets.io.logs.table import Table, read_table
from custom_nets.utils.conventions import LithosegError


def read_csv(path: Path, channel: str | None) -> tuple[ImageLog, Depths | None]:
    """The rows in the file's order, and their depths if it has any."""
    table = read_table(path)
    depth = table.depth_column
    if len(table.names) <= 2:
        return _unnamed(table)
    names = _continued(table.names)
    columns = image_columns(path, names, channel)
    if depth is None:
        if not names[0] or columns == list(range(len(names))):
            return _unnamed(table, columns)
        logging.getLogger(__name__).warning("%s: no column is named DEPTH or MD, so it gives no depths.", path)
    values, exact = read_numbers(
        path, table.lines(), table.dialect, len(names), columns, [] if depth is None else [depth]
    )
    return _log(table, values, depth, exact)


def _continued(names: list[str]) -> list[str]:
    """An empty name continues the one before it, as does the ``AMP.1`` that pandas makes of a repeat."""
    result = ["" if names[0].startswith("Unnamed: ") else names[0]]
    for name in names[1:]:
        repeats = not re.search(r"\d", result[-1]) and re.fullmatch(rf"|{re.escape(result[-1])}\.\d+", name)
        result.append(result[-1] if repeats else name)
    return result


def _unnamed(table: Table, columns: list[int] | None = None) -> tuple[ImageLog, Depths | None]:
    """A table whose values alone can tell whether it starts with row numbers, with depths or with pixels."""
    width = table.width if columns is None else len(table.names)
    check_size(table.path, MIN_SIDE, width)
    wanted = range(width) if columns is None else columns
    values, exact = read_numbers(table.path, table.lines(), table.dialect, width, wanted, range(4))
    if columns is None and np.isnan(values[:, -1]).all():
        values = values[:, :-1]  # Each line ends with a separator.
    start = int(_is_row_number(exact[~np.isnan(exact).all(axis=1)], unnamed=table.names[:1] == [""]))
    depth = start if _is_depth(exact[:, start:]) and start in (*wanted[:2], 0) else None
    if table.depth_column is not None and table.depth_column != depth:
        if not _is_ramp(exact[:, table.depth_column]):
            raise LithosegError(
                f"{table.path}: the column under {table.names[table.depth_column]!r} does not rise or fall as depths "
                "do; correct it, or delete that line."
            )
        depth = table.depth_column
    skipped = start if depth is None else depth + 1
    return _log(table, values[:, sum(column < skipped for column in wanted) :], depth, exact[:, depth or 0 :])


def _log(
    table: Table, values: NDArray[np.float32], depth: int | None, exact: NDArray[np.float64]
) -> tuple[ImageLog, Depths | None]:
    """Drops rows of empty cells. Without depths that would shift the rows below, so only the last ones go."""
    filled = ~np.isnan(np.fmax.reduce(values, axis=1))
    if depth is None:
        last = deque(table.lines(), count) if (count := int(filled[::-1].argmax())) else deque()
        while last and not any(table.dialect.split(last.pop()[1])):
            values = values[:-1]
        return new_log(table.path, values), None
    filled |= ~np.isnan(exact[:, 0])
    log = new_log(table.path, values if filled.all() else values[filled])
    return log, Depths(exact[filled, 0], table.metres_per_unit(depth))


def _is_row_number(first: NDArray[np.float64], unnamed: bool) -> bool:
    """Whether column 0 counts rows. Under an empty name it may start anywhere and skip some, as after a filter."""
    numbers = first[:, 0]
    if unnamed:
        return bool((numbers == numbers.round()).all())
    return bool(
        len(numbers) and numbers[0] in (0, 1) and (np.diff(numbers) == 1).all() and (numbers != first[:, 1]).any()
    )


def _is_depth(first: NDArray[np.float64]) -> bool:
    """Whether column 0 is a ramp, and not one that the image beside it shares."""
    if not _is_ramp(first[:, 0]):
        return False
    apart, within = np.nansum(np.abs(np.diff(first[:, :3])), axis=0)
    return not _is_ramp(first[:, 1]) or bool(apart > 3 * within)


def _is_ramp(values: NDArray[np.float64]) -> bool:
    steps = np.diff(values[~is_null(values)])
    down, up = int((steps > 0).sum()), int((steps < 0).sum())
    return max(down, up) >= max(3, 10 * min(down, up))
