"""Sliding-window inference that hands out its result slab by slab."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any, TypeGuard

import numpy as np
import torch
from monai.inferers import Inferer
from numpy.typing import NDArray
from torch import Tensor, nn
from tqdm import tqdm

from custom_nets.conventions import LithosegError
from custom_nets.inferers.hardware import fast_dtype, limit_freed_memory, resident_bytes
from custom_nets.inferers.segmentation import Segmentation
from custom_nets.inferers.tiling import halo_spans, window_starts
from custom_nets.inferers.tuning import tune
from custom_nets.networks import MultiScaleAttentionUNet
from custom_nets.networks.blocks import crop
from custom_nets.options import as_count, as_flag, as_number, as_size
from custom_nets.transforms.blocks import MIN_SIDE, mirror_to
from custom_nets.transforms.first_pass import SurveyedScan

Box = tuple[slice, ...]
Predict = Callable[[Box, Box | None], Tensor]
Bounds = Sequence[tuple[int, int]]

_TILE_BY_BYTES = {2: (256, 256, 128), 4: (176, 176, 128)}
_MAX_HALO_STRIDE = 8  # A deeper network sees further than any halo worth computing.


class SlabInferer(Inferer):
    """Runs a tuned copy of a one-channel network (see `tune`) over a volume, on the network's device.

    Where a voxel's result depends only on its surroundings, as with `compact`, tiles are read with a halo that is
    cropped off, and the result does not depend on the tiling. Otherwise, as with the GroupNorm of `paper`,
    overlapping windows are blended with Gaussian weights.

    Args:
        tile: the largest (x, y, z) size of a tile, without its halo. The default depends on the precision.
        halo: voxels of context on each side of a tile.
        window: the (x, y, z) size of a blended window.
        overlap: the share of a window that its neighbour overlaps.
        amp: use the precision that the device is fast at, or else float32.
        progress: show a progress bar.
    """

    def __init__(
        self,
        tile: int | Sequence[int] | None = None,
        halo: int = 32,
        window: int | Sequence[int] = (128, 128, 64),
        overlap: float = 0.25,
        amp: bool = True,
        progress: bool = False,
    ) -> None:
        self.tile = None if tile is None else as_size("inferer#tile", tile)
        self.halo = as_count("inferer#halo", halo, least=0)
        self.window = as_size("inferer#window", window)
        self.overlap = as_number("inferer#overlap", overlap)
        if not 0 <= self.overlap < 1:
            raise LithosegError(f"--inferer#overlap is {overlap}; give a share from 0 to below 1.")
        self.amp = as_flag("amp", amp)
        self.progress = as_flag("inferer#progress", progress)

    def __call__(self, inputs: Tensor, network: nn.Module, *args: Any, **kwargs: Any) -> Tensor:  # type: ignore[override]
        """The float32 logits of scaled `inputs` (batch, 1, x, y, z), as from any MONAI inferer."""
        logits = torch.empty(inputs.shape)
        for volume, result in zip(inputs[:, 0].detach().float().cpu().numpy(), logits[:, 0], strict=True):
            predict = self._predictor(network, volume.__getitem__)
            for box, piece in self._pieces(predict, network, volume.shape, [(0, n) for n in volume.shape], ""):
                result[box] = piece
        return logits.to(inputs.device)

    def segment(self, scan: SurveyedScan, network: nn.Module, name: str = "") -> Segmentation:
        """The void mask of `scan`, computed as it is iterated. `name` titles the progress bar."""
        return Segmentation(self._void_slabs(scan, network, name), scan)

    def _void_slabs(self, scan: SurveyedScan, network: nn.Module, name: str) -> Iterator[NDArray[np.bool_]]:
        """Where the logits are positive, as consecutive (x, y, some z) slabs. Tiles keep to the sample's box."""
        shape = scan.source.shape
        predict = self._predictor(network, lambda box: scan.scaling(scan.source[box]))
        start, slab = 0, np.zeros((*shape[:2], 0), bool)
        for (xs, ys, zs), logits in self._pieces(predict, network, shape, scan.outline.bounds(shape), name):
            if zs.stop > start + slab.shape[2]:
                yield slab
                start += slab.shape[2]
                slab = np.zeros((*shape[:2], zs.stop - start), bool, order="F")
            torch.from_numpy(slab)[xs, ys, zs.start - start :] = (logits > 0).cpu()
        yield slab
        yield np.zeros((*shape[:2], shape[2] - start - slab.shape[2]), bool, order="F")

    def _dtype(self, network: nn.Module) -> torch.dtype:
        return fast_dtype(next(network.parameters()).device, self.amp)

    def _predictor(self, network: nn.Module, read: Callable[[Box], NDArray[np.float32]]) -> Predict:
        device = next(network.parameters()).device
        dtype = self._dtype(network)
        tuned = tune(network, dtype)
        baseline = resident_bytes()

        @torch.no_grad()
        def predict(box: Box, keep: Box | None) -> Tensor:
            limit_freed_memory(baseline)
            values = read(box)
            tile = torch.from_numpy(mirror_to(values, (MIN_SIDE,) * 3)).to(device, dtype).contiguous()[None, None]
            try:
                logits = (tuned(tile, keep) if keep else crop(tuned(tile), values.shape))[0, 0]
            except torch.OutOfMemoryError as error:
                raise LithosegError(f"{device} is out of memory; use the CPU, or a smaller --inferer#tile.") from error
            if not logits.sum(dtype=torch.float32).isfinite():
                raise LithosegError("The network's output is not finite; try --amp false, or another checkpoint.")
            return logits

        return predict

    def _pieces(
        self, predict: Predict, network: nn.Module, shape: Sequence[int], bounds: Bounds, name: str
    ) -> Iterator[tuple[Box, Tensor]]:
        """Finished logits with their place, in order of z."""
        if not _is_local(network):
            yield from self._blended(predict, shape, name)
            return
        tile = self.tile or _TILE_BY_BYTES[self._dtype(network).itemsize]
        xs, ys, zs = (
            halo_spans(n, start, stop, size, self.halo, network.stride)
            for n, (start, stop), size in zip(shape, bounds, tile, strict=True)
        )
        for z, y, x in self._bar(list(product(zs, ys, xs)), name):
            yield (x.keep, y.keep, z.keep), predict((x.read, y.read, z.read), (x.inner, y.inner, z.inner))

    def _blended(self, predict: Predict, shape: Sequence[int], name: str) -> Iterator[tuple[Box, Tensor]]:
        size = [min(n, side) for n, side in zip(shape, self.window, strict=True)]
        starts = [window_starts(n, side, self.overlap) for n, side in zip(shape, size, strict=True)]
        wx, wy, wz = (_blend_weights(*axis) for axis in zip(shape, size, starts, strict=True))
        total = torch.zeros(*shape[:2], size[2])
        next_z = dict(zip(starts[2], [*starts[2][1:], shape[2]], strict=True))
        for z, y, x in self._bar(list(product(*starts[::-1])), name):
            plane = slice(x, x + size[0]), slice(y, y + size[1])
            logits = predict((*plane, slice(z, z + size[2])), None).float().cpu()
            total[plane] += logits * wx[x][:, None, None] * wy[y][:, None] * wz[z]
            if (x, y) == (starts[0][-1], starts[1][-1]):
                done = next_z[z] - z
                yield (slice(None), slice(None), slice(z, z + done)), total[..., :done]
                total = nn.functional.pad(total[..., done:], (0, done))

    def _bar(self, tiles: list[Any], name: str) -> tqdm:
        return tqdm(tiles, desc=name, unit="tile", leave=False, disable=not self.progress)


def _is_local(network: nn.Module) -> TypeGuard[MultiScaleAttentionUNet]:
    """Whether a voxel's result depends only on its near surroundings."""
    shallow = isinstance(network, MultiScaleAttentionUNet) and network.stride <= _MAX_HALO_STRIDE
    return shallow and not any(isinstance(module, nn.GroupNorm) for module in network.modules())


def _blend_weights(length: int, size: int, starts: list[int]) -> dict[int, Tensor]:
    """For each window, Gaussian weights (σ = an eighth of it) that sum to one over the windows."""
    bell = torch.exp(-0.5 * ((torch.arange(size) - (size - 1) / 2) / (size / 8)) ** 2)
    total = torch.zeros(length)
    for start in starts:
        total[start : start + size] += bell
    return {start: bell / total[start : start + size] for start in starts}
