"""Sliding-window inference that hands out its result slab by slab."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeGuard

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from custom_nets.conventions import UNSURE_WITHIN
from custom_nets.inferers.segmentation import UNSURE, Segmentation
from custom_nets.inferers.tiled_inferer import Box, Label, Pieces, TiledInferer
from custom_nets.inferers.tiling import halo_spans
from custom_nets.networks import MultiScaleAttentionUNet
from custom_nets.options import as_size
from custom_nets.transforms.blocks import MIN_SIDE, mirror_to
from custom_nets.transforms.first_pass import SurveyedScan

Bounds = Sequence[tuple[int, int]]

_TILE_BY_BYTES = {2: (256, 256, 128), 4: (176, 176, 128)}
_UNSURE_LOGIT = math.log(UNSURE_WITHIN[1] / UNSURE_WITHIN[0])
_MAX_HALO_STRIDE = 8  # A deeper network sees further than any halo worth computing.


class SlabInferer(TiledInferer):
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
        super().__init__(halo, as_size("inferer#window", window), overlap, amp, progress)
        self.tile = None if tile is None else as_size("inferer#tile", tile)

    def __call__(self, inputs: Tensor, network: nn.Module, *args: Any, **kwargs: Any) -> Tensor:  # type: ignore[override]
        """The float32 logits of scaled `inputs` (batch, 1, x, y, z), as from any MONAI inferer."""
        logits = torch.empty(inputs.shape)
        for volume, result in zip(inputs[:, 0].detach().float().cpu().numpy(), logits[:, 0], strict=True):
            for box, piece in self._pieces(
                volume.__getitem__, network, volume.shape, [(0, n) for n in volume.shape], ""
            ):
                result[box] = piece
        return logits.to(inputs.device)

    def segment(self, scan: SurveyedScan, network: nn.Module, name: str = "", label: Label = None) -> Segmentation:
        """The void mask of `scan`, computed as it is iterated. `name` titles the progress bar.

        With a `label` to be scored against, tiles in which nothing is labelled may stay empty.
        """
        return Segmentation(self._void_slabs(scan, network, name, label), scan)

    def _void_slabs(
        self, scan: SurveyedScan, network: nn.Module, name: str, label: Label
    ) -> Iterator[NDArray[np.uint8]]:
        """Consecutive (x, y, some z) slabs: 1 for a positive logit, plus `UNSURE`. Tiles keep to the sample's box."""
        shape = scan.source.shape
        pieces = self._pieces(scan.greys, network, shape, scan.outline.bounds(shape), name, label)
        start, slab = 0, np.zeros((*shape[:2], 0), np.uint8)
        for (xs, ys, zs), logits in pieces:
            if zs.stop > start + slab.shape[2]:
                yield slab
                start += slab.shape[2]
                slab = np.zeros((*shape[:2], zs.stop - start), np.uint8, order="F")
            codes = (logits > 0).view(torch.uint8).add_((logits.abs() < _UNSURE_LOGIT).view(torch.uint8), alpha=UNSURE)
            torch.from_numpy(slab)[xs, ys, zs.start - start :] = codes.cpu()
        yield slab
        yield np.zeros((*shape[:2], shape[2] - start - slab.shape[2]), np.uint8, order="F")

    def _pieces(
        self,
        read: Callable[[Box], NDArray[np.float32]],
        network: nn.Module,
        shape: Sequence[int],
        bounds: Bounds,
        name: str,
        label: Label = None,
    ) -> Pieces:
        """Finished logits with their place, in order of z."""
        local = _is_local(network)

        def run(tuned: nn.Module, tile: Tensor, keep: Box) -> Tensor:
            tile = tile[:, 0].contiguous()[None]
            return tuned(tile, keep)[0, 0] if local else tuned(tile)[0, 0][keep]

        predict = self._predictor(
            network, lambda box: torch.from_numpy(mirror_to(read(box), (MIN_SIDE,) * 3))[None], run
        )
        if not _is_local(network):
            return self._blended(predict, shape, name)
        tile = self.tile or _TILE_BY_BYTES[self._dtype(network).itemsize]
        spans = [
            halo_spans(n, start, stop, size, self.halo, network.stride)
            for n, (start, stop), size in zip(shape, bounds, tile, strict=True)
        ]
        return self._tiled(predict, spans, name, label)


def _is_local(network: nn.Module) -> TypeGuard[MultiScaleAttentionUNet]:
    """Whether a voxel's result depends only on its near surroundings."""
    shallow = isinstance(network, MultiScaleAttentionUNet) and network.stride <= _MAX_HALO_STRIDE
    return shallow and not any(isinstance(module, nn.GroupNorm) for module in network.modules())
