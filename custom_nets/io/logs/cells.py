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

from custom_nets.io.logs.image_log import Floats, check_limit
from custom_nets.utils.conventions import LithosegError

Line = tuple[int, str]
"""A line's number, from 1, and its text."""
Row = tuple[int, list[str]]
"""The number of a row's first line, and its cells."""

# Asterisks are Fortran's overflow, and 1.#IND is NaN on Windows.
_EMPTY = re.compile(r"[-–—]*|\*+|#?n/?a|\(?null\)?|none|-?1\.#[a-z]+\d*", re.I)
_WORD = re.compile(r'"[^"]*"|\S+(?:\s+[(\[](?!null)[^)\]]*[)\]])?', re.I)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,.' ])\d{3}(?:\1\d{3})*(?!\1)([.,]\d*)?")
_BLOCK_CELLS = 2**18


@dataclass(frozen=True)
class Dialect:
    """The separator, None for any white space, and the decimal mark, None where the file has shown none."""

    separator: str | None
    decimal: str | None = None

    @classmethod
    def shown_by(cls, lines: Sequence[Line], separator: str | None) -> Dialect:
        """With the decimal mark of a sample of rows. A number such as 1,234 counts only if there is no plainer one."""
        cells = (cell for _, text in lines for cell in cls(separator).split(text))
        numbers = [cell for cell in cells if re.fullmatch(r"[-+−]?[\d.,]*[.,]\d+(?:[eE][-+]?\d+)?", cell)]
        plain = [cell for cell in numbers if not re.fullmatch(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}", cell)]
        marks = [max(",.", key=cell.rfind) for cell in plain or numbers]
        in_doubt = not marks or (not plain and separator == "," and "." not in marks)
        return cls(separator, None if in_doubt else max(".,", key=marks.count))

    def rows(self, lines: Sequence[Line]) -> Iterator[Row]:
        """A quoted cell may go on over several lines. Among words, a unit in brackets stays with its name."""
        if self.separator is None:
            yield from ((number, [word.strip('"') for word in _WORD.findall(text)]) for number, text in lines)
            return
        reader = csv.reader((text + "\n" for _, text in lines), delimiter=self.separator, skipinitialspace=True)
        while reader.line_num < len(lines):
            yield lines[reader.line_num][0], [" ".join(cell.split()) for cell in next(reader)]

    def split(self, text: str) -> list[str]:
        """The cells of one line."""
        return next(self.rows([(0, text)]))[1]

    def number(self, cell: str) -> float | None:
        """The value of a cell: NaN if it is empty, None if it is text or may mean two numbers."""
        if _EMPTY.fullmatch(cell):
            return math.nan
        cell = cell.replace("−", "-").rstrip("°\N{REPLACEMENT CHARACTER}")
        if grouped := _GROUPED.fullmatch(cell):
            mark, lone = grouped[1], not grouped[2] and cell.count(grouped[1]) == 1
            if lone and mark == "," and self.decimal is None:
                return None
            if not (lone and mark == (self.decimal or ".")):
                cell = cell.replace(mark, "")
        with suppress(ValueError):
            return None if "_" in cell else float(cell.replace(",", "."))
        return None

    def texts(self, cells: Iterable[str]) -> int:
        """How many cells are neither a number nor empty."""
        return sum(self.number(cell) is None for cell in cells)

    @staticmethod
    def count(cells: Iterable[str]) -> int:
        """How many cells hold a number, with either decimal mark."""
        return sum(math.isfinite(value) for value in map(Dialect(None, ",").number, cells) if value is not None)

    def values(self, path: Path, row: Row, width: int, columns: Sequence[int]) -> list[float | None]:
        """The numbers in some `columns` of a row that must have `width` cells."""
        number, cells = row
        if len(cells) < width or any(cells[width:]):
            problem = f"has {len(cells)} values, not {width}" if self.count(cells) else f"is text ({cells[0][:40]!r})"
            raise LithosegError(f"{path}: line {number} {problem}; correct or delete it, or copy the whole file again.")
        if None in (values := [self.number(cells[column]) for column in columns]):
            cell = cells[columns[values.index(None)]][:40]
            raise LithosegError(
                f"{path}: line {number} has {cell!r} for a number; write it as in 1234.5, or leave the cell empty."
            )
        return values


def numbered_lines(path: Path) -> Iterator[Line]:
    """The lines that hold more than spaces."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, 1):
            if text := line.strip(" \n\x1a"):
                yield number, text


def read_numbers(
    path: Path, lines: Iterator[Line], dialect: Dialect, width: int, columns: Sequence[int], exact: Sequence[int]
) -> tuple[NDArray[np.float32], Floats]:
    """Some columns of rows that have `width` cells: `columns` as float32, and `exact` as float64."""
    wanted, rows = [*columns, *exact], 0
    singles, doubles = bytearray(), bytearray()  # They grow in place, where joining blocks would hold the image twice.
    for block in _blocks(lines, dialect, width):
        values = _plain_rows([text for _, text in block], dialect, width, wanted)
        if values is None:
            filled = (row for row in dialect.rows(block) if any(row[1]) or len(row[1]) >= width)
            values = np.array([dialect.values(path, row, width, wanted) for row in filled])
        check_limit(path, rows := rows + len(values), len(columns))
        with np.errstate(over="ignore"):
            singles += values[:, : len(columns)].astype(np.float32).tobytes()
        doubles += values[:, len(columns) :].tobytes()
    if not rows:
        raise LithosegError(f"{path}: it has a header but no rows of numbers; export it again with its data.")
    return np.frombuffer(singles, np.float32).reshape(rows, -1), np.frombuffer(doubles).reshape(rows, len(exact))


def _blocks(lines: Iterator[Line], dialect: Dialect, width: int) -> Iterator[list[Line]]:
    """Notes and empty rows wait for a row of numbers to follow them, so those that end the file are left out."""
    block: list[Line] = []
    while more := list(islice(lines, 1 + _BLOCK_CELLS // width)):
        block += more
        for end in range(len(block), len(block) - len(more), -1):
            cells = dialect.split(block[end - 1][1])
            if dialect.count(cells) or (len(cells) >= width and any(cells) and not dialect.texts(cells)):
                yield block[:end]
                block = block[end:]
                break


def _plain_rows(lines: list[str], dialect: Dialect, width: int, wanted: list[int]) -> Floats | None:
    """What `Dialect.values` gives for each line, at the speed of C; None if a line needs its care."""
    mark, numeric = dialect.separator, set(wanted)
    if dialect.decimal == ",":
        if mark == "," or any("." in line for line in lines):
            return None
        lines = [line.replace(",", ".") for line in lines]
    cells = dialect.split(lines[0])
    if len(cells) < width:
        return None
    # With a field for each cell, NumPy checks the length of every row.
    fields = np.dtype([("", float if column in numeric else "U1") for column in range(len(cells))])
    for attempt in (lines, (_with_nans(line, mark or " ") for line in lines)):
        with suppress(ValueError):
            table = np.loadtxt(attempt, fields, delimiter=mark, comments=None, quotechar='"', ndmin=1)
            # Cells beyond `width` must be empty, or the "nan" that stands for that.
            if all(np.isin(table[f"f{beyond}"], ("", " ", "n")).all() for beyond in range(width, len(cells))):
                return np.array([table[f"f{column}"] for column in wanted]).T
    return None


def _with_nans(line: str, mark: str) -> str:
    line = mark + line + mark
    for empty in [f"{mark}NA{mark}", *[mark + mark] * (mark != " ")]:
        while empty in line:
            line = line.replace(empty, f"{mark}nan{mark}")
    return line[1:-1]
