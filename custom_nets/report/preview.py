"""A picture of a segmented core."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from custom_nets.io.atomic import atomic_write
from custom_nets.transforms.first_pass import SurveyedScan

_PANEL = 440
_MARGIN = 22
_VOID, _OUTSIDE = np.array([255, 70, 20]), np.array([30, 70, 140])


def write_preview(path: Path, scan: SurveyedScan, mask: NDArray[Any], spacing: Sequence[float]) -> None:
    """The three middle sections, plain above and below with voids in orange and the outside in blue."""
    shape = mask.shape
    normals = [axis for axis in (2, 1, 0) if min(np.delete(shape, axis)) > 1] or [2]
    page = Image.new("RGB", (len(normals) * (_PANEL + _MARGIN) + _MARGIN, 2 * _PANEL + 3 * _MARGIN), "white")
    for column, normal in enumerate(normals):
        box = tuple(slice(n // 2, n // 2 + 1) if axis == normal else slice(n) for axis, n in enumerate(shape))
        axes = [np.arange(n)[part] for n, part in zip(shape, box, strict=True)]
        sections: list[NDArray[Any]] = [scan.scaling(scan.source[box]), scan.outline.draw(axes), mask[box] > 0]
        grey, sample, voids = (a.squeeze(normal).T for a in sections)
        black, white = np.quantile(grey[sample] if sample.any() else grey, [0.001, 0.995])
        plain = np.repeat(255 * np.clip((grey - black) / (white - black or 1), 0, 1)[..., None], 3, axis=2)
        marked = plain.copy()
        marked[voids] = 0.35 * plain[voids] + 0.65 * _VOID
        marked[~sample] = 0.4 * plain[~sample] + 0.6 * _OUTSIDE

        extent = np.delete(np.multiply(shape, spacing), normal)
        width, height = np.ceil(extent * (_PANEL / extent.max())).astype(int).tolist()
        left = _MARGIN + column * (_PANEL + _MARGIN)
        ImageDraw.Draw(page).text((left, 6), f"{'xyz'[normal]} = {shape[normal] // 2}", "black")
        for row, pixels in enumerate((plain, marked)):
            panel = Image.fromarray(pixels.astype(np.uint8)).resize((width, height), Image.Resampling.BOX)
            page.paste(panel, (left, _MARGIN + row * (_PANEL + _MARGIN)))
    with atomic_write(path) as file:
        page.save(file, "PNG", compress_level=1)
