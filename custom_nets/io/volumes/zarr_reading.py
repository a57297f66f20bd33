"""OME-Zarr 0.4 and 0.5 at full resolution, and bare Zarr arrays. A scan is a folder on this machine."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from custom_nets.io.volumes.geometry import known, unit_in_mm, unplaced_header
from custom_nets.io.volumes.stream import Runs, Stream
from custom_nets.io.volumes.volume import Volume, checked_shape, placed_volume
from custom_nets.utils.conventions import LithosegError
from custom_nets.utils.extras import require

SUFFIXES = (".ome.zarr", ".zarr")
OWN_KEY = "lithoseg"
"""The attribute with what OME-Zarr has no field for: our mark, and the directions of the axes."""

_METADATA = ("zarr.json", ".zarray", ".zgroup")
# Codecs that turn bytes into numbers. Others, such as pickle, can run what a file tells them to.
_CODECS = {
    *("blosc", "zstd", "gzip", "zlib", "bz2", "lzma", "lz4", "crc32c", "crc32", "adler32", "fletcher32"),
    *("bytes", "transpose", "sharding_indexed", "shuffle", "delta", "bitround", "quantize", "fixedscaleoffset"),
}
_MOST_CHUNK_BYTES = 2**31
_RUN_BYTES, _RUN_SLICES = 2**26, 64


def has_zarr_suffix(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES)


def is_zarr(path: Path) -> bool:
    return has_zarr_suffix(path) or any(os.path.isfile(path / name) for name in _METADATA)  # noqa: PTH113


def attributes(folder: Path) -> dict[str, Any]:
    """Those of a group in Zarr 3 or 2."""
    return dict(_json(folder / "zarr.json").get("attributes") or _json(folder / ".zattrs"))


def open_zarr(path: Path) -> Volume:
    if not path.exists():
        raise LithosegError(f"{path}: no such folder; check the path.")
    # bioformats2raw puts each image in a numbered group.
    alone = "bioformats2raw.layout" in _ome(path) and not (path / "1").exists()
    group = path / "0" if alone else path
    image: dict[str, Any] = next(iter(_ome(group).get("multiscales", ())), {})
    level: dict[str, Any] = image["datasets"][0] if image else {"path": ""}
    array = _open_array(path, group / level["path"])
    axes = [axis if isinstance(axis, dict) else {"name": axis} for axis in image.get("axes", ())]
    places = _places(path, [axis["name"] for axis in axes] or getattr(array.metadata, "dimension_names", None), array)
    shape = checked_shape(path, [array.shape[place] for place in places], array.dtype)

    scale, shift = np.ones(array.ndim), np.zeros(array.ndim)
    for step in (*level.get("coordinateTransformations", ()), *image.get("coordinateTransformations", ())):
        if step["type"] == "scale":
            scale, shift = scale * step["scale"], shift * step["scale"]
        elif step["type"] == "translation":
            shift = shift + step["translation"]
        elif step["type"] != "identity":
            raise LithosegError(f"{path}: it has a {step['type']!r} transformation; export it as OME-Zarr 0.4 or 0.5.")
    units = [axes[place].get("unit") or "unknown" if axes else "unknown" for place in places]
    return _volume(path, _stream(path, array, places, shape), scale[places], shift[places], units)


def _json(file: Path) -> Any:
    return json.loads(file.read_bytes()) if file.is_file() else {}


def _ome(folder: Path) -> Any:
    """Version 0.5 has its fields under ``ome``."""
    return (found := attributes(folder)).get("ome", found)


def _open_array(path: Path, folder: Path) -> Any:
    if not folder.resolve().is_relative_to(path.resolve()):
        raise LithosegError(f"{path}: its voxels lie outside its folder; move them there and correct its metadata.")
    version = 3 if (folder / "zarr.json").is_file() else 2
    stated = _json(folder / ("zarr.json" if version == 3 else ".zarray"))
    if "shape" not in stated:
        raise LithosegError(
            f"{path}: it is not one OME-Zarr image or Zarr array; name the folder of one, or copy it again."
        )
    if others := set(_codecs(stated)) - _CODECS:
        raise LithosegError(f"{path}: its codec {min(others)!r} is not read; save it with Blosc, Zstandard or gzip.")
    zarr = require("zarr", f"{path}: reading OME-Zarr")
    array = zarr.open_array(zarr.storage.LocalStore(folder, read_only=True), mode="r", zarr_format=version)
    if math.prod(array.chunks) * array.dtype.itemsize > _MOST_CHUNK_BYTES:
        raise LithosegError(f"{path}: its chunks of {array.chunks} are over 2 GB each; save it in smaller ones.")
    return array


def _codecs(stated: dict[str, Any]) -> Iterator[str]:
    """The names of an array's codecs, those within shards too."""
    lists = (stated.get(key) or () for key in ("filters", "codecs", "index_codecs"))
    for codec in filter(None, [stated.get("compressor"), *(codec for listed in lists for codec in listed)]):
        if isinstance(codec, dict):
            yield from _codecs(codec.get("configuration") or {})
        for part in (codec, codec.get("configuration") or {}) if isinstance(codec, dict) else ({"name": codec},):
            yield from (str(part[key]).removeprefix("numcodecs.") for key in ("id", "name") if key in part)


def _places(path: Path, names: Any, array: Any) -> list[int]:
    """The array's axes that are x, y and any z. Without those names, they are its last ones in reverse."""
    names = [str(name).lower() for name in names or [""] * array.ndim]
    if len(names) != array.ndim:
        raise LithosegError(f"{path}: it names {len(names)} axes for an array of {array.ndim}; correct its metadata.")
    if {"x", "y"} <= set(names):
        places = [names.index(name) for name in "xyz" if name in names]
    else:
        places = [place for place, name in enumerate(names) if name not in ("t", "c")][::-1][:3]
    if any(side != 1 for place, side in enumerate(array.shape) if place not in places):
        raise LithosegError(f"{path}: it has several channels or times, in a shape of {array.shape}; export one.")
    return places


def _stream(path: Path, array: Any, places: list[int], shape: tuple[int, ...]) -> Stream:
    """A run is a layer of chunks. Only chunks too deep for that are decoded more than once."""
    dtype = array.dtype.newbyteorder("=")
    depth = array.chunks[places[2]] if len(places) > 2 else 1
    most = max(_RUN_SLICES, _RUN_BYTES // (shape[0] * shape[1] * dtype.itemsize))
    order = [sorted(places).index(place) for place in reversed(places)]

    def runs(start: int) -> Runs:
        while start < shape[2]:
            stop = min(start + most, start - start % depth + depth * max(1, most // 16 // depth))
            box = dict(zip(places, (slice(None), slice(None), slice(start, stop)), strict=False))
            values = array[tuple(box.get(place, 0) for place in range(array.ndim))].transpose(order)
            yield np.asarray(values, dtype).reshape(-1, shape[1], shape[0])
            start = stop

    return Stream(path, shape, dtype, runs)


def _volume(path: Path, data: Stream, scale: Any, shift: Any, units: list[str]) -> Volume:
    """In the unit of x. A slice by itself is as thick as its pixels are wide."""
    if not (known(np.abs(scale)) and np.isfinite(shift).all()):
        raise LithosegError(f"{path}: its scale or translation is zero or not numbers; correct its metadata.")
    mm = np.array([unit_in_mm(unit) for unit in units], float)
    if measured := not np.isnan(mm).any():
        scale, shift, units = scale * (mm / mm[0]), shift * (mm / mm[0]), units[:1]
    own = attributes(path).get(OWN_KEY)
    if own["directions"] if own else measured or shift.any() or (scale != 1).any():
        directions = np.array(own["directions"] if own else np.eye(3))[:, : len(scale)]
        return placed_volume(path, data, (directions * scale).T, np.r_[shift, 0], units)
    steps = np.r_[scale, scale.min()][:3]
    header = unplaced_header(data.shape[: len(scale)], tuple(steps), mm[0] == 1)
    return Volume(path, data, header, known(steps * mm[0]))
