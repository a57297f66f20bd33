"""Whether the steps in a file are a voxel size, or a writer's default, a slip of the unit or a contradiction."""

from __future__ import annotations

from collections.abc import Sequence

import nibabel as nib
import numpy as np
from numpy.typing import ArrayLike

from custom_nets.io.volumes.geometry import Spacing, is_placed, known, steps_of, unit_mm

Size = tuple[Spacing | None, str]
"""The voxel size in mm if it is known, and any note on where it comes from or why it is not believed."""

# A medical scanner's field of view is 500 mm, in pixels of 1 mm at most.
_WIDEST_MM = 600
_LIKELY_PIXELS_MM = (1e-4, 2)
_MOST_PIXELS_A_SLICE = 15
_PRINTED_PIXELS_MM = 25.4 / np.array([72, 96, 150, 300, 600])
_ONE_PERCENT = 0.01


def judged(steps_mm: ArrayLike, shape: Sequence[int], assumed: bool = False) -> Size:
    """`steps_mm`, unless no scan of `shape` could have them.

    Args:
        assumed: the unit is only the format's habit, so the numbers may be defaults, or in another unit.
    """
    if not (steps := known(np.ravel(steps_mm))):
        return None, ""
    pixel, width = min(steps), float(np.median(np.multiply(steps, shape)))
    unset = _is_one(steps[2]) and (_is_one(steps) or pixel * _MOST_PIXELS_A_SLICE < 1)
    if assumed and (unset or np.isclose(pixel, _PRINTED_PIXELS_MM, 1e-5).any()):
        cause = "since that is what programs write when they know no size"
    elif width > _WIDEST_MM or (assumed and not _LIKELY_PIXELS_MM[0] <= pixel <= _LIKELY_PIXELS_MM[1]):
        cause = f"since the scan would be {width:,.4g} mm wide; the numbers may be in another unit"
    else:
        return steps, ""
    return None, f"The file's voxel size of {worded(steps)} mm is not used, {cause}."


def header_size(header: nib.Nifti1Header) -> Size:
    """The voxel size of a NIfTI header that names a unit. Of its affine and its pixdim, one may have been left at 1."""
    shape, unit = (*header.get_data_shape(), 1)[:3], unit_mm(header)
    if not unit:
        return None, ""
    steps, pixdim = steps_of(header.get_best_affine()), np.array(header.get_zooms()[:3], float)
    if not is_placed(header):  # This is a mask of ours, whose size was judged or given.
        return known(steps * unit), ""
    if _is_one(stated := steps[: len(pixdim)]):
        steps[: len(pixdim)] = pixdim
    elif not (_is_one(pixdim) or agree(stated, pixdim)):
        return None, f"The file has two voxel sizes, {worded(stated)} in its affine and {worded(pixdim)} in its pixdim."
    # ITK writes mm whatever it knows. Its NIfTI library fills in the field "regular", which nibabel leaves empty.
    assumed = unit == 1 and header.get("regular") == b"r"
    if assumed and shape[2] == 1 and _is_one(steps[2]):
        steps[2] = steps[:2].min()
    return judged(steps * unit, shape, assumed)


def agree(steps: ArrayLike, others: ArrayLike) -> bool:
    return np.allclose(steps, others, _ONE_PERCENT, 0)


def worded(steps: ArrayLike) -> str:
    return " x ".join(f"{step:.4g}" for step in np.ravel(steps))


def _is_one(steps: ArrayLike) -> bool:
    return np.allclose(steps, 1, 0, 1e-6)
