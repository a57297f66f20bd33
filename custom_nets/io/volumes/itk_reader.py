"""ITK's reading of a header, which is also that of ITK-SNAP and 3D Slicer."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import RLock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets.utils.conventions import LithosegError

_STANDARD_ERROR = 2
_MUTING = RLock()


@dataclass(frozen=True)
class Grid:
    """A header as ITK reads it. `lps` is the affine in the file's unit, and `shape` has two or three sides or more."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    channels: int
    lps: NDArray[np.float64]

    @property
    def steps(self) -> NDArray[np.float64]:
        return np.linalg.norm(self.lps[:3, :3], axis=0)

    def check(self, path: Path) -> None:
        """Fails unless the voxels are grey and have a size."""
        if self.channels != 1:
            raise LithosegError(f"{path}: its voxels have {self.channels} channels; export it as grey levels.")
        if not (np.isfinite(self.lps).all() and np.linalg.det(self.lps)):
            raise LithosegError(f"{path}: its spacing or directions are zero or not numbers; correct its header.")


@contextmanager
def itk_reader(path: Path, image_io: str) -> Iterator[Any]:
    """SimpleITK's reader, with the header read. Its parsers print from C++, so standard error is shut meanwhile."""
    with _reader(path, image_io) as reader:
        terminal = os.dup(_STANDARD_ERROR)
        try:
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), _STANDARD_ERROR)
            reader.ReadImageInformation()
        finally:
            os.dup2(terminal, _STANDARD_ERROR)
            os.close(terminal)
        yield reader


def itk_image(path: Path, image_io: str) -> Any:
    """The decoded file. Standard error stays open, since other threads report there while voxels are read."""
    with _reader(path, image_io) as reader:
        return reader.Execute()


@contextmanager
def _reader(path: Path, image_io: str) -> Iterator[Any]:
    """A reader without ITK's own warnings, whose failure is one line."""
    import SimpleITK

    reader: Any = SimpleITK.ImageFileReader()
    reader.SetImageIO(image_io)
    reader.SetFileName(str(path))
    with _MUTING:
        warns = reader.GetGlobalWarningDisplay()
        reader.SetGlobalWarningDisplay(False)
        try:
            yield reader
        except RuntimeError as error:
            last_line = str(error).strip().splitlines()[-1]
            raise ValueError(last_line.split("): ", 1)[-1].replace(str(path), "the file")) from error
        finally:
            reader.SetGlobalWarningDisplay(warns)


def grid_of(reader: Any) -> Grid:
    """A slice by itself is as thick as its pixels are wide."""
    import SimpleITK

    axes = reader.GetDimension()
    steps = np.reshape(reader.GetDirection(), (axes, axes)) * reader.GetSpacing()
    lps, spatial = np.diag([1, 1, np.abs(reader.GetSpacing()).min(), 1]), min(axes, 3)
    lps[:spatial, :spatial], lps[:spatial, 3] = steps[:3, :3], reader.GetOrigin()[:3]
    dtype = SimpleITK.GetArrayFromImage(SimpleITK.Image([1, 1], reader.GetPixelID())).dtype
    return Grid(reader.GetSize(), dtype, reader.GetNumberOfComponents(), lps)


def grid_of_text(text: str, suffix: str, image_io: str) -> Grid:
    """The grid of a header that names no file, so that ITK opens none."""
    with tempfile.TemporaryDirectory() as folder:
        (header := Path(folder, "header" + suffix)).write_bytes(text.encode("ascii", "replace"))
        with itk_reader(header, image_io) as reader:
            return grid_of(reader)
