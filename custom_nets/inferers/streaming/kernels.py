"""One convolution without padding, in floating point or in 8 bits. Maps are (z, y, x, channel).

The fused and the 8-bit operators are private to PyTorch. Each is used only once it has passed `_agrees`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import torch
from torch import Tensor
from torch.nn import functional as F

from custom_nets.utils.hardware import has_onednn

Kernel = Callable[[Tensor], Tensor]

_STRIP_POSITIONS = 2**15
_NONE, _ONES = [0] * 3, [1] * 3


@dataclass(frozen=True)
class Code:
    """How a map is held in bytes: value = (byte − `zero`) × `step`."""

    step: float
    zero: int

    @classmethod
    def spanning(cls, low: float, high: float) -> Code:
        step = (max(high, 1e-6) - min(low, 0)) / 255
        return cls(step, round(-min(low, 0) / step))


def float_kernel(weight: Tensor, bias: Tensor, stride: int, relu: bool) -> Kernel:
    """In the dtype and on the device of `weight`, which is (out, in, z, y, x)."""
    weight = weight.contiguous(memory_format=torch.channels_last_3d)

    def plain(x: Tensor) -> Tensor:
        y = F.conv3d(x, weight, bias, stride)
        return y.relu_() if relu else y

    def in_strips(x: Tensor) -> Tensor:
        # Without oneDNN, a CPU first makes a copy of its input for each tap.
        rows, more = stride * max(1, _STRIP_POSITIONS // (x.shape[2] * x.shape[4])), weight.shape[3] - stride
        starts = range(0, x.shape[3] - weight.shape[3] + 1, rows)
        return torch.cat([plain(x[:, :, :, y : y + rows + more]) for y in starts], 3)

    fused = partial(_fused, weight=weight, bias=bias, stride=stride, relu=relu)
    return _on_maps(plain if weight.is_cuda else fused if has_onednn() and _fuses(weight.dtype) else in_strips)


def _fused(x: Tensor, weight: Tensor, bias: Tensor, stride: int, relu: bool) -> Tensor:
    """Unlike conv3d, this never takes a thin map for one that is too small for oneDNN."""
    after = "relu" if relu else "none"
    return torch.ops.mkldnn._convolution_pointwise(x, weight, bias, _NONE, [stride] * 3, _ONES, 1, after, [], "")


@cache
def _fuses(dtype: torch.dtype) -> bool:
    def compute(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return _fused(x.to(dtype), weight.to(dtype), bias.to(dtype), 2, True)

    return _agrees(compute)


def has_byte_kernels(device: torch.device) -> bool:
    """Whether there are 8-bit convolutions that are at least twice as fast as those in floating point."""
    return device.type == "cpu" and has_onednn() and bool(torch.cpu.get_capabilities().get("avx2")) and _takes_bytes()


@cache
def _takes_bytes() -> bool:
    def compute(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        kernel = _byte_kernel(weight, torch.ones(len(bias)), bias, 2, None)
        return kernel(x[0].movedim(0, -1).to(torch.uint8)).movedim(-1, 0)[None]

    return _agrees(compute)


def _agrees(compute: Callable[[Tensor, Tensor, Tensor], Tensor]) -> bool:
    """Whether a private operator is there, and gives conv3d's result at a stride of 2 under a ReLU.

    The numbers are small and whole, so that every arithmetic is exact.
    """
    generator = torch.Generator().manual_seed(0)
    x, weight, bias = (
        torch.randint(low, 2, shape, generator=generator).float()
        for low, shape in ((0, (1, 8, 5, 6, 7)), (-1, (16, 8, 3, 3, 3)), (-9, (16,)))
    )
    x, weight = (values.contiguous(memory_format=torch.channels_last_3d) for values in (x, weight))
    try:
        return torch.equal(compute(x, weight, bias).float(), F.conv3d(x, weight, bias, 2).relu())
    except (AttributeError, RuntimeError, TypeError):
        return False


def byte_kernel(weight: Tensor, bias: Tensor, stride: int, given: Sequence[Code], made: Code | None) -> Kernel:
    """From bytes, with a code `given` for each channel, to bytes in the code `made` or else to float32.

    Bytes saturate, so a code whose zero is 0 is a ReLU.
    """
    weight = weight * torch.tensor([code.step for code in given])[:, None, None, None]
    scale = weight.flatten(1).abs().amax(1).clamp(min=1e-12) / largest_weight()
    whole = _rounded(weight / scale[:, None, None, None, None])
    bias = bias - scale * (whole.sum((2, 3, 4)) * torch.tensor([code.zero for code in given])).sum(1)
    if made:
        scale, bias = scale / made.step, bias / made.step + made.zero
    return _byte_kernel(whole, scale, bias, stride, None if made else torch.float32)


@cache
def largest_weight() -> int:
    """127, or 63 on a CPU without VNNI, which adds pairs of products in 16 bits."""
    kernel = _byte_kernel(torch.full((16, 32, 3, 3, 3), 127), torch.ones(16), torch.zeros(16), 1, torch.float32)
    return 127 if kernel(torch.full((4, 8, 8, 32), 255, dtype=torch.uint8)).min() > 0.99 * 127 * 255 * 32 * 27 else 63


def _byte_kernel(whole: Tensor, scale: Tensor, bias: Tensor, stride: int, dtype: torch.dtype | None) -> Kernel:
    geometry = ([stride] * 3, _NONE, _ONES, 1)
    packed = torch.ops.onednn.qconv_prepack(whole.to(torch.int8).contiguous(), scale, 1.0, 0, *geometry, None)
    zeros = torch.zeros(len(scale), dtype=torch.int64)
    return _on_maps(
        lambda x: torch.ops.onednn.qconv_pointwise(
            x, 1.0, 0, packed, scale, zeros, bias, *geometry, 1.0, 0, dtype, "none", [], ""
        )
    )


def _rounded(weight: Tensor) -> Tensor:
    """Whole numbers whose sum over each filter's taps is right too. Maps are smooth, so that sum matters most."""
    exact = weight.flatten(2)
    floor = exact.floor()
    rank = (exact - floor).argsort(dim=2, descending=True, stable=True).argsort(dim=2)
    raised = floor + (rank < (exact - floor).sum(2, keepdim=True).round())
    return raised.clamp(-largest_weight(), largest_weight()).view(weight.shape)


def _on_maps(convolve: Kernel) -> Kernel:
    return lambda x: convolve(x[None].movedim(-1, 1))[0].movedim(0, -1)
