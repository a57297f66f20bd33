"""Reads option values, which a command line hands over as whatever they looked like: text, number or truth value."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Collection
from pathlib import Path

from custom_nets.utils.conventions import CONNECTIVITIES, LithosegError


def as_path(name: str, value: object) -> Path:
    """An absolute path. A whole number is a name that was read as one, such as ``2024``."""
    if value is None or isinstance(value, bool) or value == "":
        raise LithosegError(f"--{name} has no path; add one.")
    if not isinstance(value, str | Path | int):
        raise LithosegError(f"--{name} is {value!r}; give a path, with ./ before one that looks like a number.")
    # MONAI writes each # in a config's text as ::, and cores have names such as "Well #3".
    path = Path(value.replace("::", "#")) if isinstance(value, str) else Path(str(value))
    # Unlike Path's own, this leaves a name such as ~scan.nii alone.
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111


def as_flag(name: str, value: object) -> bool:
    """True or false, in any letter case."""
    word = str(value).lower()
    if word not in ("true", "false", "1", "0", "yes", "no"):
        raise LithosegError(f"--{name} is {value!r}; give true or false.")
    return word in ("true", "1", "yes")


def as_number(name: str, value: object, above: float = -math.inf) -> float:
    """A finite number greater than `above`."""
    try:
        number = float(str(value))
    except ValueError:
        number = math.nan
    if not above < number < math.inf:
        raise LithosegError(f"--{name} is {value!r}; give a number{f' above {above:g}' if above > -math.inf else ''}.")
    return number


def as_within(name: str, value: object, least: float, most: float) -> float:
    """A number from `least` to `most`."""
    if not least <= (number := as_number(name, value)) <= most:
        raise LithosegError(f"--{name} is {value!r}; check its unit, and give a number from {least:g} to {most:g}.")
    return number


def as_count(name: str, value: object, least: int = 1) -> int:
    """A whole number from `least`."""
    if not str(value).isdecimal() or int(str(value)) < least:
        raise LithosegError(f"--{name} is {value!r}; give a whole number from {least}.")
    return int(str(value))


def as_size(name: str, value: object, least: int = 1, axes: int = 3) -> tuple[int, ...]:
    """A side for each of `axes`, from one number or as many."""
    return tuple(as_count(name, side, least) for side in _per_axis(name, value, axes))


def as_choice(name: str, value: object, choices: Collection[str]) -> str:
    """One of `choices`, in any letter case."""
    if str(value).lower() not in choices:
        raise LithosegError(f"--{name} is {value!r}; give one of {', '.join(choices)}.")
    return str(value).lower()


def as_device(value: object) -> str:
    """A device's name, whether or not this machine has one."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name := str(value).lower()):
        raise LithosegError(f"--device is {value!r}; give auto, cpu, cuda or cuda:N.")
    return name


def as_axis(value: object) -> int:
    return "xyz".index(as_choice("axis", value, ("x", "y", "z")))


def as_connectivity(value: object) -> int:
    return int(as_choice("connectivity", value, [str(neighbours) for neighbours in CONNECTIVITIES]))


def as_spacing(voxel_size: object) -> tuple[float, ...] | None:
    """Millimetres along x, y and z, from the ``voxel_size`` option."""
    if voxel_size is None:
        return None
    steps = _per_axis("voxel_size", voxel_size)
    try:
        return tuple(as_number("voxel_size", step, above=0) for step in steps)
    except LithosegError:
        raise LithosegError(
            f"--voxel_size is {voxel_size!r}; give millimetres above 0 with no unit, such as 0.02."
        ) from None


def _per_axis(name: str, value: object, axes: int = 3) -> list[str]:
    parts = [str(part).strip() for part in (value if isinstance(value, list | tuple) else str(value).split(","))]
    if len(parts) not in (1, axes):
        several = "three as x,y,z" if axes == 3 else "two with a comma between"
        raise LithosegError(f"--{name} is {value!r}; give one number, or {several}, with a point for decimals.")
    return parts * (axes // len(parts))
