"""Reading a scan and writing a mask as ``.nii.gz``, beside MONAI and nibabel."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import inputs, masks
from benchmarks.jobs import OUT, Row, Settings, call
from benchmarks.worker import Timing, clock


def rows(settings: Settings) -> Iterator[Row]:
    scan, label, name = inputs.scan(settings.size), inputs.label(settings.size), f"{settings.size}³ .nii.gz"
    for peer in ("LoadImage", "nibabel"):
        yield Row("reading a scan", "Python", name, call(read, scan, "ours"), peer, call(read, scan, peer))
    for peer in ("SaveImage", "nibabel"):
        ours, theirs = (call(write, label, OUT, side) for side in ("ours", peer))
        yield Row("writing a mask", "Python", name, ours, peer, theirs)


def read(path: str, side: str) -> Timing:
    if side == "ours":
        from custom_nets.io.volumes import read_volume

        seconds, data = clock(lambda: read_volume(Path(path)).data)
    else:
        import nibabel  # noqa: F401  Its import is not timed.

        reader: Any = masks.read
        if side == "LoadImage":
            from monai.transforms import LoadImage

            reader = LoadImage("NibabelReader")
        seconds, data = clock(lambda: reader(path))
    return Timing(seconds, values=np.array(data[::7, ::7, ::7], float))


def write(label: str, out: str, side: str) -> Timing:
    import nibabel as nib

    mask, path = masks.read(label), Path(out, "mask.nii.gz")
    writer: Any
    if side == "ours":
        from custom_nets.io.volumes import new_header, write_volume

        writer = partial(write_volume, path, [mask], new_header(mask.shape, (0.05,) * 3))
    elif side == "SaveImage":
        from monai.transforms import SaveImage

        writer = partial(SaveImage(output_dtype=np.uint8, resample=False), mask[None], filename=Path(out, "mask"))
    else:
        writer = partial(nib.save, nib.Nifti1Image(mask, np.eye(4)), path)
    return Timing(clock(writer)[0], f"{side} {path.stat().st_size / 1e6:.2f} MB")
