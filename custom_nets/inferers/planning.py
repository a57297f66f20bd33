"""How a volume is cut up so that it fits in memory."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from custom_nets.inferers.streaming import StreamedNetwork
from custom_nets.inferers.tiling import Span, halo_spans
from custom_nets.networks import OurNetwork
from custom_nets.networks.layer_sizes import layer_sizes
from custom_nets.utils.conventions import UNLABELLED
from custom_nets.utils.memory_limits import working_bytes

Bounds = Sequence[tuple[int, int]]

_THINNEST = 8
_CPU_SLAB_VOXELS, _GPU_SLAB_VOXELS = 2**21, 2**25
_FLOAT_CPU_BYTES = 2e9
_TILE_SLICES, _LEAST_SLICES, _LEAST_SIDE = 192, 16, 32


def fitting_side(bounds: Bounds, halo: int, network: StreamedNetwork, device: torch.device, room: float) -> int | None:
    """The side of the largest tile that streams within `room` bytes, or None if the section of `bounds` does."""
    if device.type == "cpu" and network.dtype != torch.int8:  # Tiles then take far less memory, unlike in 8 bits.
        room = min(room, _FLOAT_CPU_BYTES)
    area = room / (network.carried_bytes + network.slice_bytes * _THINNEST)
    sides = tuple(stop - start for start, stop in bounds)
    if sides[0] * sides[1] <= area:
        return None
    side = max(_LEAST_SIDE, int(math.sqrt(area / 2)) - 2 * halo)
    if device.type == "cpu" and (side + 2 * halo) ** 2 > area:
        raise MemoryError
    return side


def layer_slices(shape: Sequence[int], itemsize: int, halo: int) -> int:
    """The thickness of a layer of tiles. Its whole sections are held twice as they were read, and twice as a mask."""

    def needed(slices: int) -> int:
        return 2 * shape[0] * shape[1] * (min(shape[2], slices + 2 * halo) * itemsize + min(shape[2], slices))

    for slices in range(_TILE_SLICES, 0, -_LEAST_SLICES):
        if needed(slices) <= working_bytes():
            return slices
    raise MemoryError


def slab_thickness(area: int, network: StreamedNetwork, device: torch.device, room: float) -> int:
    """The slices to feed at a time: on a CPU few enough for its cache, and on a GPU enough to fill it."""
    voxels = _CPU_SLAB_VOXELS if device.type == "cpu" else _GPU_SLAB_VOXELS
    slices = min(voxels / area, (room / area - network.carried_bytes) / network.slice_bytes)
    return max(1, int(slices) // network.stride) * network.stride


def voxels_that_fit(network: nn.Module, channels: int, window: Sequence[int], dtype: torch.dtype, room: float) -> float:
    """How many voxels or pixels `network` can take at once within `room` bytes."""
    if isinstance(network, OurNetwork):  # These take any size, and a whole window of the largest takes many seconds.
        window = [network.stride] * 2 if len(window) == 2 else [16] * 3
    probe = next(network.parameters()).new_zeros(1, channels, *window)
    return room / layer_sizes(network, probe).inference_bytes(dtype)


def tile_spans(
    shape: Sequence[int], bounds: Bounds, tile: Sequence[int], halo: int, stride: int, label: NDArray[np.int8] | None
) -> list[list[Span]]:
    """For each axis, the tiles that cover `bounds`; with a `label`, only where it has labelled planes."""
    spans = []
    for axis, (start, stop) in enumerate(bounds):
        runs = [(start, stop)]
        if label is not None:
            planes = np.flatnonzero(label.max(axis=tuple({0, 1, 2} - {axis})) > UNLABELLED)
            groups = np.split(planes, np.flatnonzero(np.diff(planes) > 2 * halo + 4 * stride) + 1)
            runs = [(max(start, int(g[0]) - stride), min(stop, int(g[-1]) + 1 + stride)) for g in groups if len(g)]
        spans.append(
            [span for a, b in runs if a < b for span in halo_spans(shape[axis], a, b, tile[axis], halo, stride)]
        )
    return spans


def share_of(length: int, start: int, stop: int, rank: int, count: int) -> range:
    """One of `count` consecutive parts of an axis, which have equal shares of `start` to `stop`."""
    edges = [0, *(start + (stop - start) * i // count for i in range(1, count)), length]
    return range(edges[rank], edges[rank + 1])
