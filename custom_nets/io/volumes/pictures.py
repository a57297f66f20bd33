"""Decodes PNG, JPEG, BMP and the pages of a TIFF, for slices and for logs, with the values as they are stored."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image
from PIL.BmpImagePlugin import BmpImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from custom_nets.utils.conventions import LithosegError

TIFF_STARTS = (b"II", b"MM")
# Unlike `Image.open`, the formats' own classes have no size limit below ours.
_OPENERS: dict[bytes, Callable[[BinaryIO], Image.Image]] = {
    b"\x89P": PngImageFile,
    b"\xff\xd8": JpegImageFile,
    b"BM": BmpImageFile,
}
_PNG_BIT_DEPTH_AT = 24
_STRIP_ROWS = 4096


class ColourError(LithosegError):
    """A picture is in colour where grey levels are needed."""


def decode_picture(
    path: Path, file: BinaryIO, check: Callable[[int, int], object]
) -> tuple[NDArray[Any], int, float | None]:
    """A PNG, JPEG or BMP: (rows, columns, grey or RGB and then any alpha), the EXIF orientation and the declared null.

    Args:
        path: names the picture in errors.
        check: is given the rows and columns before they are decoded.
    """
    start = file.read(32)
    file.seek(0)
    if start[:2] not in _OPENERS:
        raise LithosegError(f"{path}: the picture is not a PNG, JPEG, BMP or TIFF; save it as one of those.")
    with _OPENERS[start[:2]](file) as image:
        check(image.height, image.width)
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        if image.format == "PNG" and start[_PNG_BIT_DEPTH_AT] == 16 and image.mode != "I;16":
            import imagecodecs  # Pillow keeps only 8 bits of a colour.

            file.seek(0)
            return imagecodecs.png_decode(file.read()), orientation, None
        if image.mode == "I;16":
            return _samples(image, image.mode), orientation, image.info.get("transparency")
        mode = ("L" if image.mode in ("1", "L", "LA") else "RGB") + "A" * image.has_transparency_data
        return _samples(image, mode), orientation, None


def _strips(rows: int) -> Iterator[slice]:
    return (slice(start, min(start + _STRIP_ROWS, rows)) for start in range(0, rows, _STRIP_ROWS))


def _samples(image: Image.Image, mode: str) -> NDArray[Any]:
    """A strip at a time, since `np.asarray` holds two further copies of what it is given."""
    samples = np.empty((image.height, image.width, Image.getmodebands(mode)), np.uint16 if mode == "I;16" else np.uint8)
    for rows in _strips(image.height):
        strip = image if image.height <= _STRIP_ROWS else image.crop((0, rows.start, image.width, rows.stop))
        samples[rows] = np.atleast_3d(np.asarray(strip if strip.mode == mode else strip.convert(mode)))
    return samples


def check_page(page: Any) -> None:
    """Fails if a TIFF page is not all in its file. tifffile would fill in zeros."""
    counts = page.databytecounts
    if (
        min(*page.dataoffsets, *counts) <= 0
        or len(counts) < np.prod(page.chunked)
        or max(np.add(page.dataoffsets, counts)) > page.parent.filehandle.size
        or (page.compression == 1 and sum(counts) * 8 < page.size * page.bitspersample and not page.is_subsampled)
    ):
        raise EOFError(f"rows of page {page.index + 1} are missing")


def decode_page(path: Path, page: Any) -> NDArray[Any]:
    """A TIFF page as (rows, columns, grey or RGB and then any alpha)."""
    samples = page.asarray(maxworkers=1)
    samples = np.moveaxis(samples, 0, 2) if page.axes[0] == "S" else np.atleast_3d(samples)
    space = page.photometric.name
    if space == "PALETTE":
        colours = page.colormap.T
        return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)[samples[..., 0].astype(np.uint16)]
    if space == "SEPARATED" and samples.shape[2] == 4 and samples.dtype.kind == "u":
        full = np.iinfo(samples.dtype).max
        for rows in _strips(len(samples)):
            samples[rows, :, :3] = np.rint((full - samples[rows, :, :3]) * (1 - samples[rows, :, 3:] / full))
        return samples[..., :3]
    # The JPEG decoder has turned YCbCr into RGB.
    colour = space == "RGB" or (space == "YCBCR" and page.compression.name == "JPEG")
    if not (colour or space.startswith("MINIS")) or samples.shape[2] > 4:
        raise LithosegError(f"{path}: its pixels are {samples.shape[2]} samples of {space}; save it as grey or RGB.")
    if samples.dtype == bool:
        return samples * np.uint8(255)
    if samples.shape[2] == 2 and not any(page.extrasamples):
        raise LithosegError(f"{path}: it has two channels; save each as its own file.")
    return samples if any(page.extrasamples) else samples[..., :3]


def grey(path: Path, samples: NDArray[Any]) -> NDArray[Any]:
    """The (rows, columns) greys of decoded samples. A colour scale has no order, so colour is refused."""
    if samples.shape[2] > 2 and not all(np.array_equal(samples[..., 0], samples[..., i], True) for i in (1, 2)):
        raise ColourError(f"{path}: it is in colour; export grey levels, or for a borehole image use lithoseg log.")
    return samples[..., 0]
