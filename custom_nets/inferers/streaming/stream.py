"""One pass of a volume through `Layer`s, which keep the planes that they still need. Nothing is computed twice."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from custom_nets.inferers.streaming.layers import Layer, Shape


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
    """

    def __init__(self, layers: Sequence[Layer], shape: Shape) -> None:
        self.layers, self._thickness = layers, 0
        self.progress = {layer: layer.start(shape) for layer in layers}
        self.queues = {layer: [_Queue() for _ in layer.inputs] for layer in layers}
        self.waiting: dict[Layer, list[_Queue]] = {layer: [] for layer in layers}
        for layer in layers:
            for source, queue in zip(layer.inputs, self.queues[layer], strict=True):
                self.waiting[source].append(queue)
        self.waiting[layers[-1]].append(_Queue())

    def push(self, slab: Tensor) -> Iterator[Tensor]:
        """The logits that the float32 `slab` completes: (z, y, x), and any classes. Read them before the next slab."""
        self._thickness = max(self._thickness, len(slab))
        (logits,) = self.waiting[self.layers[-1]]
        # The last slab completes all that was waiting. That too goes through a slab at a time, to spare memory.
        while sum([self._step(layer, slab) for layer in self.layers]):
            slab = slab[:0]
            if logits:
                yield logits.take(len(logits)).squeeze(3)

    def _step(self, layer: Layer, slab: Tensor) -> int:
        """Gives `layer` the planes that are ready, and counts them."""
        queues, progress = self.queues[layer], self.progress[layer]
        count = min(*map(len, queues), -(-self._thickness // layer.inputs[0].pitch)) if queues else len(slab)
        if layer.follows:
            enough = -(-self.progress[layer.follows].done * layer.pitch // layer.inputs[0].pitch) + 1
            count = min(count, enough - progress.taken)
        if not count:
            return 0
        made = layer.step([queue.take(count) for queue in queues] or [slab], progress)
        progress.taken += count
        if made is not None and len(made):
            progress.done += len(made)
            for queue in self.waiting[layer]:
                queue.pieces.append(made)
        return count
