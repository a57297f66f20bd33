"""One DICOM file as frames. pydicom parses it, and imagecodecs decodes what is compressed."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets.io.volumes.volume import reading, silenced
from custom_nets.utils.conventions import LithosegError

SUFFIXES = (".dcm", ".dicom", ".ima")
_PREAMBLE_BYTES = 128
_NUMBER = re.compile(r"\d+")
# A file without a preamble starts with an early element of group 2 or 8.
_BARE_START = re.compile(rb"[\x02\x08]\0[\0-\x16]\0([A-Z]{2}.\0|.\0\0\0).*1\.2\.840\.10008\.", re.DOTALL)
# The storage classes of a DICOMDIR, waveforms, presentation states, raw data, reports and documents.
_NO_IMAGE = re.compile(rb"1\.2\.840\.10008\.(1\.3\.10|5\.1\.4\.1\.1\.(9|11|66|88|104))(?!\d)")
# The functional groups in which an enhanced file has the tags of a frame (PS3.3, C.7.6.16).
_GROUPS = {
    "PixelMeasuresSequence": ("PixelSpacing", "SpacingBetweenSlices", "SliceThickness"),
    "PlanePositionSequence": ("ImagePositionPatient",),
    "PlaneOrientationSequence": ("ImageOrientationPatient",),
    "PixelValueTransformationSequence": ("RescaleSlope", "RescaleIntercept"),
}
_TAGS = (
    *("SeriesInstanceUID", "SeriesDescription", "ImageType", "InstanceNumber", "SliceLocation"),
    *("PhotometricInterpretation", "BitsStored", "NominalScannedPixelSpacing"),
    *(name for names in _GROUPS.values() for name in names),
)
# pydicom's own decoders need further packages for lossless JPEG, which is the usual compression of CT.
_CODECS = {"JPEG-LS": "jpegls", "JPEG 2000": "jpeg2k", "JPEG": "jpeg", "RLE": "dicomrle"}


@dataclass(frozen=True)
class Frame:
    """A slice, which is number `index` of the `count` in its file.

    Attributes:
        tags: by DICOM's keywords, without those that are empty.
        start: the byte at which the file's pixel data begin.
        codec: None if they are not compressed.
    """

    path: Path
    index: int
    count: int
    tags: dict[str, Any]
    shape: tuple[int, int]
    dtype: np.dtype[Any]
    start: int
    codec: str | None

    @property
    def name(self) -> str:
        return self.path.name if self.count == 1 else f"frame {self.index + 1}"

    @property
    def rescaling(self) -> tuple[float, float]:
        return float(self.tags.get("RescaleSlope") or 1), float(self.tags.get("RescaleIntercept", 0))

    def read(self) -> NDArray[Any]:
        """The values as (rows, columns), not rescaled. The highest is the brightest."""
        with reading(self.path), self.path.open("rb") as file:
            size = math.prod(self.shape) * self.dtype.itemsize
            file.seek(self.start + (0 if self.codec else self.index * size))
            values = self._decoded(file) if self.codec else np.frombuffer(file.read(size), self.dtype)
            values = values.astype(self.dtype.newbyteorder("="), copy=False).reshape(self.shape[::-1])
        if self.tags.get("PhotometricInterpretation") == "MONOCHROME1":
            values = ~values
        # Bits beyond those stored may hold anything, and the shift back extends a sign.
        unused = 8 * values.itemsize - self.tags.get("BitsStored", 8 * values.itemsize)
        return values << unused >> unused if unused else values

    def _decoded(self, file: Any) -> NDArray[Any]:
        import imagecodecs
        from pydicom.encaps import get_frame

        packed = get_frame(file, self.index, number_of_frames=self.count)
        if self.codec == "dicomrle":
            return np.frombuffer(imagecodecs.dicomrle_decode(packed, self.dtype), self.dtype)
        return np.asarray(getattr(imagecodecs, f"{self.codec}_decode")(packed))


def is_dicom(path: Path) -> bool:
    """Whether the file is a DICOM image, by its first bytes or else its suffix."""
    start = b""
    with suppress(OSError):  # One with the suffix fails when it is read.
        start = np.fromfile(path, np.uint8, 1024).tobytes() if path.is_file() else b""
    if start.startswith(b"DICM", _PREAMBLE_BYTES):
        return not _NO_IMAGE.search(start[: 2 * _PREAMBLE_BYTES])
    return path.suffix.lower() in SUFFIXES or bool(_BARE_START.match(start))


def stubs(images: Sequence[Path], others: Iterable[Path]) -> list[Path]:
    """Those of `others` that are named like `images`, but were cut off before they could show what they are."""
    patterns = {_NUMBER.sub("0", path.name) for path in images}
    alike = (path for path in others if _NUMBER.sub("0", path.name) in patterns)
    return [path for path in alike if path.is_file() and path.stat().st_size < _PREAMBLE_BYTES + len(b"DICM")]


def frames_of(path: Path) -> list[Frame]:
    """Fails unless the pixel data are all in the file."""
    import pydicom

    with reading(path), silenced("pydicom"), path.open("rb") as file:
        # The pixel data are passed over, and only their place is noted.
        image = pydicom.dcmread(file, defer_size=1024, force=True)
        pixels: Any = image.get_item("PixelData", keep_deferred=True)
        if pixels is None:
            raise EOFError("its pixel data are missing or end early")
        syntax = pydicom.uid.UID(image.file_meta.get("TransferSyntaxUID") or pydicom.uid.ImplicitVRLittleEndian)
        codec = next((codec for name, codec in _CODECS.items() if name in syntax.name), None)
        if syntax.is_deflated or (syntax.is_compressed and not codec):
            raise LithosegError(f"{path}: its transfer syntax is {syntax.name}; export it uncompressed.")
        shape, count = (image.Columns, image.Rows), int(image.get("NumberOfFrames") or 1)
        dtype = np.dtype(f"{'><'[pixels.is_little_endian]}{'ui'[image.PixelRepresentation]}{image.BitsAllocated // 8}")
        held = min(pixels.length, path.stat().st_size - pixels.value_tell)
        if held < count * (1 if codec else math.prod(shape) * dtype.itemsize):
            raise EOFError(f"its {held:,} bytes of pixel data are too few for {(*shape, count)}")
        shared = _stated(image, _TAGS) | _grouped(image.get("SharedFunctionalGroupsSequence") or [])
        own = list(image.get("PerFrameFunctionalGroupsSequence") or [])
        return [
            Frame(path, z, count, shared | _grouped(own[z : z + 1]), shape, dtype, pixels.value_tell, codec)
            for z in range(count)
        ]


def _stated(item: Any, names: Iterable[str]) -> dict[str, Any]:
    return {name: value for name in names if (value := item.get(name)) not in (None, "")}


def _grouped(items: Iterable[Any]) -> dict[str, Any]:
    groups = ((group, names) for item in items for name, names in _GROUPS.items() for group in item.get(name) or ())
    return {name: value for group, names in groups for name, value in _stated(group, names).items()}
