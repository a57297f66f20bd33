"""The codes in which layers hold their output as bytes.

They come from a fixed volume and not from the scan, so that a voxel's result depends on its surroundings alone.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor

from custom_nets.inferers.streaming.kernels import Code
from custom_nets.inferers.streaming.layers import Layer
from custom_nets.inferers.streaming.stream import Stream
from custom_nets.transforms.intensity import GREY_LIMIT

_SIDE = 32
# Each block's size of pores, their darkness, its noise, and the brightness of its specks.
_BLOCKS = (
    (1.5, 1, 0.05, 0),
    (3, 1, 0.3, 1),
    (8, 1.5, 0.1, 0),
    (3, 0.5, 0.1, 2),
    (5, 1, 0.02, 0.5),
    (2, 0, 0.15, 0),
    (8, GREY_LIMIT, 0.1, 0),  # The air around a core whose voids are faint.
)


def calibrate(layers: Sequence[Layer]) -> dict[Layer, Code]:
    """A code for each layer, from its range over `probe` in float32."""
    extremes: dict[Layer, list[float]] = {layer: [] if layer.inputs else [-GREY_LIMIT, GREY_LIMIT] for layer in layers}

    def watch(layer: Layer, made: Tensor) -> None:
        extremes[layer] += [float(made.min()), float(made.max())]

    for layer in layers:
        layer.prepare(torch.float32, None)
    list(Stream(layers, tuple(probe().shape), watch).push(probe()))
    return {layer: Code.spanning(min(values), max(values)) for layer, values in extremes.items()}


@cache
def probe() -> Tensor:
    """Blocks of scaled rock, one on another, with pores, fractures, specks and noise."""
    rng = np.random.default_rng(0)

    def field(sigma: float) -> NDArray[np.float32]:
        values = ndimage.gaussian_filter(rng.standard_normal((_SIDE,) * 3, np.float32), sigma, mode="wrap")
        return (values - values.mean()) / values.std()

    blocks = []
    for sigma, darkness, noise, speck in _BLOCKS:
        voids = (field(sigma) > 0.8) | (np.abs(field(6)) < 0.15)
        greys = speck * (field(2) > 2.2) - float(darkness) * voids
        blocks.append(ndimage.gaussian_filter(greys, 0.7) + noise * field(0.5))
    return torch.from_numpy(np.concatenate(blocks)).float().clamp(-GREY_LIMIT, GREY_LIMIT)
