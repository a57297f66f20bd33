"""DLIS files whose image is a channel with a row of values at each depth."""

from __future__ import annotations

import math
from collections import Counter
from pathlib import Path
from typing import Any

from custom_nets.io.logs.depths import Depths
from custom_nets.io.logs.image_log import MIN_SIDE, ImageLog, check_size, new_log
from custom_nets.io.logs.names import choose, depth_unit, metres_per_unit, unit_length_m
from custom_nets.utils.conventions import LithosegError
from custom_nets.utils.extras import require


def read_dlis(path: Path, channel: str | None) -> tuple[ImageLog, Depths | None]:
    """The rows in the file's order, and their depths unless the index is something else, such as time."""
    dlis = require("dlisio.dlis", f"{path}: reading DLIS")
    with dlis.load(str(path)) as files:
        images = [
            (file, frame, one) for file in files for frame in file.frames for one in frame.channels if _width(one)
        ]
        if not images:
            raise LithosegError(
                f"{path}: no channel has {MIN_SIDE} or more values at each depth; export the image channel too."
            )
        file, frame, image = images[choose(path, _candidates([one for _, _, one in images]), channel)]
        check_size(path, len(file.fdata_index.get(frame.fingerprint, ())), _width(image))
        curves = frame.curves(strict=False)
        fields = curves.dtype.names[1:]  # The first is the row's number.
        log = new_log(path, curves[fields[frame.channels.index(image)]].reshape(len(curves), -1))
        index = frame.channels[0]
        unit, kind = _text(index.units), _text(frame.index_type).upper()
        is_depth = "DEPTH" in kind or depth_unit(_text(index.name)) is not None or (kind and unit_length_m(unit))
        if "TIME" in kind or not is_depth or curves[fields[0]].size != len(curves):
            return log, None
        return log, Depths(curves[fields[0]].flatten(), metres_per_unit(path, unit))


def _width(channel: Any) -> int:
    """The number of values in a row, or 0 if the channel is no image."""
    longest = max(channel.dimension or [0]) if channel else 0
    return longest if longest >= MIN_SIDE and longest == math.prod(channel.dimension) else 0


def _candidates(channels: list[Any]) -> list[tuple[tuple[str, str], int]]:
    """A name that several frames or logical files use gets a number, as in ``AMP@2``."""
    names = [_text(channel.name) for channel in channels]
    seen: Counter[str] = Counter()
    candidates = []
    for name, channel in zip(names, channels, strict=True):
        seen[name] += 1
        candidates.append(((f"{name}@{seen[name]}" if names.count(name) > 1 else name, name), _width(channel)))
    return candidates


def _text(value: str | bytes | None) -> str:
    return (value.decode(errors="replace") if isinstance(value, bytes) else value or "").strip()
