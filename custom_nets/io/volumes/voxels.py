"""Voxels that lie in files one after another, x fastest."""

from __future__ import annotations

import bz2
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from isal import igzip, isal_zlib

from custom_nets.io.volumes.stream import Runs, Stream
from custom_nets.utils.conventions import LithosegError

_RUN_BYTES = 2**21
# The most that each encoding can expand.
_RATIOS = {"raw": 1, "text": 8, "gzip": 1032, "zlib": 1032, "bzip2": 46_000_000}


@dataclass(frozen=True)
class Stored:
    """Where voxels lie.

    Attributes:
        start: the byte of the file at which the encoded stream begins.
        encoding: raw, text, gzip, bzip2, or zlib, which stands for gzip too where the stream shows that.
        skip: the decoded bytes before the first voxel. With -1, raw voxels are at the end of the file.
    """

    path: Path
    start: int = 0
    encoding: str = "raw"
    skip: int = 0


def stored_voxels(path: Path, parts: Sequence[Stored], shape: tuple[int, ...], dtype: np.dtype[Any]) -> Stream:
    """The scan `path`, in native byte order. Each of `parts` holds an equal number of its slices."""
    if not parts or shape[2] % len(parts):
        raise LithosegError(f"{path}: it names {len(parts)} data files for {shape[2]} slices; correct its header.")
    depth, size = shape[2] // len(parts), math.prod(shape) * dtype.itemsize // len(parts)
    for part in parts:
        held = (part.path.stat().st_size - part.start) * _RATIOS[part.encoding]
        if held < max(part.skip, 0) + size or part.skip < -(part.encoding == "raw"):
            raise EOFError(f"{part.path.name} is too short for {size:,} bytes of voxels")

    def runs(start: int) -> Runs:
        for index in range(start // depth, len(parts)):
            yield from _runs(parts[index], (depth, shape[1], shape[0]), dtype, max(0, start - index * depth))

    return Stream(path, shape, dtype.newbyteorder("="), runs, seekable=parts[0].encoding == "raw" or depth == 1)


def _runs(part: Stored, shape: tuple[int, ...], dtype: np.dtype[Any], start: int) -> Runs:
    """The slices of `part` from `start` on. `shape` is (z, y, x)."""
    area = shape[1] * shape[2]
    step = max(1, _RUN_BYTES // (area * dtype.itemsize))
    with part.path.open("rb") as file:
        file.seek(part.path.stat().st_size - math.prod(shape) * dtype.itemsize if part.skip < 0 else part.start)
        decoded = _DECODERS.get(part.encoding, lambda same: same)(file)

        def read(slices: int) -> Any:
            if part.encoding == "text":
                return np.fromfile(file, float, slices * area, sep=" ")
            if len(content := decoded.read(size := slices * area * dtype.itemsize)) < size:
                raise EOFError("its voxels end early")
            return np.frombuffer(content, dtype)

        decoded.read(max(part.skip, 0))
        if part.encoding == "raw":
            file.seek(file.tell() + start * area * dtype.itemsize)
        else:
            for _ in range(start):
                read(1)
        for z in range(start, shape[0], step):
            values = read(slices := min(step, shape[0] - z)).reshape(slices, *shape[1:])
            if z + step >= shape[0] and decoded is not file:
                decoded.read(_RUN_BYTES)  # Reaching the end has a decoder verify its checksum.
            yield values.astype(dtype.newbyteorder("="), copy=False)


class _Inflated:
    """Reads a zlib or gzip stream as if it were a file."""

    def __init__(self, file: BinaryIO) -> None:
        # Adding 32 to the window's bits accepts either wrapper.
        self.file, self.decoder = file, isal_zlib.decompressobj(32 + isal_zlib.MAX_WBITS)

    def read(self, size: int) -> bytes:
        chunks = []
        while size and not self.decoder.eof:
            packed = self.decoder.unconsumed_tail or self.file.read(_RUN_BYTES + size)
            chunks.append(self.decoder.decompress(packed, size))
            if not (packed or chunks[-1] or self.decoder.eof):
                raise EOFError("its compressed voxels end early")
            size -= len(chunks[-1])
        return b"".join(chunks)


_DECODERS: dict[str, Any] = {"gzip": igzip.open, "bzip2": bz2.open, "zlib": _Inflated}
