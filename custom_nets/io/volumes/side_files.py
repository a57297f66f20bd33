"""The INI files in which scanners describe a reconstruction: SkyScan's _rec.log, Nikon's .xtekct and GE's .pcr."""

from __future__ import annotations

import configparser
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from custom_nets.io.volumes.geometry import Spacing, known, unit_in_mm
from custom_nets.io.volumes.voxel_size import Size, agree, judged, worded

_SKYSCAN_SIDES = "result image width (pixels)", "result image height (pixels)", "sections count"
# By the end of the file's name: its section, the keys of the steps, their unit, and the keys of the sides.
_SCANNERS = {
    "_rec.log": ("reconstruction", "pixel size (um)", "um", _SKYSCAN_SIDES),
    ".xtekct": ("xtekct", "voxelsize{}", "mm", ("voxelsx", "voxelsy", "voxelsz")),
    ".pcr": ("volumedata", "voxelsizerec", "mm", ("volume_sizex", "volume_sizey", "volume_sizez")),
}


def side_files(scan: Path) -> list[Path]:
    """Those in a folder of slices, or else those beside the scan: named like it, or else like no other scan there."""
    if scan.is_dir() and (inside := sorted(filter(_scanner, scan.iterdir()))):
        return inside
    beside = sorted(scan.absolute().parent.glob("*"))
    found = list(filter(_scanner, beside))
    if alike := [side for side in found if _is_own(side, scan)]:
        return [max(alike, key=lambda side: len(side.stem))]  # plug_fine.pcr, and not plug.pcr, for plug_fine.vol
    scans = [path for path in beside if found and (path.is_dir() or path.suffix == scan.suffix)]
    return [side for side in found if not any(_is_own(side, other) for other in scans)]


def described(scan: Path, every: int = 1) -> Iterator[tuple[Path, Spacing, tuple[int, ...]]]:
    """Each side-file that gives a voxel size, with that size and the volume's sides, which are 0 if not stated.

    Args:
        every: the step in the numbers of the scan's slices. SkyScan's own step shows in those too.
    """
    for side in side_files(scan):
        section, step, unit, sides = _SCANNERS[_scanner(side)]
        parser = configparser.ConfigParser(strict=False, allow_no_value=True, interpolation=None)
        with suppress(OSError, configparser.Error, KeyError, ValueError):
            text = side.read_text("utf-8-sig", "replace").lower().replace(",", ".")
            parser.read_file(map(str.strip, text.splitlines()))  # An indented line would continue the one before.
            stated = parser[section]
            steps = np.array([stated.get(step.format(axis)) or stated[step.format("x")] for axis in "xyz"], float)
            steps[2] *= max(every, int(stated.get("section to section step") or 1))
            if steps_mm := known(steps * (unit_in_mm(stated.get("units") or unit) or np.nan)):
                yield side, steps_mm, tuple(int(stated.get(key) or 0) for key in sides)


def side_size(scan: Path, shape: tuple[int, ...], every: int = 1, own: Size = (None, "")) -> Size:
    """The voxel size by the scan's side-files. `own` is that of its slices, and stands if there are none."""
    sizes, unused = {}, ""
    for side, steps, sides in described(scan, every):
        if sides == shape or (_is_own(side, scan) and all(sides[axis] in (0, shape[axis]) for axis in (0, 1))):
            sizes[side.name] = steps
        elif _is_own(side, scan):
            unused = f"{side.name} is not used, since it describes slices of {sides[0]} x {sides[1]} pixels."
    if not sizes:
        return own[0], own[1] or unused
    name, steps = next(iter(sizes.items()))
    for other, others in (sizes | {"the slices": own[0] or steps}).items():
        if not agree(steps, others):
            return None, f"There are two voxel sizes, {worded(steps)} mm in {name} and {worded(others)} mm in {other}."
    spacing_mm, doubt = judged(steps, shape)
    return spacing_mm, doubt or f"The voxel size is from {name}."


def _scanner(path: Path) -> str:
    return next((end for end in _SCANNERS if path.name.lower().endswith(end) and path.name[0] != "."), "")


def _is_own(side: Path, scan: Path) -> bool:
    """Whether its place or name ties it to the scan. Otherwise only its sides can."""
    return side.parent == scan or bool(re.match(rf"{re.escape(side.stem)}(?![^\W_])", scan.name, re.IGNORECASE))
