"""Inference over a whole well: in tiles along depth, and wrapped around the hole."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from custom_nets.inferers.planning import voxels_that_fit
from custom_nets.inferers.tiled_inferer import Box, Label, Pieces, TiledInferer, device_of
from custom_nets.inferers.tiling import Span, halo_spans
from custom_nets.networks import SWSDSNet
from custom_nets.networks.layer_sizes import halo_of
from custom_nets.options.values import as_count
from custom_nets.transforms.log_scaling import ScaledLog
from custom_nets.utils.conventions import UNLABELLED
from custom_nets.utils.hardware import spare_bytes

_LEAST_HALO, _MAX_TILE_COLUMNS = 96, 1024


class LogInferer(TiledInferer):
    """Runs a tuned copy of a 2D network (see `tune`) over a log, on the network's device.

    The log's own columns continue it to the left and right, so its edges are no seam. Where a pixel's result depends
    only on its surroundings, as with `compact`, tiles are read with a halo that is cropped off. Otherwise, as with the
    sliced attention of `paper`, overlapping windows are blended with Gaussian weights.

    Args:
        tile: the most rows in a tile, without its halo.
        halo: pixels of context on each side of a tile, and of the log. By default it follows the network's depth.
        window: the (columns, rows) of a blended window.
        overlap: the share of a window that its neighbour overlaps.
        amp: use the precision that the device is fast at, or else float32.
        progress: show a progress bar.
    """

    usual_window = (256, 256)

    def __init__(
        self,
        tile: int = 2048,
        halo: int | None = None,
        window: int | Sequence[int] | None = None,
        overlap: float = 0.5,
        amp: bool = True,
        progress: bool = False,
    ) -> None:
        super().__init__(halo, window, overlap, amp, progress)
        self.window = self.window and self.window[::-1]
        self.tile = as_count("inferer#tile", tile)

    def __call__(self, inputs: Tensor, network: nn.Module, *args: Any, **kwargs: Any) -> Tensor:
        """The float32 logits of scaled `inputs` (batch, channel, rows, columns), as from any MONAI inferer."""
        logits = torch.empty_like(inputs[:, :1], dtype=torch.float32)
        for image, result in zip(inputs, logits[:, 0], strict=True):

            def read(rows: slice, columns: slice, image: Tensor = image) -> Tensor:
                return image[:, rows, torch.arange(columns.start, columns.stop) % image.shape[2]]

            for box, piece in self._pieces(read, image.shape, network, ""):
                result[box] = piece
        return logits

    def segment(self, log: ScaledLog, network: nn.Module, name: str = "", label: Label = None) -> NDArray[np.bool_]:
        """The fracture mask of `log`, (rows, columns). Nulls are never fractures. `name` titles the progress bar.

        With a `label` to be scored against, tiles in which no row is labelled may stay empty.
        """
        mask = np.zeros(log.shape, bool)
        pieces = self._pieces(
            lambda *part: torch.from_numpy(log.read(*part)), (log.channels, *log.shape), network, name, label
        )
        # NumPy's threads would spin after scaling each tile, on the cores that the network needs.
        with threadpool_limits(1, "blas"):
            for box, logits in pieces:
                mask[box] = (logits > 0).cpu().numpy()
                if log.nulls is not None:
                    mask[box] &= ~log.nulls[box]
        return mask

    def _pieces(
        self,
        read: Callable[[slice, slice], Tensor],
        shape: Sequence[int],
        network: nn.Module,
        name: str,
        label: Label = None,
    ) -> Pieces:
        """Finished logits with their (rows, columns). The tiling sees the widened log, with depth as its last axis."""
        channels, rows, columns = shape
        stride, local = (network.stride, network.is_local) if isinstance(network, SWSDSNet) else (1, False)
        halo = max(_LEAST_HALO, halo_of(network, channels, 2) if local else 0) if self.halo is None else self.halo
        margin, window = math.ceil(halo / stride) * stride, self._window(network)
        run = self._tuned(network)

        def predict(boxes: list[Box]) -> Tensor:
            return run(torch.stack([read(own, _moved(wide, -margin)) for wide, own in boxes])).mT

        if local:
            across = halo_spans(columns + 2 * margin, margin, margin + columns, _MAX_TILE_COLUMNS, margin, stride)
            room, width = spare_bytes(device_of(network)), min(columns, _MAX_TILE_COLUMNS) + 2 * margin
            fitting = voxels_that_fit(network, channels, window, self._dtype(network, shape), room) / width - 2 * margin
            along = halo_spans(rows, 0, rows, min(self.tile, max(stride, int(fitting))), margin, stride)
            wanted = [span for span in along if label is None or (label[span.keep] != UNLABELLED).any()]
            pieces = self._tiled(predict, across, wanted, name)
        else:
            pieces = self._blended(predict, (columns + 2 * margin, rows), window[::-1], range(rows), 1, name)
        for (wide, own_rows), logits in pieces:
            own = slice(max(wide.start, margin), min(wide.stop, margin + columns))
            yield (own_rows, _moved(own, -margin)), logits[_moved(own, -wide.start)].T

    def _tiled(
        self, predict: Callable[[list[Box]], Tensor], across: list[Span], along: list[Span], name: str
    ) -> Pieces:
        """Tiles whose halo is cropped off."""
        with self._bar(len(across) * len(along), name, "tile") as bar:
            for rows, columns in product(along, across):
                yield (columns.keep, rows.keep), predict([(columns.read, rows.read)])[0, columns.inner, rows.inner]
                bar.update()


def _moved(part: slice, by: int) -> slice:
    return slice(part.start + by, part.stop + by)
