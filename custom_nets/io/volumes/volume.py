"""The record that every format becomes, and the checks that all formats share."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np

from custom_nets.io.volumes.geometry import Spacing, declared_unit_mm, is_placed, unit_mm, unplaced_header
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
    """

    path: Path
    data: Any
    header: nib.Nifti1Header
    spacing_mm: Spacing | None = None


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
        header = unplaced_header(header.get_data_shape(), spacing_mm, in_mm=True)
    return replace(volume, header=header, spacing_mm=tuple(spacing_mm))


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
    one, other = first.header.get_best_affine(), second.header.get_best_affine()
    for unit_of in (unit_mm, declared_unit_mm):
        own, others = unit_of(first.header), unit_of(second.header)
        scale = others / own if own and others else 1
        shift = np.abs(one - other * scale)[:3] @ (*(n - 1 for n in first.data.shape), 1)
        if shift.max() <= 0.1 * np.linalg.norm(one[:3, :3], axis=0).min():
            return True
    return False
