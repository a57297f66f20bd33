"""MetaImage, with its voxels attached (.mha) or detached (.mhd)."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from custom_nets.io.volumes.text_headers import read_header
from custom_nets.io.volumes.volume import Volume, checked_shape, placed_volume
from custom_nets.io.volumes.voxels import Stored, stored_voxels
from custom_nets.utils.conventions import LithosegError

_INTEGERS = {"CHAR": 1, "SHORT": 2, "INT": 4, "LONG": 4, "LONG_LONG": 8}
_TYPES = {"MET_FLOAT": "f4", "MET_DOUBLE": "f8"} | {
    f"MET_{sign}{name}": f"{kind}{size}" for name, size in _INTEGERS.items() for sign, kind in (("", "i"), ("U", "u"))
}


def open_metaimage(path: Path) -> Volume:
    fields = (header := read_header(path)).fields

    def text(*synonyms: str) -> str:
        return next(filter(None, (fields.get(name.lower()) for name in synonyms)), "")

    def numbers(default: ArrayLike, *synonyms: str) -> NDArray[np.float64]:
        words = text(*synonyms).split() or np.ravel(default)
        with suppress(ValueError):
            return np.array(words[: np.size(default)], float).reshape(np.shape(default))
        raise LithosegError(
            f"{path}: its {synonyms[0]} is {text(*synonyms)!r}; give {np.size(default)} numbers, "
            "with a point for decimals."
        )

    for name in ("NDims", "DimSize", "ElementType", "ElementDataFile"):
        if not text(name):
            raise LithosegError(f"{path}: its header has no {name}; add it.")
    if (channels := text("ElementNumberOfChannels")) not in ("", "1"):
        raise LithosegError(f"{path}: its voxels have {channels} channels; export it as grey levels.")
    if (kind := text("ElementType")) not in _TYPES:
        raise LithosegError(f"{path}: its ElementType is {kind!r}; give one such as MET_USHORT.")
    dtype = np.dtype("<>"[_is_true(text("BinaryDataByteOrderMSB", "ElementByteOrderMSB"))] + _TYPES[kind])
    ones = np.ones(int(text("NDims")))
    sides = numbers(ones, "DimSize").astype(int).tolist()

    encoding = "raw" if _is_true(text("BinaryData") or "True") else "text"
    size = int(text("HeaderSize") or 0)
    parts = [
        # Imperial College's scans have gzipped data files, which their headers do not call compressed.
        Stored(file, max(size, header.start), "zlib")
        if _is_true(text("CompressedData")) or file.suffix.lower() == ".gz"
        else Stored(file, max(size, header.start), encoding, min(size, 0))
        for file in header.files
    ]
    data = stored_voxels(path, parts, checked_shape(path, sides), dtype)
    directions = numbers(np.diag(ones), "TransformMatrix", "Rotation", "Orientation")
    axes = directions * numbers(ones, "ElementSpacing", "ElementSize")[:, None]
    origin = numbers(0 * ones, "Offset", "Position", "Origin")
    return placed_volume(path, data, axes, origin, [text("DistanceUnits")])


def _is_true(value: str) -> bool:
    return value.lower().startswith(("t", "1"))
