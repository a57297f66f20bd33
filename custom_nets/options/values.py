"""Readers of option values. Each takes text, a Python value or its own result, and names the option if it fails."""

from __future__ import annotations

import math
import os
import re
from collections import UserString
from collections.abc import Collection
from pathlib import Path
from typing import Any

from custom_nets.utils.classes import MAX_CLASSES
from custom_nets.utils.conventions import CONNECTIVITIES, SAMPLES, LithosegError

Ranges = tuple[tuple[int, int], ...]

FLAG_WORDS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}

_RAW_TYPE = re.compile(r"([<>]?)(uint|int|float|u|i|f)(\d+)[-_ ]?(?:(le|little|be|big)(?:[-_ ]?endian)?)?")
_RAW_TYPES = ("u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8")


def as_text(name: str, value: object) -> str:
    return str(value)


def as_path(name: str, value: object) -> Path:
    """An absolute path. A whole number is a name that MONAI has read as one, such as ``2024``."""
    if value is None or isinstance(value, bool) or value == "":
        raise LithosegError(f"--{name} has no path; add one.")
    if not isinstance(value, str | UserString | os.PathLike | int):
        raise LithosegError(f"--{name} is {value!r}; give a path, with ./ before one that looks like a number.")
    # MONAI writes each # in a config's text as ::, and cores have names such as "Well #3".
    text = os.fspath(value) if isinstance(value, os.PathLike) else str(value).replace("::", "#")
    # Unlike Path's own, this leaves a name such as ~scan.nii alone.
    return Path(os.path.expanduser(text)).absolute()  # noqa: PTH111


def as_file(name: str, value: object, suffix: str) -> Path:
    if (path := as_path(name, value)).suffix.lower() != suffix or path.is_dir():
        raise LithosegError(f"--{name} is {value!r}; give a file's name that ends in {suffix}.")
    return path


def as_flag(name: str, value: object) -> bool:
    """True or false, in any letter case."""
    if (word := str(value).lower()) not in FLAG_WORDS:
        raise LithosegError(f"--{name} is {value!r}; give true or false.")
    return FLAG_WORDS[word]


def as_number(name: str, value: object, above: float = -math.inf) -> float:
    """A finite number greater than `above`."""
    try:
        number = float(str(value))
    except ValueError:
        number = math.nan
    if not above < number < math.inf:
        raise LithosegError(f"--{name} is {value!r}; give a number{f' above {above:g}' if above > -math.inf else ''}.")
    return number


def as_positive(name: str, value: object) -> float:
    return as_number(name, value, above=0)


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


def as_device(name: str, value: object) -> str:
    """A device's name, whether or not this machine has one."""
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device := str(value).lower()):
        raise LithosegError(f"--{name} is {value!r}; give auto, cpu, cuda or cuda:N.")
    return device


def as_connectivity(name: str, value: object) -> int:
    return int(as_choice(name, value, [str(neighbours) for neighbours in CONNECTIVITIES]))


def as_spacing(name: str, value: object) -> tuple[float, ...]:
    """Millimetres along x, y and z."""
    steps = _per_axis(name, value)
    try:
        return tuple(as_positive(name, step) for step in steps)
    except LithosegError:
        raise LithosegError(f"--{name} is {value!r}; give millimetres above 0 with no unit, such as 0.02.") from None


def as_sample(name: str, value: Any) -> Any:
    """One of `SAMPLES`, the path of a mask, or in Python an array."""
    if getattr(value, "ndim", 0):
        return value
    if not isinstance(value, os.PathLike) and str(value).lower() in SAMPLES:
        return str(value).lower()
    if not (path := as_path(name, value)).exists():
        raise LithosegError(f"--{name} is {value!r}; give auto, box, or the path of a mask of the sample.")
    return path


def as_crop(name: str, value: Any) -> tuple[tuple[int, int | None], ...]:
    """The start and stop along x, y and z, from ``10:200,:,50:``, from three slices, or from three pairs."""

    def text(part: Any) -> str:
        ends = (part.start, part.stop) if isinstance(part, slice) and not part.step else part
        return (
            ":".join("" if end is None else str(end) for end in ends) if isinstance(ends, list | tuple) else str(ends)
        )

    parts = [*map(text, value)] if isinstance(value, list | tuple) else re.split("[,;]", str(value).strip("[]() "))
    ranges = [found for part in parts if (found := re.fullmatch(r"\s*(\d*)\s*[:-]\s*(\d*)\s*", part))]
    if len(parts) != 3 or len(ranges) != 3:
        raise LithosegError(f"--{name} is {value!r}; give X0:X1,Y0:Y1,Z0:Z1 in voxels from 0, such as 20:480,20:480,:.")
    return tuple((int(found[1] or 0), int(found[2]) if found[2] else None) for found in ranges)


def as_porosity(name: str, value: object) -> float:
    """A fraction, from ``0.18``, ``18%`` or ``18``."""
    number = as_number(name, (text := str(value).strip()).removesuffix("%"))
    if not 0 < (share := number / 100 if text.endswith("%") or number >= 1 else number) < 1:
        raise LithosegError(f"--{name} is {value!r}; give a porosity such as 0.18 or 18%.")
    return share


def as_names(name: str, value: object) -> tuple[str, ...]:
    return tuple(_parts(value))


def as_classes(name: str, value: Any) -> dict[str, int]:
    """Names with their values in the labels, from ``rock=0,void=10,clay=20`` or a dictionary."""
    parts = [f"{key}={number}" for key, number in value.items()] if isinstance(value, dict) else _parts(value)
    pairs = [found.groups() for part in parts if (found := re.fullmatch(r"(\w[\w -]{0,39}?)\s*[=:]\s*(\d{1,5})", part))]
    classes = {key: int(number) for key, number in pairs}
    if not 2 <= len(parts) == len(set(classes.values())) <= MAX_CLASSES:
        raise LithosegError(
            f"--{name} is {value!r}; give 2 to {MAX_CLASSES} names, each with its own value in the labels, "
            "such as rock=0,void=10,clay=20."
        )
    return classes


def as_raw_shape(name: str, value: object) -> tuple[int, ...]:
    """Two or three sides, such as ``512,512,300`` or ``512x512x300``."""
    if len(sides := re.split(r"\s*[,xX×*\s]\s*", ",".join(_parts(value)).strip("()[] "))) not in (2, 3):
        raise LithosegError(f"--{name} is {value!r}; give columns, rows and slices, such as 512,512,300.")
    return tuple(as_count(name, side) for side in sides)


def as_raw_type(name: str, value: object) -> str:
    """NumPy's code, such as ``>u2``, for a type such as ``uint16be``. It is little-endian unless it says otherwise."""
    if typed := _RAW_TYPE.fullmatch(str(value).strip().lower()):
        order, kind, size, ending = typed.groups()
        if (code := f"{kind[0]}{int(size) / (8 if kind[1:] else 1):g}") in _RAW_TYPES:
            return (">" if order == ">" or ending in ("be", "big") else "<") + code
    raise LithosegError(
        f"--{name} is {value!r}; give one such as uint8, uint16, int16 or float32, or uint16be for big-endian."
    )


def as_slice_ranges(name: str, value: Any) -> Ranges | str:
    """``all``, ``nonempty``, or the first and last of each range in a list such as ``20,90,150-160``."""
    if isinstance(value, list | tuple):
        value = ",".join("-".join(_parts(part)) for part in value)
    text = re.sub(r"\s*[-–]\s*", "-", str(value).strip("[]() ").lower())
    if text in ("all", "nonempty"):
        return text
    parts = [re.fullmatch(r"(\d+)(?:-(\d+))?", part) for part in re.split(r"[,;\s]+", text) if part]
    ranges = tuple((int(part[1]), int(part[2] or part[1])) for part in parts if part)
    if not parts or len(ranges) < len(parts) or any(first > last for first, last in ranges):
        raise LithosegError(f"--{name} is {value!r}; give nonempty, all, or slices from 0 such as 20,90,150-160.")
    return ranges


def _per_axis(name: str, value: object, axes: int = 3) -> list[str]:
    if len(parts := _parts(value)) not in (1, axes):
        several = "three as x,y,z" if axes == 3 else "two with a comma between"
        raise LithosegError(f"--{name} is {value!r}; give one number, or {several}, with a point for decimals.")
    return parts * (axes // len(parts))


def _parts(value: Any) -> list[str]:
    """The items of a list or an array, or of text with commas."""
    listed = isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0
    return [str(part).strip() for part in (value if listed else str(value).split(","))]
