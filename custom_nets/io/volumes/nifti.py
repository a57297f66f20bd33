"""NIfTI-1 and NIfTI-2."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np

from custom_nets.io.volumes.volume import Volume, checked_shape
from custom_nets.io.volumes.voxel_size import header_size
from custom_nets.io.volumes.voxels import Stored, stored_voxels

SUFFIXES = (".nii.gz", ".nii")


def is_nifti(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


def open_nifti(path: Path, true_values: bool) -> Volume:
    image: Any = nib.load(path)
    stored, gzipped = image.dataobj, path.suffix.lower() == ".gz"
    part = Stored(path, encoding="gzip", skip=stored.offset) if gzipped else Stored(path, stored.offset)
    data = stored_voxels(path, [part], checked_shape(path, stored.shape, stored.dtype), stored.dtype)
    if stored.slope < 0 or (true_values and (stored.slope, stored.inter) != (1, 0)):
        data = data.mapped(lambda run: run * np.float32(stored.slope) + np.float32(stored.inter))
    return Volume(path, data, image.header, *header_size(image.header))
