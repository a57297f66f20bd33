"""What ImageJ, OME and tifffile say of a stack in its first page's description."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from custom_nets.io.volumes.geometry import Spacing, known, unit_in_mm


@dataclass(frozen=True)
class Description:
    """A stack's sides beyond rows and columns, and its steps along x, y and z, each NaN if it is not stated."""

    sides: tuple[int, ...] = ()
    steps_mm: Spacing = (math.nan,) * 3

    def spacing_mm(self, slices: int) -> Spacing | None:
        """The voxel size, if all of it is stated. A slice by itself is as thick as its pixels are wide."""
        x, y, z = self.steps_mm
        return known((x, y, min(x, y) if slices == 1 and math.isnan(z) else z))


def describe(page: Any) -> Description:
    """Resolution tags alone are for printers, and give no voxel size."""
    if page.is_ome:
        return _ome(page.description)
    if page.is_imagej:
        return _imagej(page, page.parent.imagej_metadata)
    if page.is_shaped and page.shaped_description.startswith("{"):
        shaped = json.loads(page.shaped_description)
        if shaped.get("truncated"):
            return Description((math.prod(shaped["shape"]) // page.size,))
        sides = [side for side in shaped["shape"] if side > 1]
        if len(stacked := sides[: len(sides) - sum(side > 1 for side in page.shape)]) > 1:
            return Description(tuple(stacked))
    return Description()


def _imagej(page: Any, stated: dict[str, Any]) -> Description:
    sides = tuple(int(stated.get(axis, 1)) for axis in ("slices", "channels", "frames"))
    x, y = (1 / pixels if pixels else math.nan for pixels in page.resolution)
    # ImageJ leaves out a depth of 1, which is also that of a stack whose depth nobody set.
    z = abs(float(stated.get("spacing", 1 if x == y == 1 else math.nan)))
    units = (stated.get(axis, stated.get("unit", "")) for axis in ("unit", "yunit", "zunit"))
    return Description(
        sides if math.prod(sides) > 1 else (int(stated.get("images", 1)),),
        tuple(step * (unit_in_mm(str(unit)) or math.nan) for step, unit in zip((x, y, z), units, strict=True)),
    )


def _ome(xml: str) -> Description:
    images = ElementTree.fromstring(xml).findall(".//{*}Pixels")
    if not images:
        return Description()
    stated = images[0].attrib
    channels = len(images[0].findall("{*}Channel")) or int(stated.get("SizeC", 1))
    return Description(
        (int(stated.get("SizeZ", 1)), channels, int(stated.get("SizeT", 1)), len(images)),
        tuple(
            float(stated.get(f"PhysicalSize{axis}", math.nan))
            * (unit_in_mm(stated.get(f"PhysicalSize{axis}Unit", "um")) or math.nan)
            for axis in "XYZ"
        ),
    )
