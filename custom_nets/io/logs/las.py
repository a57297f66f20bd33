"""LAS files whose image is a family of numbered curves. lasio reads the header; its data reader is too slow."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from custom_nets.io.logs.cells import Dialect, Line, numbered_lines, read_numbers
from custom_nets.io.logs.curves import Curve, Frame, is_depth, is_wanted
from custom_nets.io.logs.image_log import ImageLog, is_null
from custom_nets.io.logs.sectors import find_sectors
from custom_nets.utils.conventions import LithosegError

_DATA = re.compile(r"\s*~(A|LOG_DATA)", re.I)
_TITLES = {"V": "~V", "W": "~W", r"C(?!ORE|\w*_(PAR|DATA))|LOG_DEF": "~C", "": "~O"}
"""lasio knows few spellings of a section's title. What is not needed becomes free text."""
_DATE_OR_SIGN = re.compile(r"(?<!\S)(\d+-\w+-\d+(?![\d.-])\S*)|(?<=\d)(?=-)|(?<=\d)(?=\*)|(?<=\*)(?=[-\d])")
_MOST_HEADER_LINES = 100_000


def read_las(path: Path, channel: str | None) -> tuple[ImageLog, list[Frame]]:
    """The rows in the file's order, and the curves that say where they are."""
    lines = numbered_lines(path)
    header = _header(path, lines)
    names, units = [one.original_mnemonic for one in header.curves], list(map(_unit, header.curves))
    sectors = find_sectors(path, names, channel)
    units[0] = units[0] or _unit(header.well.get("STRT"))
    by_depth = is_depth(names[0], units[0])
    wanted = [at for at, name in enumerate(names) if by_depth and (not at or is_wanted(name, units[at]))]

    version, null = header.version, _value(header.well, "NULL")
    separator = {"COMMA": ",", "TAB": "\t"}.get(_value(version, "DLM").upper())
    data = takewhile(lambda line: line[1][0] != "~", lines)
    rows: Iterator[Line] = (line for line in data if line[1].lstrip()[:1] not in "#")
    if separator is None:
        rows = _whole_rows(rows, len(names), wrapped=_value(version, "WRAP").upper() == "YES")
    sample = list(islice(rows, 8))
    dialect = Dialect.shown_by(sample, separator)
    values, exact = read_numbers(path, chain(sample, rows), dialect, len(names), sectors.columns, wanted)
    log = sectors.log(path, values, declared := Dialect(None).number(null))
    exact[is_null(exact, declared)] = np.nan
    frame = [Curve(names[at], units[at], exact[:, i], header.curves[at].descr) for i, at in enumerate(wanted)]
    depth, stop = exact[:, :1][~np.isnan(exact[:, :1])], Dialect(None).number(_value(header.well, "STOP"))
    if stop and len(depth) > 1 and not is_null(np.array([stop]), declared)[0]:
        slack = 2 * np.ptp(depth) / len(depth)
        if not depth.min() - slack <= stop <= depth.max() + slack:
            log = log.noting(f"its rows end at {depth[-1]:g}, short of its STOP of {stop:g}; it may be truncated.")
    return log, [frame] * by_depth


def _header(path: Path, lines: Iterator[Line]) -> Any:
    """Consumes `lines` up to the first row of data."""
    import lasio

    kept = ["~W"]  # Without such a section lasio would say metres.
    for _, text in islice(lines, _MOST_HEADER_LINES):
        if _DATA.match(text):
            # Given a string, lasio may take it for an address and fetch it.
            return lasio.read(io.StringIO("\n".join(kept) + "\n"), ignore_data=True, ignore_header_errors=True)
        kept.append(next((new for old, new in _TITLES.items() if re.match(rf"\s*~(?:{old})", text, re.I)), text))
    raise LithosegError(f"{path}: it has no ~A section, so it is truncated or no well log; export it as LAS in UTF-8.")


def _unit(item: Any) -> str:
    """lasio gives the second dot of ``DEPT..1IN`` to the name, and the word of ``0.1 in`` to the value."""
    unit = "." * (item.original_mnemonic.endswith(".") and item.unit[:1].isdigit()) + item.unit
    return f"{unit} {item.value}" if re.fullmatch(r"[\d./]+", unit) else unit


def _value(section: Any, mnemonic: str) -> str:
    return str(section.get(mnemonic).value).strip()


def _whole_rows(lines: Iterator[Line], width: int, wrapped: bool) -> Iterator[Line]:
    """One line for each depth, with a space between values that fixed columns have run together."""
    start, row, count = 0, "", 0
    for number, text in lines:
        if (cells := len(text.split())) < width:
            cells = len((text := _DATE_OR_SIGN.sub(r"\1 ", text)).split())
        start, row, count = start or number, f"{row} {text}", count + cells
        if count >= width or not wrapped:
            yield start, row
            start, row, count = 0, "", 0
    if row:
        yield start, row
