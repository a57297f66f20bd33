"""MetaImage, with its voxels attached (.mha) or detached (.mhd)."""

from __future__ import annotations

import re
from pathlib import Path

from custom_nets.io.volumes.itk_reader import grid_of_text
from custom_nets.io.volumes.text_headers import TextHeader, key, lines, listed_files, open_described
from custom_nets.io.volumes.volume import Volume, checked_shape
from custom_nets.io.volumes.voxels import Stored
from custom_nets.utils.conventions import LithosegError

SUFFIXES = (".mha", ".mhd")
_PER_AXIS = ("DimSize", "ElementSpacing", "ElementSize", "Offset", "Position", "Origin")
_MATRICES = ("TransformMatrix", "Rotation", "Orientation")
_GRID_FIELDS = ("NDims", *_PER_AXIS, *_MATRICES, "ElementNumberOfChannels", "ElementType")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)


def read_header(path: Path) -> TextHeader:
    fields: dict[str, str] = {}
    with path.open("rb") as file:
        for line in (rest := lines(file)):
            name, value, *_ = *re.split(r"\s*[=:]\s*", line, maxsplit=1), ""
            if key(name) == "elementdatafile":
                end = file.tell()
                return TextHeader(
                    path, fields, end, None if key(value) == "local" else value, listed_files(value, rest)
                )
            fields[key(name)] = value
    raise ValueError("its header has no ElementDataFile")


def open_metaimage(path: Path) -> Volume:
    header = read_header(path)
    _check_numbers(header)
    text = f"ObjectType = Image\n{header.text(_GRID_FIELDS, ' = ')}ElementDataFile = LOCAL\n"
    grid = grid_of_text(text, ".mha", "MetaImageIO")
    encoding = (
        "zlib" if _is_true(header, "CompressedData") else "raw" if _is_true(header, "BinaryData", "T") else "text"
    )
    size = int(header.get("HeaderSize", "0"))
    start = size if size > 0 else header.end if header.data_file is None else 0
    parts = [Stored(file, start, encoding, min(size, 0)) for file in header.data_files()]
    big_endian = _is_true(header, "BinaryDataByteOrderMSB", header.get("ElementByteOrderMSB"))
    return open_described(header, grid, parts, big_endian, [header.get("DistanceUnits")])


def _is_true(header: TextHeader, name: str, default: str = "") -> bool:
    return header.get(name, default).lower().startswith(("t", "1"))


def _check_numbers(header: TextHeader) -> None:
    """ITK reads a number that is missing or has a decimal comma as zero."""
    for name in ("NDims", "DimSize", "ElementType"):
        if not header.get(name):
            raise LithosegError(f"{header.path}: its header has no {name}; add it.")
    axes = int(header.get("NDims"))
    for name in (*_PER_AXIS, *_MATRICES):
        numbers, count = header.get(name).split(), axes ** (2 if name in _MATRICES else 1)
        if numbers and (len(numbers) < count or not all(map(_NUMBER.fullmatch, numbers[:count]))):
            raise LithosegError(
                f"{header.path}: its {name} is {header.get(name)!r}; give {count} numbers, with a point for decimals."
            )
    checked_shape(header.path, [int(float(side)) for side in header.get("DimSize").split()[:axes]])
