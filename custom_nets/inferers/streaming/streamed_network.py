"""A network that is ready to take volumes slab by slab."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import torch
from torch import Tensor
from torch.nn import functional as F

from custom_nets.inferers.streaming.calibration import prepare_for_bytes
from custom_nets.inferers.streaming.graph import layers_of
from custom_nets.inferers.streaming.layers import Shape
from custom_nets.inferers.streaming.stream import Stream
from custom_nets.memory import limit_freed_memory
from custom_nets.networks import MultiScaleAttentionUNet
from custom_nets.transforms.intensity import VOID_GREY
from custom_nets.utils.threads import fit_threads


class StreamedNetwork:
    """The function of a network that `can_stream`, on its device, in a floating `dtype` or in ``torch.int8``.

    Args:
        void_grey: where the network's scaling puts a void, which sets the range of the 8 bits.

    Attributes:
        stride: shifting the input by a multiple of this many voxels shifts the output alike.
        reach: nothing further than this many voxels away changes a logit.
        carried_bytes, slice_bytes: for each voxel of a section, what the layers hold from one slab to the next, and
            what each slice of a slab adds.
    """

    def __init__(self, network: MultiScaleAttentionUNet, dtype: torch.dtype, void_grey: float = VOID_GREY) -> None:
        self.layers = layers_of(network)
        if dtype == torch.int8:
            prepare_for_bytes(self.layers, void_grey)
        else:
            for layer in self.layers:
                layer.prepare(dtype, None)
        self.stride, self.reach = network.stride, self.layers[-1].reach
        self.dtype = dtype
        self.carried_bytes = sum(layer.carried_values for layer in self.layers) * dtype.itemsize
        self.slice_bytes = sum(layer.channels / layer.pitch**3 for layer in self.layers) * dtype.itemsize
        self._multiple = max(layer.pitch for layer in self.layers if not layer.inputs)

    def logits(self, slabs: Iterable[Tensor], shape: Shape) -> Iterator[Tensor]:
        """Consecutive slabs of the logits of a volume (z, y, x), from its own in float32.

        All slabs but the last must be a multiple of `stride` thick. The logits may go on past `shape`.
        """
        stream = Stream(self.layers, tuple(n + -n % self._multiple for n in shape))
        for slab in slabs:
            fit_threads()
            limit_freed_memory()
            if any(missing := [side for n in reversed(slab.shape) for side in (0, -n % self._multiple)]):
                slab = F.pad(slab[None], missing, mode="replicate")[0]
            yield from stream.push(slab)
