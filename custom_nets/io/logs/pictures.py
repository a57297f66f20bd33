"""PNG, JPEG and TIFF."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from custom_nets.io.logs.image_log import ImageLog, check_limit, new_log
from custom_nets.io.volumes.pictures import TIFF_STARTS, check_page, decode_page, decode_picture
from custom_nets.io.volumes.tiff import inverting_value
from custom_nets.utils.conventions import LithosegError

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")
_GDAL_NODATA = 42113


def read_picture(path: Path, true_values: bool = False) -> ImageLog:
    """A picture's file, turned as its EXIF orientation says."""
    with path.open("rb") as file:
        return picture_log(path, file, upright=True, true_values=true_values)


def picture_log(path: Path, file: BinaryIO, upright: bool, true_values: bool = False) -> ImageLog:
    """The picture in `file`. `path` names it in errors."""
    samples, orientation, null = decode(path, file, true_values)
    if upright and orientation in range(2, 9):
        if orientation >= 5:
            samples = samples.swapaxes(0, 1)
        samples = samples[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]
    if samples.shape[2] in (2, 4):
        return new_log(path, samples[..., :-1], null, alpha=samples[..., -1])
    return new_log(path, samples, null)


def decode(path: Path, file: BinaryIO, true_values: bool = False) -> tuple[NDArray[Any], int, float | None]:
    """(rows, columns, grey or RGB and then any alpha), the EXIF orientation and the declared null."""
    start = file.read(2)
    file.seek(0)
    return (
        _decode_tiff(path, file, true_values)
        if start in TIFF_STARTS
        else decode_picture(path, file, partial(check_limit, path))
    )


def _decode_tiff(path: Path, file: BinaryIO, true_values: bool) -> tuple[NDArray[Any], int, float | None]:
    import tifffile

    with tifffile.TiffFile(file) as tiff:
        pages: list[Any] = [page for page in tiff.pages if not getattr(page, "is_reduced", False)]
        if not pages:
            raise EOFError("no page was found")
        page = pages[0]
        if (count := max(len(pages), page.imagedepth, (tiff.imagej_metadata or {}).get("images", 1))) > 1:
            raise LithosegError(f"{path}: it has {count} pages, but an image log is one; save each as its own file.")
        check_limit(path, page.imagelength, page.imagewidth)
        check_page(page)
        null = float(page.tags[_GDAL_NODATA].value) if _GDAL_NODATA in page.tags else None
        samples = decode_page(path, page)
        # Only unsigned numbers are shades. Others are measurements, whatever way a viewer is to show them.
        if not true_values and samples.dtype.kind == "u" and (white := inverting_value(page)):
            samples[..., 0], null = white - samples[..., 0], None if null is None else white - null
        return samples, int(page.tags.valueof("Orientation", 1)), null


def write_picture(path: Path, pixels: NDArray[Any]) -> None:
    """Writes a PNG of bool (as 0 and 255), uint8 grey or RGB, or uint16 grey."""
    if pixels.shape[2:] == (1,):
        pixels = pixels[..., 0]
    Image.fromarray(pixels * np.uint8(255) if pixels.dtype == bool else pixels).save(path, "PNG", compress_level=1)
