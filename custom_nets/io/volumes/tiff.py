"""TIFF stacks. The axes are column, row and page, whatever the orientation tag says."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from custom_nets.io.volumes.pictures import check_page, decode_page, grey
from custom_nets.io.volumes.stream import Runs, Stream
from custom_nets.io.volumes.tiff_metadata import stated_sides
from custom_nets.io.volumes.volume import checked_shape, reading, silenced
from custom_nets.io.volumes.voxels import Stored, stored_voxels
from custom_nets.utils.conventions import LithosegError

SUFFIXES = (".ome.tiff", ".ome.tif", ".tiff", ".tif")


def is_tiff(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


@contextmanager
def open_tiff(path: Path) -> Iterator[Any]:
    """A `TiffFile` that does not log what it finds wrong. Its series are never used: OME's can name other files."""
    import tifffile

    with silenced("tifffile"), path.open("rb") as file, tifffile.TiffFile(file) as tiff:
        yield tiff


def is_stack(path: Path) -> bool:
    """Whether the file is a TIFF of several slices."""
    if is_tiff(path):
        with suppress(LithosegError), reading(path), open_tiff(path) as tiff:
            first = tiff.pages.first
            later = any(not page.is_reduced for page in tiff.pages[1:3])
            return later or (not first.is_ome and bool(stated_sides(first)))
    return False


def tiff_voxels(path: Path, true_values: bool, one_of: int | None = None) -> Stream:
    """The (x, y, z) voxels of a file.

    Args:
        true_values: keep the numbers of a file that shows 0 as white. Otherwise the highest is the brightest.
        one_of: the number of slices in a folder, if the file is one. Its description may be of them all.
    """
    with open_tiff(path) as tiff:
        pages = _checked_pages(path, tiff)
        first, sides = tiff.pages[pages[0]], [] if one_of else stated_sides(tiff.pages.first)
        count = max(len(pages), math.prod(sides))
        if len(sides) > 1 or first.imagedepth > 1:
            raise LithosegError(f"{path}: it has several channels, times or volumes; export one, a slice to a page.")
        shape = checked_shape(path, (first.imagewidth, first.imagelength, count), _dtype(first))
        checked_shape(path, (*shape[:2], one_of or 1))
        if count == len(pages):
            voxels = Stream(path, shape, _dtype(first), partial(_page_runs, path, pages))
        elif len(pages) > 1 or first.is_ome or not first.is_final or first.samplesperpixel > 1:
            raise LithosegError(
                f"{path}: it holds {len(pages)} of its {count} slices; copy it again, or name the folder of the slices."
            )
        else:
            stored = Stored(path, first.dataoffsets[0])
            voxels = stored_voxels(path, [stored], shape, first.dtype.newbyteorder(tiff.byteorder))
        if not true_values and (white := inverting_value(first)) is not None:
            voxels = voxels.mapped(lambda run: white - run)
        return voxels


def inverting_value(page: Any) -> int | None:
    """If a page shows 0 as white, the number from which to subtract its values so that the highest is brightest."""
    if page.tags.valueof("PhotometricInterpretation") != 0:  # tifffile takes a missing tag for 0, and viewers do not.
        return None
    return {"u": 2**page.bitspersample - 1, "b": 255, "i": -1, "f": 0}[page.dtype.kind]


def _dtype(page: Any) -> np.dtype[Any]:
    return np.dtype(np.uint8 if page.dtype == bool else page.dtype)


def _checked_pages(path: Path, tiff: Any) -> list[int]:
    """The indices of the pages that are no thumbnails. Fails unless all are whole and alike."""
    pages, wanted = [], ""
    for page in (page for page in tiff.pages if not page.is_reduced):
        checked_shape(path, (page.imagewidth, page.imagelength))
        check_page(page)
        own = f"{page.imagewidth}x{page.imagelength} {page.dtype}"
        if own != (wanted := wanted or own):
            raise LithosegError(f"{path}: page {page.index + 1} is {own}, but the first is {wanted}; export one stack.")
        pages.append(page.index)
    # tifffile takes a chain of pages that breaks off for one that ends.
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    if not pages or struct.unpack(tiff.tiff.offsetformat, tiff.filehandle.read(tiff.tiff.offsetsize))[0]:
        raise EOFError(f"the pages from page {len(pages) + 1} on are missing")
    return pages


def _page_runs(path: Path, pages: list[int], start: int) -> Runs:
    with open_tiff(path) as tiff:
        for page in (tiff.pages[index] for index in pages[start:]):
            # A palette is ImageJ's look-up table: it colours the display, and the indices are the values.
            layer = page.asarray(maxworkers=1) if page.photometric == 3 else grey(path, decode_page(path, page))
            yield np.ascontiguousarray(layer, _dtype(page)).reshape(1, page.imagelength, page.imagewidth)
