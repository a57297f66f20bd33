"""The geometry of every format as a NIfTI header, which ITK reads as it reads the scan.

Two things have no field in NIfTI and travel in ``aux_file``: that the scan has no position or orientation, and a
unit of length that ITK ignores in the scan and so must not apply to its mask.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import nibabel as nib
import numpy as np
from numpy.typing import NDArray

Spacing = tuple[float, ...]

_MM_PER_UNIT_CODE = {1: 1000.0, 2: 1.0, 3: 0.001}
_MM_PER_UNIT = {
    **dict.fromkeys(("m", "meter", "metre"), 1e3),
    **dict.fromkeys(("cm", "centimeter", "centimetre"), 10.0),
    **dict.fromkeys(("mm", "millimeter", "millimetre"), 1.0),
    # ImageJ writes the micro sign as an escape. Case folding turns that sign into a Greek mu.
    **dict.fromkeys(("um", "μm", "\\u00b5m", "\\u03bcm", "micron", "micrometer", "micrometre"), 1e-3),
    **dict.fromkeys(("nm", "nanometer", "nanometre"), 1e-6),
}
LPS_TO_RAS = np.diag([-1.0, -1, 1, 1])
_LONGEST_NIFTI1_SIDE = 32767
_UNPLACED = b"no position"
_HIDDEN_UNIT = re.compile(rb"mm per unit (\d[\d.]*(?:e-\d+)?)")


def unit_in_mm(name: str) -> float | None:
    """The length of a metric unit, by its name or symbol."""
    return _MM_PER_UNIT.get(name.strip().casefold().removesuffix("s"))


def declared_unit_mm(header: nib.Nifti1Header) -> float | None:
    """The unit of length that viewers apply, if there is one."""
    return _MM_PER_UNIT_CODE.get(int(header["xyzt_units"]) % 8)


def unit_mm(header: nib.Nifti1Header) -> float | None:
    """The true unit of length, if it is known."""
    hidden = _HIDDEN_UNIT.fullmatch(header["aux_file"].item())
    return float(hidden[1]) if hidden else declared_unit_mm(header)


def steps_of(affine: NDArray[Any]) -> NDArray[np.float64]:
    return np.linalg.norm(affine[:3, :3], axis=0)


def shown_affine(header: nib.Nifti1Header) -> NDArray[np.float64]:
    """The affine with the steps of pixdim, as ITK reads it."""
    affine = header.get_best_affine()
    pixdim, steps = header.get_zooms()[:3], steps_of(affine)
    affine[:3, : len(pixdim)] *= pixdim / np.where(steps, steps, 1)[: len(pixdim)]
    return np.asarray(affine)


def known(steps: Sequence[float] | NDArray[Any]) -> Spacing | None:
    """`steps`, if all are lengths."""
    return tuple(map(float, steps)) if all(0 < step < np.inf for step in steps) else None


def is_placed(header: nib.Nifti1Header) -> bool:
    """Whether the scan's format says where it lies."""
    return header["aux_file"].item() != _UNPLACED


def new_header(shape: Sequence[int], spacing_mm: Spacing) -> nib.Nifti1Header:
    """The header of a volume whose axes are the scanner's."""
    return _header(shape, np.diag([*spacing_mm, 1]), in_mm=True)


def placed_header(shape: Sequence[int], lps: NDArray[Any], mm_per_unit: float | None) -> nib.Nifti1Header:
    """The header of a volume with the affine `lps` in ITK's axes: left, posterior, superior."""
    header = _header(shape, LPS_TO_RAS @ lps, in_mm=mm_per_unit == 1)
    if mm_per_unit not in (None, 1):
        header["aux_file"] = f"mm per unit {mm_per_unit:g}"
    return header


def unplaced_header(shape: Sequence[int], steps: Spacing = (1, 1, 1), in_mm: bool = False) -> nib.Nifti1Header:
    """The header of a bare array, which ITK reads with its origin at zero and the identity for directions."""
    header = _header(shape, LPS_TO_RAS @ np.diag([*steps, 1]), in_mm)
    header["aux_file"] = _UNPLACED
    return header


def _header(shape: Sequence[int], affine: NDArray[Any], in_mm: bool) -> nib.Nifti1Header:
    header = nib.Nifti2Header() if max(shape) > _LONGEST_NIFTI1_SIDE else nib.Nifti1Header()
    header.set_data_shape(shape)
    header.set_qform(affine, code="scanner")
    header.set_sform(affine, code="scanner")
    header.set_xyzt_units("mm" if in_mm else "unknown")
    return header
