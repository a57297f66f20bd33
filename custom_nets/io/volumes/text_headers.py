"""What NRRD and MetaImage share: a header in text, and voxels after it or in files that it names.

ITK reads the geometry. The voxels are read here, since ITK opens any file that a header names and does not always
notice that compressed voxels end early.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from custom_nets.io.volumes.geometry import known, placed_header, unit_in_mm
from custom_nets.io.volumes.itk_reader import Grid
from custom_nets.io.volumes.volume import Volume, checked_shape
from custom_nets.io.volumes.voxels import Stored, stored_voxels
from custom_nets.utils.conventions import LithosegError

_MOST_HEADER_BYTES = 2**24
_NUMBERED = re.compile(r"(.*%\d{0,2}d.*?)\s+(-?\d+)\s+(-?\d+)(?:\s+(-?[1-9]\d*))?(?:\s+\d)?")


@dataclass(frozen=True)
class TextHeader:
    """A header's values by their `key`.

    Attributes:
        end: the byte after the header.
        data_file: the value that names the voxels' files; None if the voxels follow the header.
        listed: the lines after a `data_file` of ``LIST``.
    """

    path: Path
    fields: dict[str, str]
    end: int
    data_file: str | None
    listed: Sequence[str] = ()

    def get(self, name: str, default: str = "") -> str:
        return self.fields.get(key(name), default)

    def text(self, names: Iterable[str], separator: str) -> str:
        """The lines of the fields `names`, in that order and spelling."""
        return "".join(f"{name}{separator}{self.get(name)}\n" for name in names if self.get(name))

    def data_files(self) -> Iterator[Path]:
        """The files of voxels, each checked to be in the header's folder or below it."""
        if self.data_file is None:
            yield self.path
            return
        names: Iterable[str] = self.listed or [self.data_file]
        if numbered := _NUMBERED.fullmatch(self.data_file):
            first, last, step = int(numbered[2]), int(numbered[3]), int(numbered[4] or 1)
            names = (numbered[1] % number for number in range(first, last + (1 if step > 0 else -1), step))
        # A header that is a link may have its voxels beside the link or beside its target.
        folders = self.path.parent.resolve(), self.path.resolve().parent
        for name in names:
            file = self.path.parent / name.strip('"').replace("\\", "/")
            if "://" in name or not any(map(file.resolve().is_relative_to, folders)):
                raise LithosegError(
                    f"{self.path}: its data file {name!r} is outside its folder; move it there and correct the header."
                )
            if not file.is_file():
                raise LithosegError(f"{self.path}: its data file {name!r} is missing; put it beside the header.")
            yield file


def key(name: str) -> str:
    return "".join(name.lower().split())


def lines(file: BinaryIO) -> Iterator[str]:
    """Stripped lines. Bytes that are not UTF-8 survive as they do in file names."""
    while line := file.readline(_MOST_HEADER_BYTES):
        if file.tell() >= _MOST_HEADER_BYTES:
            raise ValueError("its header has no end")
        yield line.decode("utf-8-sig", "surrogateescape").strip()


def listed_files(data_file: str, rest: Iterator[str]) -> list[str]:
    return list(filter(None, rest)) if re.fullmatch(r"LIST(\s+\d+D?)?", data_file) else []


def open_described(
    header: TextHeader, grid: Grid, parts: Sequence[Stored], big_endian: bool, units: Iterable[str]
) -> Volume:
    """The volume of `grid`. With no unit named it is in mm, unless its steps are the default of exactly 1.

    Args:
        parts: a `skip` of -1 stands for whatever leaves the voxels at the end of the file.
    """
    path, dtype = header.path, grid.dtype.newbyteorder(">" if big_endian else "<")
    grid.check(path)
    shape = checked_shape(path, grid.shape, dtype)
    if len(parts) not in (shape[2], shape[1] * shape[2]) and (not parts or shape[2] % len(parts)):
        raise LithosegError(f"{path}: it names {len(parts)} data files for {shape[2]} slices; correct its header.")
    share = math.prod(shape) * dtype.itemsize // len(parts)
    parts = [
        Stored(part.path, max(part.start, part.path.stat().st_size - share))
        if (part.skip, part.encoding) == (-1, "raw")
        else part
        for part in parts
    ]
    lengths = {unit_in_mm(unit) for unit in units if unit.strip("? ")}
    if not lengths and abs(grid.steps - 1).max() > 1e-6:
        lengths = {1.0}
    unit = lengths.pop() if len(lengths) == 1 else None
    spacing_mm = known(grid.steps * unit) if unit else None
    data = stored_voxels(path, parts, shape, dtype)
    return Volume(path, data, placed_header(grid.shape[:3], grid.lps, unit), spacing_mm)
