"""Which files are DICOM images, and whether they are whole, found out before ITK allocates what they declare."""

from __future__ import annotations

import mmap
import re
import struct
from collections.abc import Iterable, Sequence
from pathlib import Path

from custom_nets.conventions import LithosegError

SUFFIXES = (".dcm", ".dicom", ".ima")
_PREAMBLE_BYTES = 128
_META_BYTES = 1024
_NUMBER = re.compile(r"\d+")
# A file without a preamble starts with an early element of group 2 or 8.
_BARE_START = re.compile(rb"[\x02\x08]\0[\0-\x16]\0([A-Z]{2}.\0|.\0\0\0)", re.DOTALL)
# The storage classes of a DICOMDIR, presentation states, raw data, reports and documents.
_NO_IMAGE = re.compile(rb"1\.2\.840\.10008\.(1\.3\.10|5\.1\.4\.1\.1\.(11|66|88|104))(?!\d)")
_DEFLATED = b"1.2.840.10008.1.2.1.99"
_PIXEL_DATA = re.compile(
    rb"\xe0\x7f\x10\0(?:(?:O[BW]|UN)\0\0)?(?P<little>.{4})|\x7f\xe0\0\x10O[BW]\0\0(.{4})", re.DOTALL
)
_FRAGMENTS, _FRAGMENTS_END = 0xFFFFFFFF, b"\xfe\xff\xdd\xe0\0\0\0\0"


def is_dicom(path: Path) -> bool:
    """Whether the file is a DICOM image, by its first bytes or else its suffix."""
    start = b""
    if path.is_file():
        try:
            with path.open("rb") as file:
                start = file.read(_META_BYTES)
        except OSError:
            pass  # One with the suffix fails when it is read.
    if start.startswith(b"DICM", _PREAMBLE_BYTES):
        return not _NO_IMAGE.search(start[: _PREAMBLE_BYTES + 128])
    return path.suffix.lower() in SUFFIXES or bool(_BARE_START.match(start) and b"1.2.840.10008." in start)


def stubs(images: Sequence[Path], others: Iterable[Path]) -> list[Path]:
    """Those of `others` that are named like `images`, but were cut off before they could show what they are."""
    patterns = {_NUMBER.sub("0", path.name) for path in images}
    alike = (path for path in others if _NUMBER.sub("0", path.name) in patterns)
    return [path for path in alike if path.is_file() and path.stat().st_size < _PREAMBLE_BYTES + len(b"DICM")]


def pixel_bytes(path: Path) -> int | None:
    """The size of the file's pixel data, or None if they are compressed. Fails unless they are all there."""
    if not path.stat().st_size:
        raise EOFError("it is empty")
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if _DEFLATED in content[:_META_BYTES]:
            raise LithosegError(f"{path}: its transfer syntax is deflated; export it uncompressed.")
        # An icon has pixel data too, and comes first.
        start, size = 0, 0
        while found := _PIXEL_DATA.search(content, start):
            (length,) = struct.unpack("<I", found["little"]) if found["little"] else struct.unpack(">I", found[2])
            if length == _FRAGMENTS:
                end = content.find(_FRAGMENTS_END, found.end())
                start = len(content) + 1 if end < 0 else end + len(_FRAGMENTS_END)
            else:
                start = found.end() + length
            size = length
            del found  # A match holds the map open.
            if start > len(content):
                raise EOFError("the end of its pixel data is missing")
    if not size:
        raise EOFError("it has no pixel data")
    return None if size == _FRAGMENTS else size
