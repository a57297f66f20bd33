"""Finds the header, the units and the rows in a CSV file as people save it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np

from custom_nets.io.logs.cells import Dialect, Line, numbered_lines
from custom_nets.io.logs.image_log import MIN_SIDE
from custom_nets.io.logs.names import depth_among, depth_tail, unit_length_m
from custom_nets.utils.conventions import LithosegError

_SAMPLE_DIGITS, _SAMPLE_LINES = 2**16, 20_000  # Rows of nulls show no layout, and a log can start with many.
_SEPARATORS = ("\t", ";", ",", "|", None)
_TITLED_UNIT = re.compile(r"(?:(?:^\W*|depths?\W+(?:are\W+)?)(?:units?|in)\W+|^(?=\w+[,;\t]))(\w+)", re.I | re.M)
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # A spreadsheet's error, such as #DIV/0!, starts as a comment does.
WELL = re.compile(r"(?:well|wellbore|d?hole|borehole|dataset)[ _]?(?:name|id)?|uwi|[bd]hid", re.I)

Rows = list[list[str]]


@dataclass(frozen=True)
class Table:
    """The layout of a file.

    Attributes:
        names, units: empty without such a row.
        above: the lines above the first row of data.
        sample: the cells of the first rows of data, without those of nulls that it may start with.
    """

    path: Path
    dialect: Dialect
    title: str
    names: list[str]
    units: list[str]
    above: list[Line]
    sample: Rows

    def unit(self, column: int) -> str:
        """The unit of a column of depths, from its name, the units row or else the title. It may be empty."""
        name = "".join(self.names[column : column + 1])
        tail = depth_tail(name) or "".join(re.findall(r"[(\[].*", name))
        in_name = [tail.strip()] if unit_length_m(tail) or re.search(r"[(\[]", tail) else []
        stated = in_name + list(filter(None, self.units[column : column + 1]))
        stated = stated or list(filter(unit_length_m, _TITLED_UNIT.findall(self.title)))
        if len(set(map(unit_length_m, stated)) - {None}) > 1:
            raise LithosegError(f"{self.path}: its depth is in both {' and '.join(stated)}; keep the right unit alone.")
        return " ".join(stated)

    def lines(self) -> Iterator[Line]:
        """The rows of data, without comments and repeats of the lines above them."""
        last = self.above[-1][0] if self.above else 0
        repeats = tuple(text for _, text in self.above if re.search("[A-Za-z]", text))
        for line in numbered_lines(self.path):
            if line[0] > last and line[1] not in repeats and not _COMMENT.match(line[1]):
                yield line

    def check_one_well(self, rows: Iterable[list[str]]) -> None:
        """Fails if `rows` name several wells or data sets. It takes none of them if no column has such names."""
        if columns := [at for at, name in enumerate(self.names) if WELL.fullmatch(name)]:
            rows = [row for row in rows if len(row) > columns[-1] and self.dialect.count(row)]
        for at in columns:
            if (count := len({row[at].upper() for row in rows} - {""})) > 1:
                kind = "data sets" if "set" in self.names[at].lower() else "wells"
                raise LithosegError(f"{self.path}: its column {self.names[at]} names {count} {kind}; export one.")


def read_table(path: Path, find_header: Callable[[Rows, Dialect], int | None]) -> Table:
    """Works out the layout from the first lines. `find_header` says which of their rows has the names, if any."""
    lines, digits = [], 0
    for line in numbered_lines(path):
        lines.append(line)
        digits += min(len(re.findall(r"\d", line[1])), _SAMPLE_DIGITS // 32)
        if digits > _SAMPLE_DIGITS or len(lines) == _SAMPLE_LINES:
            break
    probes = [text for _, text in lines if re.search(r"\d", text)][:: -1 - 16 * digits // _SAMPLE_DIGITS]
    dialect = max(map(Dialect, _SEPARATORS), key=lambda one: max((_fit(one, text) for text in probes), default=0))
    comments = {number for number, text in lines if _COMMENT.match(text)}
    numbered = list(
        dialect.rows([(number, text.lstrip("# ") if number in comments else text) for number, text in lines])
    )
    rows = [cells or [""] for _, cells in numbered]
    header = find_header(rows, dialect)
    below = range(0 if header is None else header + 1, len(rows))
    data = (at for at in below if numbered[at][0] not in comments and _is_data(rows[at], dialect, header is not None))
    if (first := next(data, None)) is None:
        raise LithosegError(f"{path}: it has no rows of numbers; save the table, with its data, as CSV in UTF-8.")
    start = first
    while start > below[0] and not dialect.texts(rows[start - 1]):
        start -= 1  # Rows of nulls are data.
    if start and header is None:
        # Empty cells below a title only set it apart, and a lone number belongs to it.
        start = next(at for at in range(start, first + 1) if len(_trimmed(rows[at])) >= 3)
    between = [] if header is None else [rows[at] for at in range(header + 1, start) if numbered[at][0] not in comments]
    title_end, data_start = (numbered[at][0] for at in (start if header is None else header, start))
    above = [line for line in lines if line[0] < data_start]
    return Table(
        path,
        Dialect.shown_by(lines[len(above) + first - start :: 1 + len(lines) // 32], dialect.separator),
        "\n".join(text for number, text in above if number < title_end),
        [] if header is None else _trimmed(rows[header]),
        _trimmed([" ".join(cells).strip() for cells in zip_longest(*between, fillvalue="")]),
        above,
        rows[first:],
    )


def _fit(dialect: Dialect, text: str) -> float:
    """How many numbers a separator finds. Spaces find some in any sentence, so there words count against them."""
    cells = dialect.split(text)
    count = dialect.count(cell for cell in cells if " " not in cell)
    return count if dialect.separator else max(count - dialect.texts(cells), min(count, 1.5))


def image_header(rows: Rows, dialect: Dialect) -> int | None:
    """The fullest row that names a depth, or else the names or azimuths above the first row of an image."""
    first = next((at for at, row in enumerate(rows) if len(row) >= MIN_SIDE <= dialect.count(row)), len(rows))
    heads = rows[: first + 1]
    named = [at for at, row in enumerate(heads) if depth_among([cell for cell in row if len(cell) < 40]) is not None]
    # Between spaces each word of a title is a cell, so there a row as wide as the data comes first.
    widths = {len(row) for row in rows[-3:] if dialect.separator is None and dialect.count(row) >= 2}
    best = max(reversed(named), key=lambda at: (len(rows[at]) in widths, sum(map(bool, rows[at]))), default=None)
    if best is not None and sum(map(bool, rows[best])) >= min(MIN_SIDE, len(_trimmed(rows[-1]))):
        return next(at for at in named if rows[at] == rows[best])
    if first + 1 < len(rows) and _counts_up(rows[first], dialect) and not _counts_up(rows[first + 1], dialect):
        return first
    wide = [at for at in range(first) if first < len(rows) and dialect.texts(rows[at]) >= MIN_SIDE]
    wide = [at for at in wide if abs(len(rows[at]) - len(rows[first])) <= 1]
    short = None if best is None or dialect.count(rows[best]) else best  # With a number it is a title.
    return max(wide, key=lambda at: (len(set(rows[at])), at), default=short)


def _counts_up(row: list[str], dialect: Dialect) -> bool:
    """Whether the cells after the first rise evenly, from about zero or once around the hole."""
    values = np.array([dialect.number(cell) for cell in _trimmed(row)[1:]], float)
    if not (len(steps := np.diff(values)) and steps.min() > steps.max() / 2 > 0):
        return False
    return bool(0 <= values[0] <= 2 * steps.max() or abs(np.ptp(values) - 360) <= 2 * steps.max())


def _is_data(row: list[str], dialect: Dialect, below_header: bool) -> bool:
    """Whether a row is neither units, which may list azimuths, nor a title, which may hold a number or two."""
    if below_header:
        return dialect.count(row) > 0 and not (unit_length_m(row[0]) and dialect.count(row) >= MIN_SIDE)
    return dialect.count(row) >= max(3, dialect.texts(row))


def _trimmed(row: list[str]) -> list[str]:
    return row[: max((index + 1 for index, cell in enumerate(row) if cell), default=0)]
