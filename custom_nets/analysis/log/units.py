"""Results in the unit of depth that the user asks for. Everything is computed in metres."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from custom_nets.utils.conventions import RESULT_UNITS


def in_unit(results: Mapping[str, Any], unit: str) -> dict[str, Any]:
    """`results` with each ``_m`` and ``_per_m`` renamed and converted. Millimetres stay."""
    metres, converted = RESULT_UNITS[unit], {}
    for name, value in results.items():
        if name.endswith("_m") and unit != "m":
            factor = metres if name.endswith("_per_m") else 1 / metres
            name, value = name[:-1] + unit, None if value is None else value * factor
        converted[name] = value
    return converted
