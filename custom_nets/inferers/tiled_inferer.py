"""What the inferers of cores and of logs share: their options, and a tuned network's pass over blended windows.

Boxes may have any number of axes. Results come in order along the last, so that they can be written as they come.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from itertools import product

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from tqdm import tqdm

from custom_nets.inferers.fold_batch_norm import channels_last, tune
from custom_nets.inferers.tiling import window_starts
from custom_nets.memory import limit_freed_memory
from custom_nets.networks import OurNetwork
from custom_nets.networks.logits import output_maps, void_logit
from custom_nets.options.values import as_count, as_flag, as_number, as_size
from custom_nets.transforms.blocks import mirror_to
from custom_nets.utils.conventions import LithosegError
from custom_nets.utils.hardware import fast_dtype
from custom_nets.utils.memory_limits import resident_bytes
from custom_nets.utils.threads import fit_threads

Box = tuple[slice, ...]
Label = NDArray[np.int8] | None
Pieces = Iterator[tuple[Box, Tensor]]


class TiledInferer:
    """See `SlabInferer` and `LogInferer` for the arguments."""

    usual_window: tuple[int, ...]

    def __init__(self, halo: int | None, window: object, overlap: float, amp: bool, progress: bool) -> None:
        self.halo = None if halo is None else as_count("inferer#halo", halo, least=0)
        self.window = None if window is None else as_size("inferer#window", window, axes=len(self.usual_window))
        self.overlap = as_number("inferer#overlap", overlap)
        if not 0 <= self.overlap < 1:
            raise LithosegError(f"--inferer#overlap is {overlap}; give a share from 0 to below 1.")
        self.amp = as_flag("amp", amp)
        self.progress = as_flag("inferer#progress", progress)

    def precision(self, network: nn.Module, shape: Sequence[int]) -> str:
        """The name of the arithmetic for an image of `shape`."""
        return str(self._dtype(network, shape)).removeprefix("torch.")

    def _dtype(self, network: nn.Module, shape: Sequence[int]) -> torch.dtype:
        return fast_dtype(device_of(network), self.amp)

    def _window(self, network: nn.Module) -> tuple[int, ...]:
        """In the order of the network's axes. One of MONAI's sees the size that it was trained on."""
        return self.window or getattr(network, "window", self.usual_window)

    def _tuned(self, network: nn.Module) -> Callable[[Tensor], Tensor]:
        """From a batch on any device to its logits of void, or of each of three or more classes, on the network's."""
        dtype = fast_dtype(device := device_of(network), self.amp)
        if isinstance(network, OurNetwork):
            tuned, held, least = tune(network, dtype), dtype, tuple[int, ...]()
        else:  # It may have layers that need float32, and take only the size of its window.
            tuned, held, least = channels_last(network.eval()), torch.float32, self._window(network)
        baseline = resident_bytes()

        @torch.no_grad()
        def run(batch: Tensor) -> Tensor:
            limit_freed_memory(baseline)
            fit_threads()
            x = batch.detach().to(device, held)
            for axis, side in enumerate(least, 2):
                if side > x.shape[axis]:
                    x = x.index_select(axis, torch.from_numpy(mirror_to(np.arange(x.shape[axis]), [side])).to(device))
            with torch.autocast(device.type, dtype) if held != dtype else nullcontext():
                logits = output_maps(tuned(x), x.ndim)[0]
                logits = logits if logits.shape[1] > 2 else void_logit(logits)[:, 0]
            for axis in range(2 - batch.ndim, 0):
                logits = logits.narrow(axis, 0, batch.shape[axis])
            return checked(logits)

        return run

    def _blended(
        self,
        predict: Callable[[list[Box]], Tensor],
        shape: Sequence[int],
        window: Sequence[int],
        part: range,
        batch: int,
        name: str,
    ) -> Pieces:
        """`part` of the last axis, from overlapping windows under Gaussian weights. `predict` gets `batch` at once."""
        size = [min(n, side) for n, side in zip(shape, window, strict=True)]
        *across, along = [window_starts(n, side, self.overlap) for n, side in zip(shape, size, strict=True)]
        weights = [_blend_weights(*axis) for axis in zip(shape, size, [*across, along], strict=True)]
        layers = zip(along, [*along[1:], shape[-1]], strict=True)
        needed = [(at, following) for at, following in layers if part.start - size[-1] < at < part.stop]
        corners, total = list(product(*across)), None
        with self._bar(len(needed) * len(corners), name, "window") as bar:
            for at, following in needed:
                boxes = [tuple(slice(a, a + n) for a, n in zip((*c, at), size, strict=True)) for c in corners]
                for first in range(0, len(boxes), batch):
                    for box, logits in zip(some := boxes[first : first + batch], predict(some).float(), strict=True):
                        for axis, side in enumerate(box):
                            bell = weights[axis][side.start].to(logits.device, non_blocking=True)
                            logits = logits * bell.reshape(-1, *[1] * (len(shape) - 1 - axis))
                        total = (
                            logits.new_zeros(*logits.shape[: -len(shape)], *shape[:-1], size[-1])
                            if total is None
                            else total
                        )
                        total[..., *box[:-1], :] += logits
                    bar.update(len(some))
                assert total is not None
                if (start := max(at, part.start)) < (stop := min(following, part.stop)):
                    yield (*(slice(0, n) for n in shape[:-1]), slice(start, stop)), total[..., start - at : stop - at]
                total = nn.functional.pad(total[..., following - at :], (0, following - at))

    def _bar(self, total: int, name: str, unit: str) -> tqdm:
        return tqdm(total=total, desc=name, unit=unit, leave=False, disable=not self.progress)


def device_of(network: nn.Module) -> torch.device:
    return next(network.parameters()).device


def checked(logits: Tensor) -> Tensor:
    """`logits`, if all are finite."""
    if not logits.sum(dtype=torch.float32).isfinite():
        raise LithosegError("The network's output is not finite; try --amp false, or another checkpoint.")
    return logits


def _blend_weights(length: int, size: int, starts: list[int]) -> dict[int, Tensor]:
    """For each window, Gaussian weights (σ = an eighth of it) that sum to one over the windows."""
    bell = torch.exp(-0.5 * ((torch.arange(size) - (size - 1) / 2) / (size / 8)) ** 2)
    total = torch.zeros(length)
    for start in starts:
        total[start : start + size] += bell
    return {start: bell / total[start : start + size] for start in starts}
