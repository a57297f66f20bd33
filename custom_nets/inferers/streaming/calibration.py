"""Readies layers for 8 bits: the codes in which they hold their output, and biases that cancel their mean error.

Both come from a fixed volume and not from the scan, so that a voxel's result depends on its surroundings alone.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor

from custom_nets.inferers.streaming.kernels import Code
from custom_nets.inferers.streaming.layers import Convolution, Layer
from custom_nets.transforms.intensity import GREY_LIMIT

_NEAR_LOGIT = 2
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


def prepare_for_bytes(layers: Sequence[Layer], void_grey: float) -> None:
    """Runs the layers over `probe` in float32, and then fits the 8-bit form of each in turn to that result."""
    volume = probe(void_grey)
    exact: dict[Layer, Tensor] = {}
    rounded: dict[Layer, Tensor] = {}
    for layer in layers:
        layer.prepare(torch.float32, None)
        exact[layer] = _output(layer, exact, volume)
    for layer, wanted in exact.items():
        code = Code.spanning(*map(float, wanted.aminmax())) if layer.inputs else Code.spanning(-GREY_LIMIT, GREY_LIMIT)
        layer.prepare(torch.int8, code)
        if isinstance(layer, Convolution):
            made = _output(layer, rounded, volume)
            errors = wanted - ((made.float() - layer.code.zero) * layer.code.step if layer.code else made)
            counted = _mattering(layer, wanted, last=layer is layers[-1])
            shift = (errors * counted).sum((0, 1, 2)) / counted.sum((0, 1, 2)).clamp(min=1)
            layer.bias = layer.bias + shift.repeat(layer.factor**3)
            layer.prepare(torch.int8, code)
        rounded[layer] = _output(layer, rounded, volume)


def _mattering(layer: Convolution, values: Tensor, last: bool) -> Tensor:
    """1 where a small change of the bias shows: not under a ReLU, nor in a logit far from the threshold."""
    return (values.abs() < _NEAR_LOGIT if last else values > (0 if layer.relu else -math.inf)).float()


def _output(layer: Layer, outputs: dict[Layer, Tensor], volume: Tensor) -> Tensor:
    """Over the whole of `volume` at once."""
    made = layer.step([outputs[source] for source in layer.inputs] or [volume], layer.start(volume.shape))
    assert made is not None
    return made


@cache
def probe(void_grey: float) -> Tensor:
    """Blocks of rock at 0 and voids near `void_grey`, one on another, with pores, fractures, specks and noise."""
    rng = np.random.default_rng(0)

    def field(sigma: float) -> NDArray[np.float32]:
        values = ndimage.gaussian_filter(rng.standard_normal((_SIDE,) * 3, np.float32), sigma, mode="wrap")
        return (values - values.mean()) / values.std()

    blocks = []
    for sigma, darkness, noise, speck in _BLOCKS:
        voids = (field(sigma) > 0.8) | (np.abs(field(6)) < 0.15)
        greys = speck * (field(2) > 2.2) - float(darkness) * voids
        blocks.append(ndimage.gaussian_filter(greys, 0.7) + noise * field(0.5))
    return torch.from_numpy(np.concatenate(blocks) * -void_grey).float().clamp(-GREY_LIMIT, GREY_LIMIT)
