"""Which files are DICOM images, and whether they are whole, found out before ITK allocates what they declare."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import BinaryIO

from custom_nets.utils.conventions import LithosegError

SUFFIXES = (".dcm", ".dicom", ".ima")
_PREAMBLE_BYTES = 128
_META_BYTES = 1024
_NUMBER = re.compile(r"\d+")
# A file without a preamble starts with an early element of group 2 or 8.
_BARE_START = re.compile(rb"[\x02\x08]\0[\0-\x16]\0([A-Z]{2}.\0|.\0\0\0)", re.DOTALL)
# The storage classes of a DICOMDIR, waveforms, presentation states, raw data, reports and documents.
_NO_IMAGE = re.compile(rb"1\.2\.840\.10008\.(1\.3\.10|5\.1\.4\.1\.1\.(9|11|66|88|104))(?!\d)")
_IMPLICIT, _BIG_ENDIAN, _DEFLATED = b"1.2.840.10008.1.2", b"1.2.840.10008.1.2.2", b"1.2.840.10008.1.2.1.99"
_TRANSFER_SYNTAX, _PIXEL_DATA = (0x0002, 0x0010), (0x7FE0, 0x0010)
_ITEM, _ITEM_END, _SEQUENCE_END = (0xFFFE, 0xE000), (0xFFFE, 0xE00D), (0xFFFE, 0xE0DD)
_LONG_TYPES = b"OB OD OF OL OV OW SQ SV UC UN UR UT UV".split()
_UNDEFINED = 0xFFFFFFFF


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
    """The size of the file's pixel data, or None if they are compressed.

    Fails unless they and every element before them are all in the file (DICOM PS3.5, section 7).
    """
    size, syntax = path.stat().st_size, b""
    # Where each open sequence, item or run of fragments ends, if it says so, and the element that opened it.
    inside: list[tuple[int | None, tuple[int, int]]] = []
    with path.open("rb") as file:
        if file.read(_PREAMBLE_BYTES + 4)[_PREAMBLE_BYTES:] != b"DICM":
            file.seek(0)
        while file.tell() < size:
            tag, kind, length = _element(file, syntax)
            end = None if length == _UNDEFINED else file.tell() + length
            if end is not None and end > size:
                raise EOFError(f"the end of its element ({tag[0]:04X},{tag[1]:04X}) is missing")
            if tag == _PIXEL_DATA and not inside and end is not None:
                return length
            if tag == _TRANSFER_SYNTAX and end is not None:
                if (syntax := file.read(length).strip(b"\0 ")) == _DEFLATED:
                    raise LithosegError(f"{path}: its transfer syntax is deflated; export it uncompressed.")
            elif tag in (_ITEM_END, _SEQUENCE_END):
                if inside and inside[-1][0] is None and inside.pop()[1] == _PIXEL_DATA and not inside:
                    return None
            elif end is None or kind == b"SQ" or (tag == _ITEM and inside and inside[-1][1] != _PIXEL_DATA):
                inside.append((end, tag))
            else:
                file.seek(end)
            while inside and (last := inside[-1][0]) is not None and last <= file.tell():
                inside.pop()
    raise EOFError("its pixel data are missing or end early")


def _element(file: BinaryIO, syntax: bytes) -> tuple[tuple[int, int], bytes, int]:
    """The tag, any explicit type and the length of the next element. Private sequences may leave out their types."""
    if len(head := file.read(8)) < 8:
        raise EOFError("it ends inside an element")
    meta, kind = head.startswith(b"\x02\0"), head[4:6]
    order = ">" if syntax == _BIG_ENDIAN and not meta else "<"
    group, number, length = struct.unpack(f"{order}HHI", head)
    if group == _ITEM[0] or (syntax == _IMPLICIT and not meta) or not (kind.isalpha() and kind.isupper()):
        return (group, number), b"", length
    stated = file.read(4) if kind in _LONG_TYPES else head[6:]
    return (group, number), kind, int.from_bytes(stated, "big" if order == ">" else "little")
