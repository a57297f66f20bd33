"""The record that every format becomes, and the checks that all formats share."""

from __future__ import annotations

import logging
import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from numpy.typing import NDArray

from custom_nets.io.volumes import geometry
from custom_nets.io.volumes.geometry import Spacing, is_placed
from custom_nets.io.volumes.voxel_size import judged
from custom_nets.utils.conventions import LithosegError

MAX_VOXELS = 2**35


@dataclass(frozen=True)
class Volume:
    """A scan or a mask.

    Attributes:
        data: (x, y, z) in Fortran order, and in the file's own dtype wherever that keeps the values' order. It is
            an array from `read_volume`, and a `Stream` from `open_volume`.
        header: the geometry, whatever the format. A mask written with it overlays the scan.
        spacing_mm: the voxel size along x, y and z, or None if it is unknown.
        size_note: where the voxel size comes from, or why that of the file is not used, if that needs saying.
        slices_notes: what the user should know of the slices that were read.
    """

    path: Path
    data: Any
    header: nib.Nifti1Header
    spacing_mm: Spacing | None = None
    size_note: str = ""
    slices_notes: tuple[str, ...] = ()

    @property
    def notes(self) -> list[str]:
        """Sentences for the console, the summary and the report."""
        return list(filter(None, (*self.slices_notes, self.size_note)))


def placed_volume(
    path: Path, data: Any, axes: NDArray[Any], origin: NDArray[Any], units: Iterable[str], steps: Spacing | None = None
) -> Volume:
    """A volume whose format says where it lies, in ITK's axes. A slice by itself is as thick as its pixels are wide.

    Args:
        axes: a row for each axis, with the step to the next voxel.
        units: those that the file names. With none, mm is assumed.
        steps: the voxel size, if it is not the length of `axes`.
    """
    lps, axes = np.diag([0, 0, 0, 1.0]), axes[:3, :3]
    lps[: axes.shape[1], : len(axes)], lps[: axes.shape[1], 3] = axes.T, origin[:3]
    if len(axes) == 2:
        normal = np.cross(*lps[:3, :2].T)
        lps[:3, 2] = normal * np.copysign(geometry.steps_of(lps)[:2].min() / (np.linalg.norm(normal) or 1), normal[2])
    if not (np.isfinite(lps).all() and np.linalg.det(lps)):
        raise LithosegError(f"{path}: its spacing or directions are zero or not numbers; correct its header.")
    lengths = {geometry.unit_in_mm(unit) for unit in units if unit.strip("? ")}
    unit = None if len(lengths) > 1 else next(iter(lengths), 1.0)
    size = judged(np.multiply(steps or geometry.steps_of(lps), unit or np.nan), data.shape, assumed=not lengths)
    return Volume(path, data, geometry.placed_header(data.shape[: len(axes)], lps, unit if size[0] else None), *size)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Words whatever a decoder raises in the block."""
    try:
        yield
    except LithosegError:
        raise
    except MemoryError as error:
        raise LithosegError(f"{path}: too large for this machine's memory; crop it or split it along z.") from error
    except PermissionError as error:
        raise LithosegError(f"{path}: cannot read it ({error.strerror}); check its permissions.") from error
    except Exception as error:  # The decoders have no common class of errors.
        cause = " ".join(str(error).split())[:160] or type(error).__name__
        raise LithosegError(f"{path}: truncated or unreadable ({cause}); copy or export it again.") from error


@contextmanager
def silenced(library: str) -> Iterator[None]:
    """Keeps a parser from logging or warning of what it finds wrong. What matters fails in one line of ours."""

    def quiet(_: logging.LogRecord) -> bool:
        return False

    logging.getLogger(library).addFilter(quiet)
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            yield
    finally:
        logging.getLogger(library).removeFilter(quiet)


def checked_shape(path: Path, shape: Sequence[int], dtype: np.dtype[Any] | None = None) -> tuple[int, ...]:
    """A header's `shape` as (x, y, z). Fails unless it is that of one grey volume within the limit."""
    shape = tuple(map(int, shape))
    if len(shape) < 2 or min(shape) < 1 or math.prod(shape[3:]) != 1:
        raise LithosegError(f"{path}: its shape is {shape}; export one volume with two or three axes.")
    if dtype is not None and dtype.kind not in "iuf":
        raise LithosegError(f"{path}: its voxels are {dtype}; export it as grey levels.")
    if math.prod(shape) > MAX_VOXELS:
        raise LithosegError(f"{path}: its shape {shape} is past the limit of {MAX_VOXELS:,} voxels; split it along z.")
    return (*shape, 1)[:3]


def with_voxel_size(volume: Volume, spacing_mm: Spacing | None) -> Volume:
    """`volume` with the voxel size that an option gives. A header with a geometry of its own keeps it."""
    if spacing_mm is None:
        return volume
    header = volume.header
    if not is_placed(header):
        header = geometry.unplaced_header(header.get_data_shape(), spacing_mm, in_mm=True)
    return replace(volume, header=header, spacing_mm=tuple(spacing_mm), size_note="")


def check_same_grid(first: Volume, second: Volume) -> None:
    """Fails unless both have one shape and, if both have a position, their voxels coincide to a tenth of a voxel."""
    if first.data.shape != second.data.shape:
        problem = f"its shape is {second.data.shape}, but that of {first.path} is {first.data.shape}"
    elif is_placed(first.header) and is_placed(second.header) and not _coincide(first, second):
        problem = f"its spacing, origin or orientation differs from that of {first.path}"
    else:
        return
    raise LithosegError(f"{second.path}: {problem}; save both on the same grid.")


def _coincide(first: Volume, second: Volume) -> bool:
    """In true lengths, or as a viewer shows them: a label drawn there has lost the unit that the viewer ignored."""
    readings = (nib.Nifti1Header.get_best_affine, geometry.unit_mm), (geometry.shown_affine, geometry.declared_unit_mm)
    for affine_of, unit_of in readings:
        one, other = affine_of(first.header), affine_of(second.header)
        own, others = unit_of(first.header), unit_of(second.header)
        scale = others / own if own and others else 1
        shift = np.abs(one - other * scale)[:3] @ (*(n - 1 for n in first.data.shape), 1)
        if shift.max() <= 0.1 * geometry.steps_of(one).min():
            return True
    return False
