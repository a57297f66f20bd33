"""A picture of a segmented core."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from custom_nets.conventions import OUTSIDE, VOID
from custom_nets.io.logs import write_picture
from custom_nets.report.core_views import OUTSIDE_COLOUR, Core, section

_PANEL = 440
_MARGIN = 22
_TINTS = {VOID: ((255, 70, 20), 0.65), OUTSIDE: (OUTSIDE_COLOUR, 0.6)}


def write_preview(path: Path, core: Core) -> None:
    """The three middle sections, plain above and below with voids in orange and the outside in blue."""
    page = Image.new("RGB", (len(core.normals) * (_PANEL + _MARGIN) + _MARGIN, 2 * _PANEL + 3 * _MARGIN), "white")
    for column, normal in enumerate(core.normals):
        middle = core.phases.shape[normal] // 2
        plain = np.repeat(core.picture(normal, middle)[..., None], 3, axis=2)
        marked = plain.copy()
        for phase, (colour, strength) in _TINTS.items():
            where = section(core.phases, normal, middle) == phase
            marked[where] = (1 - strength) * plain[where] + strength * np.array(colour)

        extent = core.extent(normal)
        width, height = np.ceil(extent * (_PANEL / extent.max())).astype(int).tolist()
        left = _MARGIN + column * (_PANEL + _MARGIN)
        ImageDraw.Draw(page).text((left, 6), f"{'xyz'[normal]} = {middle}", "black")
        for row, pixels in enumerate((plain, marked)):
            panel = Image.fromarray(pixels).resize((width, height), Image.Resampling.BOX)
            page.paste(panel, (left, _MARGIN + row * (_PANEL + _MARGIN)))
    write_picture(path, np.asarray(page))
