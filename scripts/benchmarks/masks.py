"""Masks to measure and to score, as ``.nii.gz``."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks import inputs
from benchmarks.jobs import Input, call

REAL_DATA = "LITHOSEG_REAL_DATA"


def mask(kind: str, size: int) -> Input:
    """A mask of `size`³.

    ``label`` is the simulated cube's, and ``guess`` a smoothed threshold of its scan. ``top`` and ``bottom`` keep a
    quarter of the label, at opposite ends. ``specks`` and ``other specks`` are a ball for each 1,300 voxels, of two
    sets of sizes. ``ketton`` is real limestone, mirrored. ``empty`` has no void.
    """
    if kind == "label":
        return inputs.label(size)
    sources = (inputs.scan(size), inputs.label(size)) if kind in ("guess", "top", "bottom") else ()
    return Input(f"{kind.replace(' ', '_')}_{size}.nii.gz", call(write, kind, size, *sources))


def read(path: str) -> NDArray[Any]:
    """With nibabel, which the peers have too."""
    import nibabel as nib

    image: Any = nib.load(path)
    return np.asarray(image.dataobj)


def write(path: str, kind: str, size: int, scan: str = "", label: str = "") -> None:
    from scipy import ndimage

    from custom_nets.io.volumes import new_header, read_volume, write_volume

    voids, header = np.zeros((size,) * 3, bool, "F"), new_header((size,) * 3, (0.05,) * 3)
    if label:
        true = read_volume(Path(label))
        header = true.header
    if kind == "guess":
        smooth = ndimage.uniform_filter(read(scan).T, 3).T
        voids = smooth < np.quantile(smooth[::3, ::3, ::3], true.data.mean())
    elif kind in ("top", "bottom"):
        quarter = np.s_[..., : size // 4] if kind == "top" else np.s_[..., -size // 4 :]
        voids[quarter] = true.data[quarter]
    elif kind.endswith("specks"):
        voids = _specks(size, seed=kind != "specks")
    elif kind == "ketton":
        pores = read(str(Path(os.environ[REAL_DATA], "ketton_pores", "pores.nii.gz"))) > 0
        voids = np.pad(pores, (0, max(0, size - len(pores))), "symmetric")[:size, :size, :size]
    write_volume(Path(path), [voids], header)


def _specks(size: int, seed: int) -> NDArray[np.bool_]:
    cell, within = np.divmod(np.arange(size), 11)
    radii = np.random.default_rng(int(seed)).uniform(1, 4.4, (cell[-1] + 1,) * 3).astype(np.float32)
    x, y, z = np.ix_(*[((within - 5) ** 2).astype(np.float32)] * 3)
    return (x + y + z < radii[np.ix_(cell, cell, cell)] ** 2).T
