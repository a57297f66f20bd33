"""NRRD, with its voxels attached (.nrrd) or detached (.nhdr). pynrrd parses the fields."""

from __future__ import annotations

import io
import re
from itertools import islice
from pathlib import Path
from typing import Any

import nrrd
import numpy as np
from numpy.typing import NDArray

from custom_nets.io.volumes.text_headers import read_header
from custom_nets.io.volumes.volume import Volume, checked_shape, placed_volume
from custom_nets.io.volumes.voxels import Stored, stored_voxels
from custom_nets.utils.conventions import LithosegError

_ENCODINGS = {"txt": "text", "ascii": "text", "gz": "gzip", "bz2": "bzip2"}
# What turns a space into ITK's left, posterior, superior. ITK takes any other as it is.
_FLIPS = {"ras": [0, 1], "right-anterior-superior": [0, 1], "las": [1], "left-anterior-superior": [1]}


def open_nrrd(path: Path) -> Volume:
    fields = (header := read_header(path)).fields
    for name in ("type", "sizes", "encoding"):
        if name not in fields:
            raise LithosegError(f"{path}: its header has no {name}; add it, or copy the file again.")
    encoding = _ENCODINGS.get(stated := fields["encoding"].lower(), stated)
    if encoding not in ("raw", *_ENCODINGS.values()):
        raise LithosegError(f"{path}: its encoding is {stated!r}; save it as raw or gzip.")
    # pynrrd gives a type only with voxels, so it reads one.
    one = {"type": fields["type"].lower(), "dimension": 1, "sizes": np.ones(1, int), "encoding": "raw"}
    dtype = nrrd.read_data(one | {"endian": fields.get("endian", "little").lower()}, io.BytesIO(bytes(8))).dtype
    if "endian" not in fields and dtype.itemsize > 1 and encoding != "text":
        raise LithosegError(f"{path}: it does not give its byte order; add 'endian: little' or big to its header.")

    sizes = nrrd.parse_number_list(fields["sizes"], int)
    spatial, axes, origin = _placed(fields, sizes)
    if (channels := sizes[~spatial].prod()) != 1:
        raise LithosegError(f"{path}: it has {channels} channels, times or layers of segments; export one.")
    lines, skip = int(fields.get("lineskip", 0)), int(fields.get("byteskip", 0))
    parts = [Stored(file, _after_lines(file, header.start, lines), encoding, skip) for file in header.files]
    data = stored_voxels(path, parts, checked_shape(path, sizes[spatial].tolist()), dtype)
    units = re.findall(r'[^"\s]+', fields.get("spaceunits") or fields.get("units", ""))[:3]
    if (unstated := np.isnan(axes[:3, :3])).any():  # ITK takes a step that is not stated for 1.
        axes[:3, :3][unstated], units = 1, ["unknown"]
    return placed_volume(path, data, axes, origin, units)


def _placed(fields: dict[str, str], sizes: NDArray[Any]) -> tuple[NDArray[np.bool_], NDArray[Any], NDArray[Any]]:
    """Which axes are in space, the step along each of those as a row, and the first voxel's centre."""

    def per_axis(name: str, default: str) -> NDArray[Any]:
        return np.array(fields.get(name, default * len(sizes)).lower().split())

    if "spacedirections" in fields:
        axes = np.array(nrrd.parse_optional_matrix(re.sub(r"\s*,\s*", ",", fields["spacedirections"])))
        origin = np.nan_to_num(nrrd.parse_vector(fields.get("spaceorigin", "(0)"), float)) + np.zeros(axes.shape[1])
        signs = np.where(np.isin(range(len(origin)), _FLIPS.get(fields.get("space", "").lower(), [])), -1, 1)
        spatial = ~np.isnan(axes).all(axis=1)
        return spatial, axes[spatial] * signs, origin * signs
    spatial = np.isin(per_axis("kinds", "none "), ("domain", "space", "time", "none", "???"))
    steps, low = (per_axis(name, default).astype(float) for name, default in (("spacings", "1 "), ("axismins", "nan ")))
    is_cell = per_axis("centers" if "centers" in fields else "centerings", "cell ") != "node"
    return spatial, np.diag(steps[spatial]), np.nan_to_num(low + is_cell * steps / 2)[spatial]


def _after_lines(path: Path, start: int, count: int) -> int:
    with path.open("rb") as file:
        file.seek(start)
        return start + sum(map(len, islice(file, count)))
