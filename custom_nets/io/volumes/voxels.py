"""Voxels that lie in files one after another, x fastest."""

from __future__ import annotations

import bz2
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from isal import igzip, isal_zlib

from custom_nets.io.volumes.stream import Runs, Stream

_RUN_BYTES = 2**21
# The most that each encoding can expand.
_RATIOS = {"raw": 1, "text": 8, "gzip": 1032, "zlib": 1032, "bzip2": 46_000_000}


@dataclass(frozen=True)
class Stored:
    """Where voxels lie.

    Attributes:
        start: the byte of the file at which the encoded stream begins.
        encoding: raw, text, gzip, zlib or bzip2.
        skip: the decoded bytes before the first voxel.
    """

    path: Path
    start: int = 0
    encoding: str = "raw"
    skip: int = 0


def stored_voxels(path: Path, parts: Sequence[Stored], shape: tuple[int, ...], dtype: np.dtype[Any]) -> Stream:
    """The scan `path`, in native byte order. Each of `parts` holds an equal number of its slices, or one row."""
    area, share = shape[0] * shape[1], math.prod(shape) // len(parts)
    for part in parts:
        held = part.path.stat().st_size - part.start
        if min(part.start, part.skip) < 0 or held * _RATIOS[part.encoding] < part.skip + share * dtype.itemsize:
            raise EOFError(f"{part.path.name} is too short for {share * dtype.itemsize:,} bytes of voxels")

    def by_slices(start: int) -> Runs:
        step = area * max(1, _RUN_BYTES // (area * dtype.itemsize))
        for index in range(start * area // share, len(parts)):
            for values in _values(parts[index], dtype, max(0, start * area - index * share), share, step):
                yield values.reshape(-1, shape[1], shape[0])

    def by_rows(start: int) -> Runs:
        for z in range(start, shape[2]):
            rows = parts[z * shape[1] : (z + 1) * shape[1]]
            yield np.array([values for part in rows for values in _values(part, dtype, 0, share, share)])[None]

    seekable = parts[0].encoding == "raw" or share <= area
    return Stream(path, shape, dtype.newbyteorder("="), by_rows if share < area else by_slices, seekable)


def _values(part: Stored, dtype: np.dtype[Any], start: int, stop: int, step: int) -> Runs:
    """Voxels `start` to `stop`, the last of `part`, `step` at a time."""
    with part.path.open("rb") as file:
        file.seek(part.start)
        if part.encoding == "text":
            for at in (*range(0, start, step), *range(start, stop, step)):
                count = min(step, (start if at < start else stop) - at)
                numbers = np.fromfile(file, float, count, sep=" ").reshape(count)
                if at >= start:
                    yield numbers.astype(dtype.newbyteorder("="))
            return
        decoded, skip = _decoded(file, part.encoding), part.skip + start * dtype.itemsize
        if decoded is file:
            file.seek(skip, io.SEEK_CUR)
        else:
            for at in range(0, skip, _RUN_BYTES):
                decoded.read(min(_RUN_BYTES, skip - at))
        for at in range(start, stop, step):
            values = np.empty(min(step, stop - at), dtype)
            if (got := decoded.readinto(values.view(np.uint8).data)) < values.nbytes:
                size = stop * dtype.itemsize
                raise EOFError(f"{size - at * dtype.itemsize - got:,} of {size:,} bytes are missing")
            if at + step >= stop:
                decoded.read(_RUN_BYTES)  # Reaching the end has a decoder verify its checksum.
            yield values if dtype.isnative else values.byteswap(inplace=True).view(dtype.newbyteorder())


def _decoded(file: BinaryIO, encoding: str) -> Any:
    if encoding == "zlib":
        return io.BufferedReader(_Inflated(file))
    return igzip.open(file) if encoding == "gzip" else bz2.open(file) if encoding == "bzip2" else file


class _Inflated(io.RawIOBase):
    """A zlib stream as a file."""

    def __init__(self, file: BinaryIO) -> None:
        self.file, self.decoder = file, isal_zlib.decompressobj()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self.decoder.eof:
            packed = self.decoder.unconsumed_tail or self.file.read(_RUN_BYTES // 4)
            if chunk := self.decoder.decompress(packed, len(buffer)):
                buffer[: len(chunk)] = chunk
                return len(chunk)
            if not (packed or self.decoder.eof):
                raise EOFError("its compressed voxels end early")
        return 0
