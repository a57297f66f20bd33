"""Lines of delimited text to numbers, for CSV and LAS alike."""

from __future__ import annotations

import csv
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from custom_nets.io.logs.image_log import check_limit
from custom_nets.utils.conventions import LithosegError

Line = tuple[int, str]
"""A line's number, from 1, and its text."""

_EMPTY = {"", "-", "--", "–", "—", "na", "n/a", "#n/a", "null", "none"}
_WORD = re.compile(r'"[^"]*"|\S+(?:\s+[(\[][^)\]]*[)\]])?')
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,.' \u00a0\u202f])\d{3}(?:\1\d{3})*(?!\1)([.,]\d*)?")
_BLOCK_CELLS = 2**19


@dataclass(frozen=True)
class Dialect:
    """The separator, None for any white space, and the decimal mark, None where the file has shown none."""

    separator: str | None
    decimal: str | None = None

    def split(self, line: str) -> list[str]:
        """The cells of a line. Among words, a unit in brackets stays with its name."""
        if self.separator is None:
            return [word.strip('"') for word in _WORD.findall(line)]
        return [cell.strip() for cell in next(csv.reader([line], delimiter=self.separator, skipinitialspace=True))]

    def number(self, cell: str) -> float | None:
        """The value of a cell: NaN if it is empty, None if it is text or may mean two numbers."""
        if cell.lower() in _EMPTY:
            return math.nan
        cell = cell.replace("−", "-").removesuffix("°")
        if grouped := _GROUPED.fullmatch(cell):
            mark, lone = grouped[1], not grouped[2] and cell.count(grouped[1]) == 1
            if lone and mark == "," and self.decimal is None:
                return None
            if not (lone and mark == (self.decimal or ".")):
                cell = cell.replace(mark, "")
        try:
            return None if "_" in cell else float(cell.replace(",", "."))
        except ValueError:
            return None

    @staticmethod
    def count(cells: Iterable[str]) -> int:
        """How many cells hold a number, with either decimal mark."""
        return sum(math.isfinite(value) for value in map(Dialect(None, ",").number, cells) if value is not None)


def numbered_lines(path: Path) -> Iterator[Line]:
    """The lines that hold more than spaces."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, 1):
            if text := line.strip(" \n\x1a"):
                yield number, text


def decimal_mark(cells: Sequence[str], separator: str | None) -> str | None:
    """The decimal mark that a sample of cells shows."""
    numbers = [cell for cell in cells if re.fullmatch(r"[-+−]?[\d.,]*[.,]\d+(?:[eE][-+]?\d+)?", cell)]
    plain = [cell for cell in numbers if not re.fullmatch(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}", cell)]
    marks = [max(",.", key=cell.rfind) for cell in plain or numbers]
    if not marks or (not plain and separator == "," and "." not in marks):
        return None
    return max(".,", key=marks.count)


def read_numbers(
    path: Path, lines: Iterator[Line], dialect: Dialect, width: int, columns: Sequence[int], exact: Sequence[int]
) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    """Some columns of rows that have `width` cells: `columns` as float32, and `exact` as float64."""
    wanted, rows, doubles = [*columns, *exact], 0, []
    singles = bytearray()  # It grows in place, where joining blocks would hold the image twice.
    while block := list(islice(lines, 1 + _BLOCK_CELLS // width)):
        check_limit(path, rows := rows + len(block), len(columns))
        values = _plain_rows([text for _, text in block], dialect, width, wanted)
        if values is None:
            values = np.array([_row(path, line, dialect, width, wanted) for line in block])
        with np.errstate(over="ignore"):
            singles += values[:, : len(columns)].astype(np.float32).tobytes()
        doubles.append(values[:, len(columns) :].copy())
    if not rows:
        raise LithosegError(f"{path}: it has a header but no rows of numbers; export it again with its data.")
    return np.frombuffer(singles, np.float32).reshape(rows, len(columns)), np.concatenate(doubles)


def _plain_rows(lines: list[str], dialect: Dialect, width: int, wanted: list[int]) -> NDArray[np.float64] | None:
    """What `_row` gives for each line, at the speed of C; None if a line needs its care."""
    mark = dialect.separator
    if dialect.decimal == ",":
        if mark == "," or any("." in line for line in lines):
            return None
        lines = [line.replace(",", ".") for line in lines]
    if mark is None:
        regular = all(len(line.split()) == width for line in lines)
    else:
        regular = all(line.rstrip(mark).count(mark) < width <= line.count(mark) + 1 for line in lines)
        regular = regular and not any('"' in line and len(dialect.split(line)) < width for line in lines)
        lines = [_with_nans(line, mark) for line in lines]
    if regular:
        with suppress(ValueError):
            return np.loadtxt(lines, delimiter=mark, usecols=wanted, comments=None, quotechar='"', ndmin=2)
    return None


def _with_nans(line: str, mark: str) -> str:
    line = mark + line + mark
    for empty in (mark + mark, f"{mark}NA{mark}"):
        while empty in line:
            line = line.replace(empty, f"{mark}nan{mark}")
    return line[1:-1]


def _row(path: Path, line: Line, dialect: Dialect, width: int, wanted: list[int]) -> list[float | None]:
    cells = dialect.split(line[1])
    if len(cells) < width or any(cells[width:]):
        raise LithosegError(
            f"{path}: line {line[0]} has {len(cells)} values, not {width}; correct it, or copy the whole file again."
        )
    values = [dialect.number(cells[column]) for column in wanted]
    if None in values:
        cell = cells[wanted[values.index(None)]][:40]
        raise LithosegError(
            f"{path}: line {line[0]} has {cell!r} for a number; write it as in 1234.5, or leave the cell empty."
        )
    return values
