"""What the inferers of cores and of logs share: a tuned network, and its passes over tiles or blended windows.

Boxes may have any number of axes. Results come in order along the last, so that they can be written as they come.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
import torch
from monai.inferers import Inferer
from numpy.typing import NDArray
from torch import Tensor, nn
from tqdm import tqdm

from custom_nets.conventions import UNLABELLED, LithosegError
from custom_nets.inferers.hardware import fast_dtype
from custom_nets.inferers.tiling import Span, window_starts
from custom_nets.inferers.tuning import tune
from custom_nets.memory import limit_freed_memory, resident_bytes
from custom_nets.options import as_count, as_flag, as_number

Box = tuple[slice, ...]
Predict = Callable[[Box, Box | None], Tensor]
"""The logits of a box, or of the given part of it."""
Label = NDArray[np.int8] | None
Pieces = Iterator[tuple[Box, Tensor]]


class TiledInferer(Inferer):
    """See `SlabInferer` and `LogInferer` for the arguments."""

    def __init__(self, halo: int, window: tuple[int, ...], overlap: float, amp: bool, progress: bool) -> None:
        self.halo = as_count("inferer#halo", halo, least=0)
        self.window = window
        self.overlap = as_number("inferer#overlap", overlap)
        if not 0 <= self.overlap < 1:
            raise LithosegError(f"--inferer#overlap is {overlap}; give a share from 0 to below 1.")
        self.amp = as_flag("amp", amp)
        self.progress = as_flag("inferer#progress", progress)

    def _dtype(self, network: nn.Module) -> torch.dtype:
        return fast_dtype(next(network.parameters()).device, self.amp)

    def _predictor(
        self, network: nn.Module, read: Callable[[Box], Tensor], run: Callable[[nn.Module, Tensor, Box], Tensor]
    ) -> Predict:
        """`run` gets the tuned network, what `read` gives on its device and in its precision, and the part to keep."""
        device = next(network.parameters()).device
        dtype = self._dtype(network)
        tuned = tune(network, dtype)
        baseline = resident_bytes()

        @torch.no_grad()
        def predict(box: Box, keep: Box | None) -> Tensor:
            limit_freed_memory(baseline)
            try:
                keep = keep or tuple(slice(0, part.stop - part.start) for part in box)
                logits = run(tuned, read(box).to(device, dtype)[None], keep)
            except torch.OutOfMemoryError as error:
                raise LithosegError(f"{device} is out of memory; use the CPU, or a smaller --inferer#tile.") from error
            if not logits.sum(dtype=torch.float32).isfinite():
                raise LithosegError("The network's output is not finite; try --amp false, or another checkpoint.")
            return logits

        return predict

    def _tiled(self, predict: Predict, spans: Sequence[Sequence[Span]], name: str, label: Label = None) -> Pieces:
        """Tiles whose halo is cropped off, from each axis's `spans`; with a `label`, those that have some of it."""
        for tile in self._in_order(spans, name):
            keep = tuple(s.keep for s in tile)
            if label is None or (label[keep] != UNLABELLED).any():
                yield keep, predict(tuple(s.read for s in tile), tuple(s.inner for s in tile))

    def _blended(self, predict: Predict, shape: Sequence[int], name: str) -> Pieces:
        """Overlapping windows, blended with Gaussian weights."""
        size = [min(n, side) for n, side in zip(shape, self.window, strict=True)]
        starts = [window_starts(n, side, self.overlap) for n, side in zip(shape, size, strict=True)]
        weights = [_blend_weights(*axis) for axis in zip(shape, size, starts, strict=True)]
        total = torch.zeros(*shape[:-1], size[-1])
        following = dict(zip(starts[-1], [*starts[-1][1:], shape[-1]], strict=True))
        for corner in self._in_order(starts, name):
            box = tuple(slice(start, start + side) for start, side in zip(corner, size, strict=True))
            logits = predict(box, None).float().cpu()
            for axis, start in enumerate(corner):
                logits = logits * weights[axis][start].reshape(-1, *[1] * (len(shape) - 1 - axis))
            total[box[:-1]] += logits
            if all(start == own[-1] for start, own in zip(corner[:-1], starts, strict=False)):
                done = following[corner[-1]] - corner[-1]
                yield (*(slice(0, n) for n in shape[:-1]), slice(corner[-1], corner[-1] + done)), total[..., :done]
                total = nn.functional.pad(total[..., done:], (0, done))

    def _in_order(self, axes: Sequence[Sequence[Any]], name: str) -> tqdm:
        tiles = [tile[::-1] for tile in product(*axes[::-1])]
        return tqdm(tiles, desc=name, unit="tile", leave=False, disable=not self.progress)


def _blend_weights(length: int, size: int, starts: list[int]) -> dict[int, Tensor]:
    """For each window, Gaussian weights (σ = an eighth of it) that sum to one over the windows."""
    bell = torch.exp(-0.5 * ((torch.arange(size) - (size - 1) / 2) / (size / 8)) ** 2)
    total = torch.zeros(length)
    for start in starts:
        total[start : start + size] += bell
    return {start: bell / total[start : start + size] for start in starts}
