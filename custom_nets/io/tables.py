"""Writes JSON and CSV."""

from __future__ import annotations

import csv
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

_CHUNK_ROWS = 20_000


def write_json(path: Path, content: object) -> None:
    """Writes `content` as indented JSON."""
    path.write_bytes(json.dumps(content, indent=2, allow_nan=False).encode() + b"\n")


def write_table(path: Path, columns: Mapping[str, NDArray[Any]], number: str = ".4f") -> None:
    """Writes CSV with a header. Floats have the format `number`, and NaN is an empty cell."""
    with path.open("w", encoding="utf-8", newline="") as file:
        (writer := csv.writer(file, lineterminator="\n")).writerow(columns)
        for start in range(0, max(map(len, columns.values())), _CHUNK_ROWS):
            cells = [_cells(values[start : start + _CHUNK_ROWS], number) for values in columns.values()]
            writer.writerows(zip(*cells, strict=True))


def _cells(values: NDArray[Any], number: str) -> list[Any]:
    return (
        [format(x, number) if x == x else "" for x in values.tolist()] if values.dtype.kind == "f" else values.tolist()
    )
