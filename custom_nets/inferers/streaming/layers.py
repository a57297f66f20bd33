"""Layers that take a map a few planes at a time. Maps are (z, y, x, channel), in floating point or in bytes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from custom_nets.inferers.streaming.kernels import Code, Kernel, byte_kernel, float_kernel

Shape = tuple[int, ...]

_FINE_BITS = 3


@dataclass
class Progress:
    """Where one pass stands in one layer.

    Attributes:
        given, made: the (z, y, x) size of the whole input and of the whole output.
        taken, done: how many planes of each there have been.
        held: the planes of input that later output still needs.
    """

    given: Shape
    made: Shape
    taken: int = 0
    done: int = 0
    held: Tensor | None = None


class Layer:
    """A node of the network.

    Attributes:
        pitch: the voxels from one position of the output to the next.
        reach: how many voxels beyond its own a position's value depends on, at most.
        code: how the output is held, if in bytes.
        follows: a layer of the same pitch that this one does not run ahead of, as its input is smaller to hold.
    """

    def __init__(self, inputs: Sequence[Layer], channels: int, pitch: int, taps_beside: int = 0) -> None:
        self.inputs, self.channels, self.pitch = inputs, channels, pitch
        self.reach: int = max((layer.reach + taps_beside * layer.pitch for layer in inputs), default=0)
        self.code: Code | None = None
        self.follows: Layer | None = None

    @property
    def carried_values(self) -> float:
        """For each voxel of a section: the planes of each input that wait for the slowest, and for the kernel."""
        return sum(x.channels / x.pitch**2 * ((self.reach - x.reach) / x.pitch + 1) for x in self.inputs)

    def prepare(self, dtype: torch.dtype, code: Code | None) -> None:
        """Readies the layer for `dtype`, or for bytes if given a `code` that spans its output."""
        self.dtype, self.code = dtype, code

    @property
    def bytes(self) -> list[Code]:
        """The codes of the bytes whose sum is one value, or none in floating point."""
        return [self.code] if self.code else []

    def start(self, shape: Shape) -> Progress:
        """The start of a pass over a volume of `shape`."""
        pitches = self.inputs[0].pitch if self.inputs else 1, self.pitch
        given, made = (tuple(-(-n // pitch) for n in shape) for pitch in pitches)
        return Progress(given, made)

    def step(self, parts: list[Tensor], progress: Progress) -> Tensor | None:
        """The planes of output that the next planes of each input complete."""
        raise NotImplementedError


class Patches(Layer):
    """The float32 scan, averaged over `pooling`³ voxels, with each `patch`³ of those as one position's channels.

    In 8 bits a value takes two bytes. One would add noise to a smooth scan, and the network judges voids by the noise.
    """

    def __init__(self, pooling: int, patch: int) -> None:
        super().__init__((), patch**3, pooling * patch)
        self.pooling, self.patch = pooling, patch

    @property
    def bytes(self) -> list[Code]:
        return [Code(self.code.step / 2**_FINE_BITS, 0), self.code] if self.code else []

    def step(self, parts: list[Tensor], progress: Progress) -> Tensor:
        x, p = parts[0], self.patch
        for axis in range(3) if self.pooling > 1 else ():
            first, *others = x.unflatten(axis, (-1, self.pooling)).unbind(axis + 1)
            x = sum(others, first)
        if self.code:
            fine = 2**_FINE_BITS
            x = torch.add(self.code.zero * fine + 0.5, x, alpha=fine / (self.pooling**3 * self.code.step))
            x = x.clamp_(0, 256 * fine - 1).to(torch.int16)
            x = (x >> _FINE_BITS).mul_(256 - fine).add_(x)  # The fine bits stay in the low byte.
        else:
            x = (x / self.pooling**3 if self.pooling > 1 else x).to(self.dtype)
        nz, ny, nx = (n // p for n in x.shape)
        patches = x.new_empty(nz, ny, nx, p, p, p)
        _copy(patches, x.view(nz, p, ny, p, nx, p).permute(0, 2, 4, 1, 3, 5))
        return patches.flatten(3).view(torch.uint8) if self.code else patches.flatten(3)


class Convolution(Layer):
    """A convolution of the joined channels of `inputs`.

    Args:
        weight: (out, in, z, y, x), float32.
        margins: the positions that pad each axis, before and after. By default they centre the kernel.
        replicate: pad with the nearest position, and not with zeros.
        factor, skip: the output's channels are (z, y, x, channel) of `factor`³ finer positions, of which the first
            `skip` along each axis lie outside the map.
        precise: give float32 even from bytes.
    """

    def __init__(
        self,
        inputs: Sequence[Layer],
        weight: Tensor,
        bias: Tensor | None = None,
        *,
        stride: int = 1,
        relu: bool = False,
        margins: tuple[int, int] | None = None,
        replicate: bool = False,
        factor: int = 1,
        skip: int = 0,
        precise: bool = False,
    ) -> None:
        self.size = weight.shape[2]
        self.margins = margins or (self.size // 2,) * 2
        super().__init__(inputs, len(weight) // factor**3, inputs[0].pitch * stride // factor, max(self.margins))
        self.weight, self.bias = weight, weight.new_zeros(len(weight)) if bias is None else bias
        self.stride, self.relu, self.replicate = stride, relu, replicate
        self.factor, self.skip, self.precise = factor, skip, precise
        self.kernel: Kernel

    def prepare(self, dtype: torch.dtype, code: Code | None) -> None:
        self.code = None if self.precise else code
        if self.inputs[0].code:
            channels = [layer.bytes for layer in self.inputs for _ in range(layer.channels)]
            given = [code for codes in channels for code in codes]
            weight = self.weight.repeat_interleave(torch.tensor([*map(len, channels)]), dim=1)
            self.zero = torch.tensor([code.zero for code in given], dtype=torch.uint8)
            self.kernel = byte_kernel(weight, self.bias, self.stride, given, self.code)
        else:
            self.zero = self.weight.new_zeros((), dtype=dtype)
            self.kernel = float_kernel(self.weight.to(dtype), self.bias.to(dtype), self.stride, self.relu)

    def step(self, parts: list[Tensor], progress: Progress) -> Tensor | None:
        x = parts[0] if self.size == len(parts) == 1 else self._padded(parts, progress)
        count = max(0, (len(x) - self.size) // self.stride + 1)
        progress.held = x[count * self.stride :].clone()
        if not count:
            return None
        y = self.kernel(x[: (count - 1) * self.stride + self.size])
        return y if self.factor == 1 else self._unfolded(y, progress)

    def _padded(self, parts: list[Tensor], progress: Progress) -> Tensor:
        """The held planes and the new ones, within their margins."""
        (before, after), (count, ny, nx, _) = self.margins, parts[0].shape
        start = before if progress.held is None else len(progress.held)
        end = after if progress.taken + count == progress.given[0] else 0
        widths = [part.shape[3] for part in parts]
        x = parts[0].new_empty(start + count + end, before + ny + after, before + nx + after, sum(widths))
        inner = x[start : start + count, before : before + ny, before : before + nx]
        for place, part in zip(inner.split(widths, 3), parts, strict=True):
            _copy(place, part)
        if progress.held is not None:
            x[:start] = progress.held
        for axis, first, last in ((2, before, after), (1, before, after), (0, start * (progress.held is None), end)):
            planes = x.movedim(axis, 0)
            planes[:first] = planes[first] if self.replicate else self.zero
            planes[len(planes) - last :] = planes[-last - 1] if self.replicate else self.zero
        return x

    def _unfolded(self, y: Tensor, progress: Progress) -> Tensor:
        (nz, ny, nx, _), f, skip = y.shape, self.factor, self.skip
        fine = y.new_empty(nz, f, ny, f, nx, f * self.channels)
        _copy(fine, y.unflatten(3, (f, f, -1)).permute(0, 3, 1, 4, 2, 5))
        fine = fine.view(nz * f, ny * f, nx * f, -1)[0 if progress.done else skip :, skip:, skip:]
        return fine[: progress.made[0] - progress.done, : progress.made[1], : progress.made[2]]


class Greatest(Layer):
    """The greatest of the channels."""

    def __init__(self, source: Layer) -> None:
        super().__init__([source], 1, source.pitch)

    def prepare(self, dtype: torch.dtype, code: Code | None) -> None:
        self.code = self.inputs[0].code

    def step(self, parts: list[Tensor], progress: Progress) -> Tensor:
        return parts[0].amax(3, keepdim=True)


class Gated(Layer):
    """`source` times the sigmoid of `gate`, which must be in floating point."""

    def __init__(self, source: Layer, gate: Layer) -> None:
        super().__init__([source, gate], source.channels, source.pitch)

    def step(self, parts: list[Tensor], progress: Progress) -> Tensor:
        x, gate, given = parts[0], parts[1].sigmoid(), self.inputs[0].code
        if not (given and self.code):
            return x * gate
        gated, factors = torch.empty_like(x), gate.mul_(given.step / self.code.step)
        for plane, values, factor in zip(gated, x, factors, strict=True):
            plane.copy_(values.float().mul_(factor).add_(self.code.zero + 0.5 - given.zero * factor).clamp_(0, 255))
        return gated


def _copy(target: Tensor, source: Tensor) -> None:
    """Copies a short last axis as one wide element, which is several times faster than element by element."""
    wide = {2: torch.int16, 4: torch.int32, 8: torch.int64, 16: torch.complex128}
    size = source.element_size()
    dtype = wide.get(width := source.shape[-1] * size)
    offsets = (offset for x in (target, source) for offset in (x.storage_offset(), *x.stride()[:-1]))
    if dtype and width > size and source.stride(-1) == 1 and not any(offset * size % width for offset in offsets):
        target, source = target.view(dtype), source.view(dtype)
    target.copy_(source)
