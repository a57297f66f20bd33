"""One pass of a volume through `Layer`s, which keep the planes that they still need. Nothing is computed twice."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from custom_nets.inferers.streaming.layers import Layer, Progress, Shape


class _Queue:
    """The planes that one layer has made and another has yet to take."""

    def __init__(self) -> None:
        self.pieces: deque[Tensor] = deque()

    def __len__(self) -> int:
        return sum(map(len, self.pieces))

    def take(self, count: int) -> Tensor:
        taken = []
        while count:
            piece = self.pieces.popleft()
            if len(piece) > count:  # A view would keep the whole piece in memory.
                self.pieces.appendleft(piece[count:].clone())
            taken.append(piece[:count])
            count -= len(taken[-1])
        return torch.cat(taken) if len(taken) > 1 else taken[0]


class Stream:
    """Takes a volume of `shape` (z, y, x) in consecutive slabs, and gives its logits some slices later.

    The sides of the volume and of each slab must be multiples of the pitch of every layer without inputs.

    Args:
        watch: is called with each layer and its output.
    """

    def __init__(
        self, layers: Sequence[Layer], shape: Shape, watch: Callable[[Layer, Tensor], None] | None = None
    ) -> None:
        self.layers, self.watch = layers, watch
        size = {layer: tuple(-(-n // layer.pitch) for n in shape) for layer in layers}
        self.progress = {one: Progress(size[one.inputs[0]] if one.inputs else shape, size[one]) for one in layers}
        self.queues = {layer: [_Queue() for _ in layer.inputs] for layer in layers}
        self.waiting: dict[Layer, list[_Queue]] = {layer: [] for layer in layers}
        for layer in layers:
            for source, queue in zip(layer.inputs, self.queues[layer], strict=True):
                self.waiting[source].append(queue)
        self.waiting[layers[-1]].append(_Queue())

    def push(self, slab: Tensor) -> Tensor | None:
        """The logits (z, y, x) that the float32 `slab` completes, if any."""
        for layer in self.layers:
            self._step(layer, slab)
        (logits,) = self.waiting[self.layers[-1]]
        return logits.take(len(logits))[..., 0] if logits else None

    def _step(self, layer: Layer, slab: Tensor) -> None:
        queues, progress = self.queues[layer], self.progress[layer]
        if not (count := min(map(len, queues), default=len(slab))):
            return
        made = layer.step([queue.take(count) for queue in queues] or [slab], progress)
        progress.taken += count
        if made is not None and len(made):
            progress.done += len(made)
            for queue in self.waiting[layer]:
                queue.pieces.append(made)
            if self.watch:
                self.watch(layer, made)
