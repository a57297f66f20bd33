"""LAS files whose image is a family of numbered curves."""

from __future__ import annotations

import io
import logging
import re
from collections.abc import Iterator
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from custom_nets.io.logs.cells import Dialect, Line, decimal_mark, numbered_lines, read_numbers
from custom_nets.io.logs.depths import Depths
from custom_nets.io.logs.image_log import ImageLog, is_null, new_log
from custom_nets.io.logs.names import depth_unit, image_columns, metres_per_unit, unit_length_m
from custom_nets.utils.conventions import LithosegError

_DATA = re.compile(r"\s*~(A|LOG_DATA)", re.I)
_TOUCHING = re.compile(r"-(?<=\d-)")
_MOST_HEADER_LINES = 100_000


def read_las(path: Path, channel: str | None) -> tuple[ImageLog, Depths | None]:
    """The rows in the file's order, and their depths unless the index is something else, such as time."""
    lines = numbered_lines(path)
    header = _header(path, lines)
    names = [curve.original_mnemonic for curve in header.curves]
    columns = image_columns(path, names, channel)
    index = header.curves[0]
    unit = index.unit or (header.well["STRT"].unit if "STRT" in header.well else "")
    by_depth = depth_unit(names[0]) is not None or unit_length_m(unit) is not None

    separator = {"COMMA": ",", "TAB": "\t"}.get(_value(header.version, "DLM"))
    rows: Iterator[Line] = takewhile(
        lambda line: line[1][0] != "~", (line for line in lines if line[1].strip()[:1] not in "#")
    )
    if separator is None:
        rows = _whole_rows(rows, len(names), wrapped=_value(header.version, "WRAP") == "YES")
    sample = list(islice(rows, 8))
    cells = [cell for _, text in sample for cell in Dialect(separator).split(text)]
    dialect = Dialect(separator, decimal_mark(cells, separator))
    values, exact = read_numbers(path, chain(sample, rows), dialect, len(names), columns, [0] * by_depth)
    null, stop = (Dialect(None).number(_value(header.well, key)) for key in ("NULL", "STOP"))
    log = new_log(path, values, null)
    if not by_depth:
        return log, None
    depth = exact[~is_null(exact, null)]
    if stop and len(depth) > 1 and not is_null(np.array([stop]), null)[0]:
        slack = 2 * np.ptp(depth) / len(depth)
        if not depth.min() - slack <= stop <= depth.max() + slack:
            logging.getLogger(__name__).warning(
                "%s: its rows end at %g, short of its STOP of %g.", path, depth[-1], stop
            )
    return log, Depths(exact[:, 0], metres_per_unit(path, unit), null)


def _header(path: Path, lines: Iterator[Line]) -> Any:
    """Consumes `lines` up to the first row of data."""
    import lasio

    kept: list[str] = []
    for _, text in islice(lines, _MOST_HEADER_LINES):
        if _DATA.match(text):
            # Given a string, lasio may take it for an address and fetch it.
            return lasio.read(io.StringIO("\n".join(kept) + "\n"), ignore_data=True, ignore_header_errors=True)
        kept.append(re.sub(r"^\s*~[a-z]", lambda title: title[0].strip().upper(), text))
    raise LithosegError(f"{path}: it has no ~A section, so it is truncated or no well log; export it as LAS in UTF-8.")


def _value(section: Any, mnemonic: str) -> str:
    return str(section[mnemonic].value).strip().upper() if mnemonic in section else ""


def _whole_rows(lines: Iterator[Line], width: int, wrapped: bool) -> Iterator[Line]:
    """One line for each depth, with a space between values that fixed columns have run together."""
    parts: list[str] = []
    count = start = 0
    for number, text in lines:
        text = _TOUCHING.sub(" -", text)
        if not wrapped:
            yield number, text
            continue
        start = start if parts else number
        parts.append(text)
        if (count := count + len(text.split())) >= width:
            yield start, " ".join(parts)
            parts, count = [], 0
    if parts:
        yield start, " ".join(parts)
