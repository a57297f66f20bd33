"""Writes OME-Zarr 0.4, which more viewers read than 0.5, with coarser levels for them."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from numpy.typing import NDArray

from custom_nets.io.tables import write_json
from custom_nets.io.volumes.geometry import LPS_TO_RAS, is_placed, known, steps_of, unit_mm
from custom_nets.io.volumes.voxel_size import header_size
from custom_nets.io.volumes.zarr_reading import OWN_KEY
from custom_nets.utils.extras import require

_CHUNK = (32, 256, 256)
_MOST_LEVELS = 5
_COMPRESSOR = {"id": "blosc", "cname": "zstd", "clevel": 1, "shuffle": 1}
_UNITS = {1e3: "meter", 10.0: "centimeter", 1.0: "millimeter", 1e-3: "micrometer", 1e-6: "nanometer"}


def write_zarr(path: Path, slabs: Iterable[NDArray[Any]], like: nib.Nifti1Header, dtype: np.dtype[Any]) -> None:
    """Each level has every second voxel of the one before, so a mask keeps its two values."""
    zarr = require("zarr", f"{path}: writing OME-Zarr")
    shape = (*like.get_data_shape(), 1)[2::-1]
    strides = [1] + [2**level for level in range(1, _MOST_LEVELS) if max(shape) > 2 ** (level - 1) * max(_CHUNK)]
    levels = []
    for name, stride in enumerate(strides):
        sides = tuple(-(-side // stride) for side in shape)
        array = zarr.create_array(
            zarr.storage.LocalStore(path / str(name)),
            shape=sides,
            dtype=dtype,
            chunks=tuple(map(min, sides, _CHUNK)),
            compressors=_COMPRESSOR,
            fill_value=0,
            zarr_format=2,
            chunk_key_encoding={"name": "v2", "separator": "/"},
        )
        # Slices wait until they fill a layer of chunks, so that each chunk is written once.
        levels.append((stride, array, np.empty((array.chunks[0], *sides[1:]), dtype)))
    count = 0
    for count, layer in enumerate((layer for slab in slabs for layer in np.atleast_3d(slab).T), 1):
        for stride, array, waiting in levels:
            z, skipped = divmod(count - 1, stride)
            if not skipped:
                waiting[at := z % len(waiting)] = layer[::stride, ::stride]
                if at + 1 == len(waiting) or z + 1 == array.shape[0]:
                    array[z - at : z + 1] = waiting[: at + 1]
    if count != shape[0]:  # Chunks that are missing would read as zeros.
        raise ValueError(f"{path} has {shape[0]} slices, but {count} were given.")
    write_json(path / ".zgroup", {"zarr_format": 2})
    write_json(path / ".zattrs", _attributes(like, strides))


def _attributes(like: nib.Nifti1Header, strides: list[int]) -> dict[str, Any]:
    lps, spacing_mm, mm = LPS_TO_RAS @ like.get_best_affine(), header_size(like)[0], unit_mm(like) or 0
    if not (np.isfinite(lps).all() and known(steps_of(lps))):
        lps = np.eye(4)
    steps, unit = (np.divide(spacing_mm, mm), _UNITS.get(mm)) if spacing_mm else (steps_of(lps), None)

    def zyx(values: NDArray[Any]) -> list[float]:
        """A header's numbers are float32, which would turn 0.65 into 0.6499999762."""
        return [float(str(np.float32(value))) + 0.0 for value in values[::-1]]

    image = {
        "version": "0.4",
        "name": "voxels",
        "type": "nearest",
        "axes": [{"name": name, "type": "space"} | ({"unit": unit} if unit else {}) for name in "zyx"],
        "datasets": [
            {
                "path": str(name),
                "coordinateTransformations": [
                    {"type": "scale", "scale": zyx(steps * stride)},
                    {"type": "translation", "translation": zyx(lps[:3, 3])},
                ],
            }
            for name, stride in enumerate(strides)
        ],
    }
    directions = (lps[:3, :3] / steps_of(lps)).tolist() if is_placed(like) else None
    return {"multiscales": [image], OWN_KEY: {"directions": directions}}
