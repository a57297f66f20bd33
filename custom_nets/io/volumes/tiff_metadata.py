"""What ImageJ, OME and tifffile say of a stack in its first page's description."""

from __future__ import annotations

import json
import math
from typing import Any
from xml.etree import ElementTree

from custom_nets.io.volumes.geometry import Spacing, unit_in_mm


def stated_sides(page: Any) -> list[int]:
    """The numbers of slices, channels, times and volumes, without those that are 1."""
    sides: list[Any] = []
    if page.is_ome and (images := ElementTree.fromstring(page.description).findall(".//{*}Pixels")):
        channels = len(images[0].findall("{*}Channel")) or images[0].get("SizeC", 1)
        sides = [images[0].get("SizeZ", 1), channels, images[0].get("SizeT", 1), len(images)]
    elif page.is_imagej:
        stated = page.parent.imagej_metadata
        sides = [stated[axis] for axis in ("slices", "channels", "frames") if axis in stated]
        sides = sides if math.prod(sides) > 1 else [stated.get("images", 1)]
    elif page.is_shaped and page.shaped_description.startswith("{"):
        shaped = json.loads(page.shaped_description)
        sides = [side for side in shaped["shape"] if side > 1]
        sides = sides[: len(sides) - sum(side > 1 for side in page.shape)]
        if len(sides) < 2 and not shaped.get("truncated"):  # A file that was appended to has more pages than it says.
            return []
    return [int(side) for side in sides if int(side) > 1]


def stated_steps_mm(page: Any) -> Spacing:
    """The steps along x, y and z, each NaN if it is not stated. Resolution tags alone are for printers."""
    if page.is_ome and (image := ElementTree.fromstring(page.description).find(".//{*}Pixels")) is not None:
        steps = [float(image.get(f"PhysicalSize{axis}", math.nan)) for axis in "XYZ"]
        units = [image.get(f"PhysicalSize{axis}Unit", "um") for axis in "XYZ"]
    else:
        stated = page.parent.imagej_metadata or {}
        steps = [1 / pixels if pixels else math.nan for pixels in page.resolution]
        # ImageJ leaves out a depth of 1, which is also that of a stack whose depth nobody set.
        steps.append(abs(float(stated.get("spacing", 1 if steps == [1, 1] else math.nan))))
        units = [str(stated.get(axis, stated.get("unit", ""))) for axis in ("unit", "yunit", "zunit")]
    return tuple(step * (unit_in_mm(unit) or math.nan) for step, unit in zip(steps, units, strict=True))
