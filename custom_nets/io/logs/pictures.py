"""PNG, JPEG and TIFF, with the values as they are stored."""

from __future__ import annotations

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile, PngInfo

from custom_nets.conventions import LithosegError
from custom_nets.io.atomic import atomic_write
from custom_nets.io.logs.image_log import ImageLog, blocks, check_limit, new_log

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")
_WRITER = ("Software", "lithoseg")
_PNG_BIT_DEPTH_AT = 24
_GDAL_NODATA = 42113


def read_picture(path: Path) -> ImageLog:
    """A picture's file, turned as its EXIF orientation says."""
    with path.open("rb") as file:
        return picture_log(path, file, upright=True)


def picture_log(path: Path, file: BinaryIO, upright: bool) -> ImageLog:
    """The picture in `file`. `path` names it in errors."""
    samples, orientation, null = decode(path, file)
    if upright and orientation in range(2, 9):
        if orientation >= 5:
            samples = samples.swapaxes(0, 1)
        samples = samples[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]
    if samples.shape[2] in (2, 4):
        return new_log(path, samples[..., :-1], null, alpha=samples[..., -1])
    return new_log(path, samples, null)


def decode(path: Path, file: BinaryIO) -> tuple[NDArray[Any], int, float | None]:
    """(rows, columns, grey or RGB and then any alpha), the EXIF orientation and the declared null."""
    start = file.read(32)
    file.seek(0)
    if start[:2] in (b"II", b"MM"):
        return _decode_tiff(path, file)
    if not start.startswith((b"\x89PNG", b"\xff\xd8")):
        raise LithosegError(f"{path}: the picture is not a PNG, JPEG or TIFF; save it as one of those.")
    # Unlike `Image.open`, the formats' own classes have no size limit below ours.
    with PngImageFile(file) if start.startswith(b"\x89PNG") else JpegImageFile(file) as image:
        check_limit(path, image.height, image.width)
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        if image.format == "PNG" and start[_PNG_BIT_DEPTH_AT] == 16 and image.mode != "I;16":
            import imagecodecs  # Pillow keeps only 8 bits of a colour.

            file.seek(0)
            return imagecodecs.png_decode(file.read()), orientation, None
        if image.mode == "I;16":
            return _samples(image, image.mode), orientation, image.info.get("transparency")
        mode = ("L" if image.mode in ("1", "L", "LA") else "RGB") + "A" * image.has_transparency_data
        return _samples(image, mode), orientation, None


def _samples(image: Image.Image, mode: str) -> NDArray[Any]:
    """A strip at a time, since `np.asarray` holds two further copies of what it is given."""
    samples = np.empty((image.height, image.width, Image.getmodebands(mode)), np.uint16 if mode == "I;16" else np.uint8)
    for rows in blocks(image.height):
        samples[rows] = np.atleast_3d(np.asarray(image.crop((0, rows.start, image.width, rows.stop)).convert(mode)))
    return samples


def _decode_tiff(path: Path, file: BinaryIO) -> tuple[NDArray[Any], int, float | None]:
    import tifffile

    with tifffile.TiffFile(file) as tiff:
        pages: list[Any] = [page for page in tiff.pages if not getattr(page, "is_reduced", False)]
        if not pages:
            raise EOFError("no page was found")
        page = pages[0]
        if (count := max(len(pages), page.imagedepth, (tiff.imagej_metadata or {}).get("images", 1))) > 1:
            raise LithosegError(f"{path}: it has {count} pages, but an image log is one; save each as its own file.")
        check_limit(path, page.imagelength, page.imagewidth)
        if max(np.add(page.dataoffsets, page.databytecounts)) > tiff.filehandle.size:
            raise EOFError("its last rows are missing")
        samples = page.asarray(maxworkers=1)
        samples = np.moveaxis(samples, 0, 2) if page.axes[0] == "S" else np.atleast_3d(samples)
        null = float(page.tags[_GDAL_NODATA].value) if _GDAL_NODATA in page.tags else None
        return _grey_or_rgb(path, page, samples), int(page.tags.valueof("Orientation", 1)), null


def _grey_or_rgb(path: Path, page: Any, samples: NDArray[Any]) -> NDArray[Any]:
    space = page.photometric.name
    if space == "PALETTE":
        colours = page.colormap.T
        return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)[samples[..., 0].astype(np.uint16)]
    if space == "SEPARATED" and samples.shape[2] == 4 and samples.dtype.kind == "u":
        full = np.iinfo(samples.dtype).max
        for rows in blocks(len(samples)):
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


def write_picture(path: Path, pixels: NDArray[Any]) -> None:
    """Writes a PNG of bool (as 0 and 255), uint8 grey or RGB, or uint16 grey, marked as ours."""
    if pixels.shape[2:] == (1,):
        pixels = pixels[..., 0]
    mark = PngInfo()
    mark.add_text(*_WRITER)
    image = Image.fromarray(pixels * np.uint8(255) if pixels.dtype == bool else pixels)
    with atomic_write(path) as file:
        image.save(file, "PNG", pnginfo=mark, compress_level=1)


def is_our_picture(path: Path) -> bool:
    """Whether `write_picture` wrote the file."""
    try:
        with PngImageFile(path) as image:
            return image.info.get(_WRITER[0]) == _WRITER[1]
    except (OSError, SyntaxError, ValueError):
        return False
