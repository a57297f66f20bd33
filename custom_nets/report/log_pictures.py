"""A log as it is shown, and a whole well as tiles that fit in a page."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from custom_nets.report.page import picture_uri
from custom_nets.transforms.log_scaling import ScaledLog

FRACTURE, NULL = (0, 230, 255), (30, 70, 140)
TILE_ROWS = 1536
BUDGET_BYTES = 14_000_000
"""For the tiles, as the text that they are in the page."""

_QUALITIES = (90, 75, 60)
_PROBES = 12
_OVERVIEW_ROWS, _OVERVIEW_COLUMNS = 8192, 64


@dataclass(frozen=True)
class Tiles:
    """Pictures as ``data:`` addresses. Each tile covers `TILE_ROWS`, or the rows that are left.

    Attributes:
        masks: None for a tile without fractures.
        overview: the whole well, small.
        reduction: how many of the log's pixels, along each side, make one of a tile's.
        quality: of the images' JPEG.
    """

    images: list[str]
    masks: list[str | None]
    overview: str
    reduction: float
    quality: int


def shown(log: ScaledLog, rows: slice) -> NDArray[np.uint8]:
    """(rows, columns, 3): a picture as it is, and numbers as the network sees them."""
    pixels = log.pixels[rows]
    if pixels.dtype != np.uint8:
        pixels = np.clip(140 + 45 * log.read(rows, slice(0, log.shape[1]))[0, ..., None], 0, 255).astype(np.uint8)
    colours = np.repeat(pixels, 3, axis=2) if pixels.shape[2] == 1 else pixels.copy()
    if log.nulls is not None:
        colours[log.nulls[rows]] = NULL
    return colours


def busiest_row(centres: NDArray[np.float64], span_rows: float) -> float:
    """Of picks' rising `centres`, the one from which the next `span_rows` hold the most; 0 if there is none."""
    following = np.searchsorted(centres, centres + span_rows) - np.arange(len(centres))
    return float(centres[following.argmax()]) if len(centres) else 0


def make_tiles(log: ScaledLog, mask: NDArray[np.bool_], budget_bytes: int = BUDGET_BYTES) -> Tiles:
    """The finest tiles within the budget, as judged on a few and then on all. One is unpacked at a time."""
    parts = [slice(top, top + TILE_ROWS) for top in range(0, len(mask), TILE_ROWS)]
    probes = parts[:: math.ceil(len(parts) / _PROBES)] if len(parts) > _PROBES else []
    scale = min(1, _OVERVIEW_ROWS / len(mask))
    overview = Image.new("RGB", (_OVERVIEW_COLUMNS, round(scale * len(mask))))
    for reduction, quality in _settings():
        tried = [_tile(Image.fromarray(shown(log, rows)), mask[rows], reduction, quality) for rows in probes]
        last = reduction > TILE_ROWS
        if _bytes(tried) * len(parts) > budget_bytes * len(probes) and not last:
            continue
        tiles = []
        for rows in parts:
            tiles.append(_tile(picture := Image.fromarray(shown(log, rows)), mask[rows], reduction, quality))
            top, bottom = (round(scale * row) for row in (rows.start, rows.start + picture.height))
            overview.paste(picture.resize((overview.width, max(1, bottom - top)), Image.Resampling.BOX), (0, top))
        if _bytes(tiles) <= budget_bytes or last:
            break
    images, masks = map(list, zip(*tiles, strict=True))
    return Tiles(images, masks, picture_uri(overview, "JPEG", quality=80), reduction, quality)


def _settings() -> Iterator[tuple[float, int]]:
    """Quality goes before resolution does."""
    yield from ((1, quality) for quality in _QUALITIES)
    yield from ((round(2 ** (step / 3), 1), _QUALITIES[-1]) for step in count(1))


def _tile(picture: Image.Image, mask: NDArray[np.bool_], reduction: float, quality: int) -> tuple[str, str | None]:
    size = math.ceil(picture.width / reduction), math.ceil(picture.height / reduction)
    subsampling = "4:4:4" if quality == _QUALITIES[0] else "4:2:0"
    picture = picture.resize(size, Image.Resampling.BOX)
    image = picture_uri(picture, "JPEG", quality=quality, subsampling=subsampling, optimize=True)
    if not mask.any():
        return image, None
    # A third of a reduced pixel is enough, so that a hairline stays.
    marks = Image.fromarray(mask * np.uint8(255)).resize(size, Image.Resampling.BOX).point(lambda v: int(v >= 85))
    marks.putpalette([*FRACTURE, *FRACTURE])
    return image, picture_uri(marks, bits=1, transparency=0)


def _bytes(tiles: list[tuple[str, str | None]]) -> int:
    return sum(len(image) + len(marks or "") for image, marks in tiles)
