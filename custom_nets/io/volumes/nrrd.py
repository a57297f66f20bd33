"""NRRD, with its voxels attached (.nrrd) or detached (.nhdr)."""

from __future__ import annotations

import re
from itertools import takewhile
from pathlib import Path

from custom_nets.io.volumes.itk_reader import grid_of_text
from custom_nets.io.volumes.text_headers import TextHeader, key, lines, listed_files, open_described
from custom_nets.io.volumes.volume import Volume
from custom_nets.io.volumes.voxels import Stored
from custom_nets.utils.conventions import LithosegError

SUFFIXES = (".nrrd", ".nhdr")
_GRID_FIELDS = (
    *("type", "dimension", "space", "space dimension", "sizes", "kinds", "centers", "centerings"),
    *("spacings", "axis mins", "axis maxs", "space directions", "space origin"),
)
_ENCODINGS = {
    "raw": "raw",
    **dict.fromkeys(("txt", "text", "ascii"), "text"),
    **dict.fromkeys(("gz", "gzip"), "gzip"),
    **dict.fromkeys(("bz2", "bzip2"), "bzip2"),
}


def read_header(path: Path) -> TextHeader:
    fields: dict[str, str] = {}
    listed: list[str] = []
    with path.open("rb") as file:
        rest = takewhile(bool, lines(file))
        if not next(rest, "").startswith("NRRD000"):
            raise ValueError("it does not begin with NRRD and a version")
        for line in rest:
            name, _, value = line.partition(":")
            if not line.startswith("#") and not value.startswith("="):
                fields[key(name)] = value.strip()
                listed += listed_files(fields.get("datafile", ""), rest)
        return TextHeader(path, fields, file.tell(), fields.get("datafile"), listed)


def open_nrrd(path: Path) -> Volume:
    header = read_header(path)
    if (encoding := _ENCODINGS.get(header.get("encoding").lower())) is None:
        raise LithosegError(f"{path}: its encoding is {header.get('encoding')!r}; save it as raw or gzip.")
    text = header.text(_GRID_FIELDS, ": ")
    if not header.get("kinds") and (directions := re.findall(r"none|\(", header.get("space directions"))):
        text += f"kinds: {' '.join('list' if direction == 'none' else 'domain' for direction in directions)}\n"
    grid = grid_of_text(f"NRRD0005\n{text}endian: little\nencoding: raw\n\n", ".nrrd", "NrrdImageIO")
    if (
        (endian := header.get("endian").lower()) not in ("little", "big")
        and grid.dtype.itemsize > 1
        and encoding != "text"
    ):
        raise LithosegError(f"{path}: it does not give its byte order; add 'endian: little' or big to its header.")
    parts = [
        Stored(file, _after_lines(header, file), encoding, int(header.get("byte skip", "0")))
        for file in header.data_files()
    ]
    units = re.findall(r'[^"\s]+', header.get("space units") or header.get("units"))[:3]
    # ITK takes a step that is not stated for 1.
    unstated = "nan" in header.get("spacings").lower().split()[:3] and not header.get("space directions")
    return open_described(header, grid, parts, endian == "big", ["unknown"] if unstated else units)


def _after_lines(header: TextHeader, path: Path) -> int:
    with path.open("rb") as file:
        file.seek(header.end if header.data_file is None else 0)
        for _ in zip(range(int(header.get("line skip", "0"))), lines(file), strict=False):
            pass
        return file.tell()
