"""A picture of a segmented log."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from custom_nets.analysis.log.result import Interpretation
from custom_nets.io.logs import write_picture
from custom_nets.report.log_pictures import FRACTURE, busiest_row, shown
from custom_nets.transforms.log_scaling import ScaledLog
from custom_nets.utils.conventions import RESULT_UNITS

_MAX_ROWS = 4000
_TRACK, _GUTTER, _AXIS, _TITLE = 360, 8, 70, 20
_PICK, _BED = (0, 220, 60), (70, 160, 255)


def write_log_preview(path: Path, log: ScaledLog, mask: NDArray[np.bool_], planes: Interpretation, unit: str) -> None:
    """The image, its mask and its picks side by side. Of a long well, the interval with the most picks."""
    picks, hole = planes.sinusoids, planes.hole
    busiest = busiest_row(np.array([pick.row for pick in picks]), _MAX_ROWS)
    top = int(np.clip(busiest - 100, 0, max(0, len(mask) - _MAX_ROWS)))
    rows = slice(top, min(top + _MAX_ROWS, len(mask)))
    plain = shown(log, rows)
    marked = np.where(mask[rows, :, None], 0.3 * plain + 0.7 * np.array(FRACTURE), plain).astype(np.uint8)
    width = max(_TRACK, mask.shape[1])
    tracks = [Image.fromarray(a).resize((width, len(plain)), Image.Resampling.NEAREST) for a in (plain, marked, plain)]
    x = np.linspace(0, width, 121)
    drawn: list[tuple[Any, tuple[int, ...]]] = [(bed, _BED) for bed in planes.beds]
    for pick, colour in drawn + [(pick, _PICK) for pick in picks]:
        if abs(pick.row - top) < pick.amplitude_px + _MAX_ROWS:
            y = pick.row - top + pick.amplitude_px * np.cos(np.radians(360 * x / width - pick.apparent_azimuth_deg))
            ImageDraw.Draw(tracks[2]).line(np.column_stack([x, y]).ravel().tolist(), colour)

    page = Image.new("RGB", (_AXIS + 3 * (width + _GUTTER), _TITLE + len(plain)), "white")
    draw = ImageDraw.Draw(page)
    titles = (
        f"rows {rows.start:,} to {rows.stop - 1:,} of {len(mask):,}",
        "mask",
        "fractures in green, bedding in blue",
    )
    for i, (track, title) in enumerate(zip(tracks, titles, strict=True)):
        page.paste(track, (_AXIS + i * (width + _GUTTER), _TITLE))
        draw.text((_AXIS + i * (width + _GUTTER), 4), title, "black")
    ticks = np.arange(rows.start, rows.stop, 100.0)
    depths = hole.depth_m(ticks)
    for i, row in enumerate(ticks):
        draw.line((_AXIS - 6, _TITLE + row - top, _AXIS, _TITLE + row - top), "black")
        label = f"{row:.0f}" if depths is None else f"{depths[i] / RESULT_UNITS[unit]:.2f} {unit}"
        draw.text((_AXIS - 8, _TITLE + row - top), label, "black", anchor="rm")
    write_picture(path, np.asarray(page))
