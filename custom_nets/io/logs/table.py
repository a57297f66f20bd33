"""Finds the header, the units and the rows in a CSV file as people save it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from custom_nets.io.logs.cells import Dialect, Line, decimal_mark, numbered_lines
from custom_nets.io.logs.image_log import MIN_SIDE
from custom_nets.io.logs.names import depth_unit, metres_per_unit, unit_length_m
from custom_nets.utils.conventions import LithosegError

_SAMPLE_LINES = 200
_MOST_SAMPLE_LINES = 20_000  # Rows of nulls show no layout, and a log can start with many.
_SEPARATORS = ("\t", ";", ",", "|", None)
_TITLED_UNIT = re.compile(r"(?:(?:^\W*|depths?\W+)(?:units?|in)\W+|^(?=\w+[,;\t]))(\w+)", re.I | re.M)


@dataclass(frozen=True)
class Table:
    """The layout of a file. `names` and `units` are empty without such a row; `width` is that of the first row."""

    path: Path
    dialect: Dialect
    title: str
    names: list[str]
    units: list[str]
    first_line: int
    width: int

    @property
    def depth_column(self) -> int | None:
        """The first column that is named as a measured depth."""
        return next((index for index, name in enumerate(self.names) if depth_unit(name) is not None), None)

    def unit(self, column: int) -> str:
        """What the units row says of a column."""
        return "".join(self.units[column : column + 1])

    def metres_per_unit(self, column: int) -> float:
        """The unit of a column of depths, from its name, the units row or else the title."""
        tail = depth_unit("".join(self.names[column : column + 1])) or ""
        stated = [tail if unit_length_m(tail) or re.search(r"[(\[]", tail) else "", self.unit(column)]
        titled = _TITLED_UNIT.findall(self.title)
        return metres_per_unit(self.path, *(stated if any(stated) else ["", *filter(unit_length_m, titled)]))

    def lines(self) -> Iterator[Line]:
        """The rows of data, without comments, repeats of the header and notes at the end."""
        note = None
        for number, text in numbered_lines(self.path):
            if number < self.first_line:
                continue
            if not text[0].isdigit():
                cells = self.dialect.split(text)
                if _is_comment(text) or (any(cells) and _trimmed(cells) in (self.names, self.units)):
                    continue
                if not any(self.dialect.count([cell]) for cell in cells):
                    if any(self.dialect.number(cell) is None for cell in cells):
                        note = note or (number, text)
                        continue
                    if note or len(cells) < self.width:
                        continue
            if note:
                raise LithosegError(
                    f"{self.path}: line {note[0]} is text ({note[1][:40]!r}) among the rows; delete it."
                )
            yield number, text


def read_table(path: Path) -> Table:
    """Works out the layout from the first lines."""
    sample, probes = [], []
    for line in islice(numbered_lines(path), _MOST_SAMPLE_LINES):
        sample.append(line)
        probes += [line[1]] * bool(re.search(r"\d", line[1]))
        if len(probes) == _SAMPLE_LINES:
            break
    dialect = max(map(Dialect, _SEPARATORS), key=lambda one: max([0, *map(one.count, map(one.split, probes[-3:]))]))
    rows = [dialect.split(text.lstrip("# ") if _is_comment(text) else text) or [""] for _, text in sample]
    header = _header(rows, dialect)
    below = range(0 if header is None else header + 1, len(rows))
    data = (at for at in below if not _is_comment(sample[at][1]) and _is_data(rows[at], dialect, header is not None))
    first = next(data, None)
    if first is None:
        raise LithosegError(f"{path}: it has no rows of numbers; save the table, with its data, as CSV in UTF-8.")
    units = [] if header is None else next((row for row in rows[header + 1 : first] if any(row)), [])
    start = first
    while start > below[0] and all(dialect.number(cell) is not None for cell in rows[start - 1]):
        start -= 1  # Rows of nulls are data.
    if start and header is None:
        # Empty cells below a title only set it apart, and a lone number belongs to it.
        start = next(at for at in range(start, first + 1) if len(_trimmed(rows[at])) >= 3)
    cells = [cell for row in rows[first :: 1 + len(rows) // 16] for cell in row]
    return Table(
        path,
        Dialect(dialect.separator, decimal_mark(cells, dialect.separator)),
        "\n".join(text for _, text in sample[: first if header is None else header]),
        [] if header is None else _trimmed(rows[header]),
        _trimmed(units) if any(dialect.number(cell) is None for cell in units) else [],
        sample[start][0],
        len(rows[first]),
    )


def _header(rows: list[list[str]], dialect: Dialect) -> int | None:
    """The fullest row that names a depth, or else the names or azimuths above the first row of an image."""
    named = [at for at, row in enumerate(rows) if any(depth_unit(cell) is not None for cell in row if len(cell) < 40)]
    # Between spaces each word of a title is a cell, so there a row as wide as the data comes first.
    widths = {len(row) for row in rows[-3:] if dialect.separator is None and dialect.count(row) >= 3}
    best = max(reversed(named), key=lambda at: (len(rows[at]) in widths, sum(map(bool, rows[at]))), default=None)
    if best is not None and sum(map(bool, rows[best])) >= min(MIN_SIDE, len(_trimmed(rows[-1]))):
        return next(at for at in named if rows[at] == rows[best])
    first = next((at for at, row in enumerate(rows) if dialect.count(row) >= MIN_SIDE), len(rows))
    if first + 1 < len(rows) and _counts_up(rows[first], dialect) and not _counts_up(rows[first + 1], dialect):
        return first
    texts = [sum(dialect.number(cell) is None for cell in row) for row in rows[:first]]
    wide = [at for at, count in enumerate(texts) if count >= MIN_SIDE and first < len(rows)]
    wide = [at for at in wide if abs(len(rows[at]) - len(rows[first])) <= 1]
    short = None if best is None or dialect.count(rows[best]) else best  # With a number it is a title.
    return max(wide, key=lambda at: (len(set(rows[at])), at), default=short)


def _counts_up(row: list[str], dialect: Dialect) -> bool:
    """Whether the cells after the first rise evenly from about zero, as column numbers and azimuths do."""
    values = np.array([dialect.number(cell) for cell in _trimmed(row)[1:]], float)
    steps = np.diff(values)
    return bool(len(steps) and steps.min() > steps.max() / 2 > 0 and 0 <= values[0] <= 2 * steps.max())


def _is_data(row: list[str], dialect: Dialect, below_header: bool) -> bool:
    """Whether a row is neither units, which may list azimuths, nor a title, which may hold a number or two."""
    if below_header:
        return dialect.count(row) > 0 and not (unit_length_m(row[0]) and _counts_up(row, dialect))
    return dialect.count(row) >= max(3, sum(dialect.number(cell) is None for cell in row))


def _is_comment(text: str) -> bool:
    """A spreadsheet's error, such as ``#N/A`` or ``#DIV/0!``, starts as a comment does."""
    return text.startswith("#") and not re.match(r"#N/A|#[A-Z/0]+[!?]", text)


def _trimmed(row: list[str]) -> list[str]:
    return row[: max((index + 1 for index, cell in enumerate(row) if cell), default=0)]
