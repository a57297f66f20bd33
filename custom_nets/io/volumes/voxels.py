"""Voxels that lie in files one after another, x fastest, read straight into their array."""

from __future__ import annotations

import bz2
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from isal import igzip, isal_zlib
from numpy.typing import NDArray

_CHUNK_BYTES = 2**22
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


def read_voxels(parts: Sequence[Stored], shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """The array of which each of `parts` holds an equal share, in native byte order."""
    share = math.prod(shape) * dtype.itemsize // len(parts)
    for part in parts:
        held = part.path.stat().st_size - part.start
        if min(part.start, part.skip) < 0 or held * _RATIOS[part.encoding] < part.skip + share:
            raise EOFError(f"{part.path.name} is too short for {share:,} bytes of voxels")
    data = np.empty(math.prod(shape), dtype)
    for part, values in zip(parts, np.split(data, len(parts)), strict=True):
        with part.path.open("rb") as file:
            file.seek(part.start)
            if part.encoding == "text":
                values[:] = np.fromfile(file, float, len(values), sep=" ").reshape(values.shape)
            else:
                _fill(values.view(np.uint8).data, _chunks(file, part.encoding), part)
    return (data if dtype.isnative else data.byteswap(inplace=True).view(dtype.newbyteorder())).reshape(
        shape, order="F"
    )


def _fill(remaining: memoryview, chunks: Iterator[bytes], part: Stored) -> None:
    skip, size = part.skip, len(remaining)
    for chunk in chunks:
        useful = memoryview(chunk)[skip : skip + len(remaining)]
        remaining[: len(useful)] = useful
        remaining, skip = remaining[len(useful) :], max(0, skip - len(chunk))
        if not remaining:
            next(chunks, None)  # Reaching the end has a decoder verify its checksum.
            return
    raise EOFError(f"{len(remaining):,} of {size:,} bytes are missing")


def _chunks(file: BinaryIO, encoding: str) -> Iterator[bytes]:
    if encoding == "zlib":
        decoder = isal_zlib.decompressobj()
        while not decoder.eof:
            packed = decoder.unconsumed_tail or file.read(_CHUNK_BYTES // 4)
            if chunk := decoder.decompress(packed, _CHUNK_BYTES):
                yield chunk
            elif not (packed or decoder.eof):
                raise EOFError("its compressed voxels end early")
    else:
        stream = igzip.open(file) if encoding == "gzip" else bz2.open(file) if encoding == "bzip2" else file  # noqa: SIM115
        while chunk := stream.read(_CHUNK_BYTES):
            yield chunk
