"""A core's page."""

from __future__ import annotations

import base64
import math
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray
from PIL import Image, ImageColor

from custom_nets.analysis.core.segmented import Core
from custom_nets.analysis.core.summary import Table, named
from custom_nets.analysis.voids.structure import Structure
from custom_nets.analysis.voids.table import KINDS
from custom_nets.report.core_charts import profile_chart, size_chart, width_chart
from custom_nets.report.core_views import OUTSIDE_COLOUR, coarsened, extent, normals, scan_sections, section
from custom_nets.report.page import picture_uri, write_page
from custom_nets.utils.conventions import OUTSIDE, UNSURE_WITHIN
from custom_nets.utils.void_sizes import SMALL_DIAMETERS_MM

KIND_COLOURS = dict(zip(KINDS, ("#ffd43b", "#ff922b", "#b06cf5", "#f5402c", "#40c057"), strict=True))
_UNSURE_COLOUR = "#19e3f5"
_SAMPLES = {
    "outline": "within the outline found in the scan",
    "scan": "the whole scan",
    "mask": "within the given mask",
    "box": "the whole box",
}
_SLICES = (12, 12, 48)
_PIXELS = 20e6  # In all slices together, which keeps the page small enough to send.
_MOST_PIXELS = 4e6
_CELLS = 176**3
_LISTED_VOIDS = 10


def write_core_report(
    path: Path, name: str, core: Core, structure: Structure, summary: dict[str, Any], profile: Table
) -> None:
    voxel = structure.spacing_mm and " × ".join(f"{step:.4g}" for step in structure.spacing) + " mm"
    settings = (summary["model"] or {"model": "none; the mask was given"}) | {
        "source": core.source,
        "voxel size": voxel or "unknown",
        "sample": _SAMPLES[core.sample],
        "connectivity": structure.connectivity,
    }
    settings |= {"crop": str(core.crop)} if core.crop else {}
    with ThreadPoolExecutor(1) as beside:
        view = beside.submit(lambda: {"stacks": _stacks(core, structure, profile), "solid": _solid(core, structure)})
        charts = _charts(core, structure, profile)
    write_page(
        path,
        "core.html",
        name,
        {setting.replace("_", " "): value for setting, value in settings.items()},
        summary=summary,
        unit=structure.unit,
        key=lambda quantity, power=1: named(structure, quantity, power),
        voxel=voxel,
        scanned=core.greys is not None,
        voids=structure.voids,
        origin=np.multiply(core.origin, core.spacing),
        listed=range(min(_LISTED_VOIDS, summary["void_count"])),
        colours=KIND_COLOURS,
        unsure_colour=_UNSURE_COLOUR,
        unsure_within=UNSURE_WITHIN,
        class_limits_mm=SMALL_DIAMETERS_MM,
        charts=charts,
        view=view.result() | {"colours": list(KIND_COLOURS.values()), "unit": structure.unit},
    )


def _charts(core: Core, structure: Structure, profile: Table) -> dict[str, Markup]:
    charts = {"profile": profile_chart(structure, profile)}
    step, unit = min(core.spacing), structure.unit
    if len(structure.voids.kind):
        charts["sizes"] = size_chart(structure)
    if len(structure.thickness.values):
        charts["thickness"] = width_chart(structure.thickness, 2 * step, f"local thickness ({unit})", "void volume")
    if len(structure.aperture.values):
        charts["aperture"] = width_chart(structure.aperture, step, f"fracture aperture ({unit})", "fracture area")
    return charts


def _stacks(core: Core, structure: Structure, profile: Table) -> list[dict[str, Any]]:
    """For each axis, evenly spread slices of the sample, and the one where the network was least sure."""
    rows = {
        normal: {column: values[profile["axis"] == "xyz"[normal]] for column, values in profile.items()}
        for normal in normals(core.phases.shape)
    }
    chosen, least_sure = {}, {}
    for normal, own in rows.items():
        inside = np.flatnonzero(own["sample_voxels"] >= own["sample_voxels"].any())
        count = min(len(inside), _SLICES[normal])
        chosen[normal] = set(inside[(2 * np.arange(count) + 1) * len(inside) // (2 * count)].tolist())
        if "unsure_share" in own:
            least_sure[normal] = int(np.nan_to_num(own["unsure_share"] * own["sample_voxels"]).argmax())
            chosen[normal].add(least_sure[normal])
    pixels = min(_MOST_PIXELS, _PIXELS / sum(map(len, chosen.values())))
    pictures = scan_sections(core, chosen)
    return [
        {
            "axis": normal,
            "extent": extent(core.phases.shape, core.spacing, normal).tolist(),
            "step": core.spacing[normal],
            "origin": core.origin[normal],
            "leastSure": least_sure.get(normal),
            "slices": [
                {"index": index, "porosity": float(np.nan_to_num(own["porosity"][index]))}
                | _layers(core, structure, normal, index, pictures[normal, index], pixels)
                for index in sorted(chosen[normal])
            ],
        }
        for normal, own in rows.items()
    ]


def _layers(
    core: Core, structure: Structure, normal: int, index: int, grey: NDArray[np.uint8], pixels: float
) -> dict[str, str]:
    factor = math.ceil(math.sqrt(grey.size / pixels))

    def coarse(codes: NDArray[Any]) -> NDArray[np.uint8]:
        return coarsened(codes, (factor, factor), min(0.5, 0.9 / factor))

    outside = coarse(section(core.phases, normal, index) == OUTSIDE)
    kinds = coarse(section(structure.kinds, normal, index))
    colours = [(*ImageColor.getrgb(colour), 255) for colour in KIND_COLOURS.values()]
    layers = {
        "scan": picture_uri(Image.fromarray(grey).reduce(factor), "JPEG", quality=72),
        "voids": _overlay(
            np.where(kinds, kinds, outside * np.uint8(len(KINDS) + 1)), [*colours, (*OUTSIDE_COLOUR, 200)]
        ),
    }
    if core.unsure is not None:
        layers["unsure"] = _overlay(
            coarse(section(core.unsure, normal, index)), [(*ImageColor.getrgb(_UNSURE_COLOUR), 255)]
        )
    return layers


def _overlay(codes: NDArray[np.uint8], colours: list[tuple[int, ...]]) -> str:
    """A picture that is clear where `codes` is 0."""
    picture = Image.fromarray(codes)
    picture.putpalette([level for colour in [(0, 0, 0, 0), *colours] for level in colour], "RGBA")
    return picture_uri(picture, compress_level=3)


def _solid(core: Core, structure: Structure) -> dict[str, Any] | None:
    """The kinds of void in nearly cubic cells. A cell is filled where a sheet one voxel thick crosses it."""
    shape, spacing = np.array(core.phases.shape), np.array(core.spacing)
    if shape.min() == 1:
        return None
    side = spacing.min()
    while np.prod(np.ceil(shape / (cell := np.maximum(np.rint(side / spacing), 1)))) > _CELLS:
        side += spacing.min()
    cells = coarsened(structure.kinds.T, cell[::-1].astype(int).tolist(), min(0.5, 0.75 / cell.max()))
    return {
        "shape": cells.shape[::-1],
        "cell": (cell * spacing).tolist(),
        "kinds": base64.b64encode(zlib.compress(cells.tobytes(), 4)).decode(),
    }
