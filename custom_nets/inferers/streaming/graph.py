"""`MultiScaleAttentionUNet` as `Layer`s: the same function, made of convolutions wherever it can be."""

from __future__ import annotations

from typing import Any, TypeGuard

import torch
from torch import Tensor, nn

from custom_nets.inferers.fold_batch_norm import folded
from custom_nets.inferers.streaming.layers import Convolution, Gated, Greatest, Layer, Patches
from custom_nets.networks import MultiScaleAttentionUNet

_STREAMED = {
    "in_channels": 1,
    "norm": "batch",
    "head_norm": "batch",
    "act": "relu",
    "separable": False,
    "pool": False,
}


def can_stream(network: nn.Module) -> TypeGuard[MultiScaleAttentionUNet]:
    """Whether `network` is `compact`, or differs from it only in its sizes."""
    if type(network) is not MultiScaleAttentionUNet:
        return False
    return _STREAMED.items() <= network.arguments.items() and network.arguments["out_channels"] != 2


def layers_of(network: MultiScaleAttentionUNet) -> list[Layer]:
    """Each layer comes after its inputs. The last gives the logits."""
    net: Any = folded(network)
    patch = net.patch_size
    # The network's channels run through a patch as x, y, z, and a layer's as z, y, x.
    order = torch.arange(patch**3).view(patch, patch, patch).permute(2, 1, 0).flatten()
    outputs: list[Layer] = []
    for i, path in enumerate(net.paths):
        x = _residual(path.stem, Patches(2**i, patch), order)
        skips = []
        for down, level in path.encoder:
            skips.append(x)
            x = _residual(level, _unit(down.unit, [x]))
        for up in path.decoder:
            x = _unit(up.fuse, [_transposed(up.upsample, x), _attended(up.attention, skips.pop())])
        if i:
            x = _interpolated(x, 2**i, net.head[-1].weight)
            x.follows = outputs[0]
        outputs.append(x)
    for unit in net.head[:-1]:
        outputs = [_unit(unit, outputs)]
    logits = net.head[-1]
    rows = torch.arange(logits.out_channels).view(-1, patch**3)[:, order].T.flatten()  # Classes run fastest.
    return _in_order(Convolution(outputs, _zyx(logits)[rows], logits.bias[rows], factor=patch, precise=True), [])


def _zyx(conv: Any) -> Tensor:
    return conv.weight.permute(0, 1, 4, 3, 2)


def _unit(unit: Any, inputs: list[Layer], order: Tensor | slice = slice(None)) -> Layer:
    return Convolution(inputs, _zyx(unit.conv)[:, order], unit.conv.bias, stride=unit.conv.stride[0], relu=True)


def _residual(level: Any, x: Layer, order: Tensor | slice = slice(None)) -> Layer:
    """The sum is a 1³ convolution too, which takes and gives bytes."""
    residual = _unit(level.second, [_unit(level.first, [x], order)])
    same = torch.eye(residual.channels).to(level.first.conv.weight)[:, :, None, None, None]
    projected = isinstance(level.shortcut, nn.Conv3d)
    weight = torch.cat([same, (level.shortcut.weight if projected else same)[:, order]], 1)
    return Convolution([residual, x], weight, level.shortcut.bias if projected else None)


def _attended(attention: Any, x: Any) -> Layer:
    if isinstance(attention, nn.Identity):
        return x
    mean = Convolution([x], x.weight.new_full((1, x.channels, 1, 1, 1), 1 / x.channels))
    return Gated(x, Convolution([mean, Greatest(x)], _zyx(attention.conv), attention.conv.bias, precise=True))


def _transposed(conv: Any, x: Layer) -> Layer:
    """An even position takes the middle tap from its own coarse one, and an odd position the others from two."""
    taps = conv.weight.new_tensor([[[0, 1, 0], [0, 0, 0]], [[0, 0, 1], [1, 0, 0]]])
    weight = torch.einsum("iotuv,adt,beu,cfv->abcoidef", _zyx(conv), taps, taps, taps).flatten(0, 3)
    return Convolution([x], weight, conv.bias.repeat(8), margins=(0, 1), factor=2)


def _interpolated(x: Layer, factor: int, like: Tensor) -> Layer:
    """Trilinear: the `factor`³ positions between eight coarse ones are weighted sums of those."""
    far = (torch.arange(factor) + 0.5) / factor
    taps = torch.stack([1 - far, far], 1)
    weight = torch.einsum("oi,ad,be,cf->abcoidef", torch.eye(x.channels), taps, taps, taps).flatten(0, 3).to(like)
    return Convolution([x], weight, margins=(1, 1), replicate=True, factor=factor, skip=factor // 2)


def _in_order(layer: Layer, ordered: list[Layer]) -> list[Layer]:
    if layer not in ordered:
        for source in layer.inputs:
            _in_order(source, ordered)
        ordered.append(layer)
    return ordered
