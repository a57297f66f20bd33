"""What NRRD and MetaImage share: a header in text, and voxels after it or in files that it names.

Their libraries read the voxels whole, and open any file that a header names, so the voxels are found here.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from custom_nets.utils.conventions import LithosegError

NRRD_SUFFIXES, METAIMAGE_SUFFIXES = (".nrrd", ".nhdr"), (".mha", ".mhd")
SUFFIXES = (*NRRD_SUFFIXES, *METAIMAGE_SUFFIXES)
_MOST_LINE_BYTES = 2**20
# A comment matches nothing, and nor does NRRD's "key:=value".
_FIELD = re.compile(r"([\w ]+?)\s*(?:=|:(?!=))\s*(.*)")
_LIST = re.compile(r"LIST(\s+\d+D?)?")
_NUMBERED = re.compile(r"(.*%\d{0,2}d.*?)\s+(-?\d+)\s+(-?\d+)(?:\s+(-?[1-9]\d*))?(?:\s+\d)?")


@dataclass(frozen=True)
class TextHeader:
    """A header's values by their names in lower case and without spaces, and its files of voxels.

    Attributes:
        start: the first byte of each file that is not part of the header.
    """

    fields: dict[str, str]
    files: list[Path]
    start: int = 0


def read_header(path: Path) -> TextHeader:
    """NRRD's header ends at a blank line, and MetaImage's with ElementDataFile."""
    fields: dict[str, str] = {}
    with path.open("rb") as file:
        encoded = iter(lambda: file.readline(_MOST_LINE_BYTES), b"")
        # Bytes that are not UTF-8 survive as they do in file names.
        lines: Iterator[str] = (line.decode("utf-8-sig", "surrogateescape").strip() for line in encoded)
        if path.suffix.lower() in NRRD_SUFFIXES:
            lines = takewhile(bool, lines)
        for field in filter(None, map(_FIELD.fullmatch, lines)):
            fields[field[1].lower().replace(" ", "")] = field[2]
            if "elementdatafile" in fields or _LIST.fullmatch(fields.get("datafile", "")):
                break
        named = fields.get("elementdatafile") or fields.get("datafile", "local")
        if named.lower() == "local":
            return TextHeader(fields, [path], file.tell())
        return TextHeader(fields, [_data_file(path, name) for name in _names(named, lines)])


def _names(named: str, rest: Iterator[str]) -> Iterable[str]:
    """One name, a pattern with a range of numbers, or the rest of the header."""
    if numbered := _NUMBERED.fullmatch(named):
        first, last, step = int(numbered[2]), int(numbered[3]), int(numbered[4] or 1)
        return (numbered[1] % number for number in range(first, last + (1 if step > 0 else -1), step))
    return filter(None, rest) if _LIST.fullmatch(named) else [named]


def _data_file(header: Path, name: str) -> Path:
    file = header.parent / name.strip('"').replace("\\", "/")
    # A header that is a link may have its voxels beside the link or beside its target.
    if "://" in name or not any(map(file.resolve().is_relative_to, (header.parent.resolve(), header.resolve().parent))):
        raise LithosegError(
            f"{header}: its data file {name!r} is outside its folder; move it there and correct the header."
        )
    if not file.is_file():
        raise LithosegError(f"{header}: its data file {name!r} is missing; put it beside the header.")
    return file
