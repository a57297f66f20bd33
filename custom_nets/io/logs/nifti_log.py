"""An image log saved as NIfTI, which does not say which axis is depth."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import nibabel as nib
import numpy as np
from numpy.typing import NDArray

from custom_nets.io.logs.image_log import ImageLog, check_size, is_null, new_log
from custom_nets.io.volumes import read_volume
from custom_nets.io.volumes.geometry import unit_mm
from custom_nets.utils.conventions import LithosegError

_FAR_LINES = 32
_MOST_COLUMNS = 4096
_MOST_SAMPLES = 20_000


def read_nifti(path: Path) -> ImageLog:
    """The one 2D image in a file. Azimuth is the axis that wraps around, or else the shorter, or else the first."""
    shape = cast(Any, nib.load(path)).shape
    axes = [axis for axis, length in enumerate(shape) if length > 1]
    if len(axes) != 2:
        raise LithosegError(f"{path}: its shape is {shape}, but an image log is 2D; for a CT scan use `lithoseg core`.")
    check_size(path, *sorted((shape[axis] for axis in axes), reverse=True))
    volume = read_volume(path, true_values=True)
    image = volume.data.squeeze()
    wraps = _wraps(image), _wraps(image.T)
    azimuth_first = wraps[0] if wraps[0] != wraps[1] else image.shape[0] <= image.shape[1]
    log = new_log(path, image.T if azimuth_first else image)
    spacing = float(str(volume.header.get_zooms()[axes[azimuth_first]]))
    if (mm_per_unit := unit_mm(volume.header)) and 0 < spacing < np.inf and spacing != 1:
        return replace(log, step_m=spacing * mm_per_unit / 1000)
    return log


def _wraps(image: NDArray[Any]) -> bool:
    """Whether the first and last rows are as alike as neighbours are, and more alike than any rows far apart."""
    if len(image) > _MOST_COLUMNS:
        return False
    far = np.linspace(0.25, 0.75, _FAR_LINES) * (len(image) - 1)
    stored = image[[0, -1, 1, -2, *far.astype(int)], :: 1 + image.shape[1] // _MOST_SAMPLES]
    lines: np.ma.MaskedArray = np.ma.array(stored, float, mask=is_null(stored))
    # What all rows share, such as a pad gap or a stripe, says nothing about their order.
    lines -= lines.mean(axis=0)
    centred = (lines - lines.mean(axis=1, keepdims=True)).filled(0)
    unit = centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-30)
    alike = unit[:2] @ unit.T
    seam, neighbours, chance = alike[0, 1], (alike[0, 2] + alike[1, 3]) / 2, 4 / np.sqrt(unit.shape[1])
    blank = np.ptp(stored[:2], axis=1).min() == 0
    return bool(not blank and seam > max(0.7 * neighbours, alike[:, 4:].max(), chance))
