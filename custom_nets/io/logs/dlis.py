"""DLIS files whose image is a channel with a row of values at each depth."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from custom_nets.io.logs.curves import Curve, Frame, describes_hole, is_depth, is_wanted
from custom_nets.io.logs.image_log import MIN_SIDE, ImageLog, check_size, new_log
from custom_nets.io.logs.names import choose
from custom_nets.utils.conventions import LithosegError
from custom_nets.utils.extras import require


def read_dlis(path: Path, channel: str | None) -> tuple[ImageLog, list[Frame]]:
    """The rows in the file's order, and the curves of their frame and of those that describe the hole."""
    dlis = require("dlisio.dlis", f"{path}: reading DLIS")
    with dlis.load(str(path)) as files:
        frames = [frame for file in files for frame in _frames(file)]
        if not (images := [(frame, one) for frame in frames for one in frame.channels if _width(one)]):
            raise LithosegError(
                f"{path}: no channel has {MIN_SIDE} or more values at each depth; export the image channel too."
            )
        frame, image = images[choose(path, _candidates([one for _, one in images]), channel)]
        check_size(path, len(frame.logicalfile.fdata_index.get(frame.fingerprint, ())), _width(image))
        beside = [one for one in frames if one is not frame and one.logicalfile is frame.logicalfile]
        beside = [one for one in beside if any(describes_hole(_text(curve.name)) for curve in one.channels)]
        others = [curves for one in beside if (curves := _curves(one, _columns(one)))]
        own = _curves(frame, columns := _columns(frame))
        return new_log(path, columns[frame.channels.index(image)]), [own, *others] if own else []


def _frames(file: Any) -> Iterator[Any]:
    """The frames with their channels. dlisio gives up where several have one name, origin and copy number.

    Writers that break the standard so, mostly for the index, define such channels in the order of their frames.
    """
    turns: Counter[str] = Counter()
    for frame in file.frames:
        channels = []
        for name in frame.attic["CHANNELS"].value if "CHANNELS" in frame.attic.keys() else ():  # noqa: SIM118
            key = name.fingerprint("CHANNEL")
            namesakes = [one for one in file.store.find("CHANNEL", name.id) if one.fingerprint == key]
            channels.append(namesakes[turns[key] % len(namesakes)] if namesakes else None)
            turns[key] += 1
        if channels and None not in channels:
            yield type("Frame", (type(frame),), {"channels": channels})(frame.attic, file)


def _columns(frame: Any) -> list[NDArray[Any]]:
    """(rows, values) for each channel. dlisio reads a frame whole, and its first field counts the rows."""
    table = frame.curves(strict=False)
    return [table[field].reshape(len(table), math.prod(table.dtype[field].shape)) for field in table.dtype.names[1:]]


def _curves(frame: Any, columns: list[NDArray[Any]]) -> Frame:
    """The frame's depths and its curves of the hole; none if its index is something else, such as time."""
    index, kind = frame.channels[0], _text(frame.index_type).upper()
    by_depth = "DEPTH" in kind or is_depth(_text(index.name), kind and _text(index.units))
    if "TIME" in kind or not by_depth or columns[0].shape[1] > 1:
        return []
    curves = [
        Curve("TVD" if "VERTICAL" in kind else _text(index.name), _text(index.units), columns[0][:, 0].astype(float))
    ]
    for one, column in zip(frame.channels[1:], columns[1:], strict=True):
        name, unit = _text(one.name), _text(one.units)
        if column.shape[1] == 1 and column.dtype.kind in "iuf" and is_wanted(name, unit):
            curves.append(Curve(name, unit, column[:, 0].astype(float), str(one.long_name)))
    return curves


def _width(channel: Any) -> int:
    """The number of values in a row, or 0 if the channel is no image."""
    longest = max(channel.dimension or [0])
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
