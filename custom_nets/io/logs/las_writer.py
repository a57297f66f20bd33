"""Writes curves as LAS 2.0."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_NULL = -999.25
_UNKNOWN = {
    "COMP": "Company",
    "FLD": "Field",
    "LOC": "Location",
    "CTRY": "Country",
    "SRVC": "Service company",
    "DATE": "Log date",
    "UWI": "Unique well ID",
}
"""What the standard wants a line for, even an empty one."""


@dataclass(frozen=True)
class LasItem:
    """A curve, whose value is an array with NaN for nulls, or a parameter."""

    mnemonic: str
    unit: str
    value: Any
    description: str


def write_las(
    path: Path,
    well: str,
    depth: LasItem,
    step: float,
    curves: Sequence[LasItem],
    parameters: Sequence[LasItem] = (),
) -> None:
    """Writes `curves` against the evenly spaced `depth`, and those `parameters` that are not None."""
    curves = [depth, *curves]
    table: NDArray[np.float64] = np.nan_to_num(np.column_stack([curve.value for curve in curves]), nan=_NULL)
    lines = [
        "~Version information",
        _line("VERS", "", "2.0", "CWLS log ASCII standard, version 2.0"),
        _line("WRAP", "", "NO", "One line for each depth"),
        "~Well information",
        _line("STRT", depth.unit, f"{table[0, 0]:.6f}", "First depth"),
        _line("STOP", depth.unit, f"{table[-1, 0]:.6f}", "Last depth"),
        _line("STEP", depth.unit, f"{step:.6f}", "Step"),
        _line("NULL", "", _NULL, "Null value"),
        _line("WELL", "", well, "Well"),
        *(_line(mnemonic, "", "", description) for mnemonic, description in _UNKNOWN.items()),
        "~Curve information",
        *(_line(curve.mnemonic, curve.unit, "", curve.description) for curve in curves),
        "~Parameter information",
        *(
            _line(item.mnemonic, item.unit, item.value, item.description)
            for item in parameters
            if item.value is not None
        ),
        "~ASCII",
        *(" ".join(f"{value:13.6f}" for value in row) for row in table.tolist()),
    ]
    path.write_bytes(("\r\n".join(lines) + "\r\n").encode("ascii"))


def _line(mnemonic: str, unit: str, value: object, description: str) -> str:
    """LAS is printable ASCII with no way to escape, and a colon ends a value."""
    text = re.sub(r"[^ -~]|:", "_", str(value))
    return f" {f'{mnemonic}.{unit}':<14} {text:<28} : {description}"
