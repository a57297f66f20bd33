"""Inference over a volume that is read, and handed out, slab by slab."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
import torch
from numpy.typing import DTypeLike, NDArray
from torch import Tensor, nn

from custom_nets.inferers.planning import (
    Bounds,
    fitting_side,
    layer_slices,
    share_of,
    slab_thickness,
    tile_spans,
    voxels_that_fit,
)
from custom_nets.inferers.streaming import StreamedNetwork, can_stream
from custom_nets.inferers.streaming.kernels import has_byte_kernels
from custom_nets.inferers.tiled_inferer import Box, Label, Pieces, TiledInferer, checked, device_of
from custom_nets.inferers.tiling import Span
from custom_nets.networks import MultiScaleAttentionUNet
from custom_nets.networks.layer_sizes import halo_of
from custom_nets.options.values import as_flag, as_size
from custom_nets.transforms.blocks import mirror_to
from custom_nets.transforms.first_pass import SurveyedScan
from custom_nets.transforms.intensity import VOID_GREY, as_slices
from custom_nets.transforms.segmentation import Codes, Segmentation, as_codes
from custom_nets.utils.classes import classes_of
from custom_nets.utils.conventions import MIN_SIDE, LithosegError
from custom_nets.utils.hardware import download, prefetched_for, spare_bytes, upload

_INT8_FROM_VOXELS = 2**24  # Below this, it saves less than a second.
_LEAST_HALO, _MAX_BATCH = 32, 4
_RETRIES = 10


@dataclass(frozen=True)
class _Job:
    """A pass over the slices `part` of a volume, within `room` bytes.

    Attributes:
        read, scale: a box's values as an array (x, y, z), and from those as `as_slices` to greys in float32.
        bounds, label: outside the first, and where nothing is labelled, no result is needed.
    """

    read: Callable[[Box], NDArray[Any]]
    scale: Callable[[Tensor], Tensor]
    shape: tuple[int, ...]
    bounds: Bounds
    part: range
    room: float
    name: str = ""
    label: Label = None
    void_grey: float = VOID_GREY


class SlabInferer(TiledInferer):
    """Runs a network over a volume, on the network's device.

    `compact` is streamed along z (see `StreamedNetwork`), which gives the result of one pass over the whole volume.
    Any other network, such as `paper` with its GroupNorm, runs on overlapping windows that are blended.

    Args:
        tile: the largest (x, y, z) size to stream at once, without its halo. By default only a section that is too
            wide for the memory is cut into tiles.
        halo: voxels of context on each side of a tile, and of the sample. By default it follows the network's depth.
        window: the (x, y, z) size of a blended window.
        overlap: the share of a window that its neighbour overlaps.
        amp: use the precision that the device is fast at, or else float32.
        progress: show a progress bar.
        int8: with `amp`, whether an x86 CPU streams in 8 bits. By default it does for more than 256³ voxels.
    """

    usual_window = (128, 128, 64)

    def __init__(
        self,
        tile: int | Sequence[int] | None = None,
        halo: int | None = None,
        window: int | Sequence[int] | None = None,
        overlap: float = 0.25,
        amp: bool = True,
        progress: bool = False,
        int8: bool | None = None,
    ) -> None:
        super().__init__(halo, window, overlap, amp, progress)
        self.tile = None if tile is None else as_size("inferer#tile", tile)
        self.int8 = None if int8 is None else as_flag("inferer#int8", int8)

    def __call__(self, inputs: Tensor, network: nn.Module, *args: Any, **kwargs: Any) -> Tensor:
        """The float32 logits of scaled `inputs` (batch, 1, x, y, z), as from any MONAI inferer."""
        shape, classes = tuple(inputs.shape[2:]), classes_of(network)
        logits = torch.empty(len(inputs), len(classes.names) if classes else 1, *shape, device=inputs.device)
        bounds, room = [(0, n) for n in shape], spare_bytes(device_of(network))
        for volume, result in zip(inputs[:, 0].detach().float().cpu().numpy(), logits, strict=True):
            job = _Job(volume.__getitem__, Tensor.float, shape, bounds, range(shape[2]), room)
            for box, piece in self._pieces(job, network):
                result[:, *box] = piece
        return logits

    def segment(self, scan: SurveyedScan, network: nn.Module, name: str = "", label: Label = None) -> Segmentation:
        """The void mask of `scan`, computed as it is iterated. `name` titles the progress bar.

        With a `label` to be scored against, parts in which nothing is labelled may stay empty.
        """
        slabs = self.slabs(scan, network, name, label)
        # A CPU computes in the main thread, whose heap alone keeps large blocks (see `keep_freed_memory`).
        device = device_of(network)
        return Segmentation(
            prefetched_for(device, slabs) if device.type == "cuda" else slabs, scan, classes_of(network)
        )

    def slabs(
        self,
        scan: SurveyedScan,
        network: nn.Module,
        name: str = "",
        label: Label = None,
        share: tuple[int, int] = (0, 1),
    ) -> Iterator[Codes]:
        """Consecutive (x, y, some z) slabs of `Codes`. Outside the sample's box they are 0.

        `share` is (i, n) for the i-th of n consecutive parts. A GPU that runs out of memory goes on with half as much.
        """
        shape, device = scan.shape, device_of(network)
        bounds = scan.outline.bounds(shape)
        part = share_of(shape[2], *bounds[2], *share)
        job = _Job(
            scan.levelled,
            scan.scaling.of_slices,
            shape,
            bounds,
            part,
            spare_bytes(device),
            name,
            label,
            scan.scaling.air,
        )
        for _ in range(_RETRIES):
            with suppress(torch.OutOfMemoryError):
                for slab in _as_slabs(
                    self._pieces(job, network), shape, job.part, np.int16 if classes_of(network) else np.uint8
                ):
                    yield slab
                    job = replace(job, part=job.part[slab.shape[2] :])
                return
            job = replace(job, room=min(job.room, spare_bytes(device)) / 2)
        raise LithosegError(f"{device} is out of memory; free some, or use --device cpu.")

    def _dtype(self, network: nn.Module, shape: Sequence[int]) -> torch.dtype:
        wanted = math.prod(shape) > _INT8_FROM_VOXELS if self.int8 is None else self.int8
        possible = self.amp and can_stream(network) and has_byte_kernels(device_of(network))
        return torch.int8 if wanted and possible else super()._dtype(network, shape)

    def _pieces(self, job: _Job, network: nn.Module) -> Pieces:
        """Finished logits with their place, in layers along z: (x, y, z) of void, or (class, x, y, z)."""
        return self._streamed(job, network) if can_stream(network) else self._windows(job, network)

    def _windows(self, job: _Job, network: nn.Module) -> Pieces:
        run, device = self._tuned(network), device_of(network)
        window = self._window(network)
        voxels = voxels_that_fit(network, 1, window, self._dtype(network, job.shape), job.room)
        if (
            device.type == "cpu" and voxels < np.minimum(window, job.shape).prod() / 2
        ):  # The room is under half of what is free.
            raise MemoryError

        @lru_cache(1)
        def layer(start: int, stop: int) -> Tensor:
            values = mirror_to(job.read((slice(None), slice(None), slice(start, stop))), (MIN_SIDE,) * 3)
            return upload(as_slices(values), device)

        def predict(boxes: list[Box]) -> Tensor:
            size = [side.stop - side.start for side in boxes[0]]
            nx, ny, _ = (max(n, MIN_SIDE) for n in size)
            windows = [layer(z.start, z.stop)[:, y.start :, x.start :][:, :ny, :nx] for x, y, z in boxes]
            batch = torch.stack([job.scale(values).permute(2, 1, 0) for values in windows])
            return run(batch[..., None].movedim(-1, 1))[..., : size[0], : size[1], : size[2]]

        batch = 1 if device.type == "cpu" else min(_MAX_BATCH, max(1, int(voxels / math.prod(window))))
        return self._blended(predict, job.shape, window, job.part, batch, job.name)

    def _streamed(self, job: _Job, network: MultiScaleAttentionUNet) -> Pieces:
        dtype, device = self._dtype(network, job.shape), device_of(network)
        streamed = StreamedNetwork(network, dtype, job.void_grey)
        halo = max(_LEAST_HALO, halo_of(network, 1, 3)) if self.halo is None else self.halo
        tile = self.tile or tuple(2 * n for n in job.shape)
        if not self.tile and (side := fitting_side(job.bounds, halo, streamed, device, job.room)):
            tile = side, side, layer_slices(job.shape, job.read((slice(1),) * 3).itemsize, halo)
        xs, ys, zs = tile_spans(job.shape, job.bounds, tile, halo, streamed.stride, job.label)
        layers = [own for span in zs if (own := span.within(job.part, streamed.reach, streamed.stride))]

        def stream(read: Callable[[Box], NDArray[Any]], x: Span, y: Span, z: Span) -> Iterator[Tensor]:
            """The kept logits of one tile, in slabs (z, y, x)."""
            size = [span.read.stop - span.read.start for span in (x, y, z)]
            nx, ny, nz = (max(n, MIN_SIDE) for n in size)
            step = slab_thickness(nx * ny, streamed, device, job.room) if nz > MIN_SIDE else nz
            cuts = (slice(at, min(at + step, z.read.stop)) for at in range(z.read.start, z.read.stop, step))
            arrays = (mirror_to(read((x.read, y.read, cut)), (nx, ny, nz * (nz == MIN_SIDE))) for cut in cuts)
            slabs = prefetched_for(device, (upload(as_slices(values), device) for values in arrays))
            done = 0
            for logits in streamed.logits(map(job.scale, slabs), (nz, ny, nx)):
                if len(kept := logits[max(0, z.inner.start - done) : max(0, z.inner.stop - done), y.inner, x.inner]):
                    bar.update(len(kept))
                    yield checked(kept)
                done += len(logits)

        with self._bar(len(xs) * len(ys) * sum(z.keep.stop - z.keep.start for z in layers), job.name, "slice") as bar:
            for z in layers:
                if len(xs) == len(ys) == 1:
                    at = z.keep.start
                    for logits in stream(job.read, xs[0], ys[0], z):
                        yield (xs[0].keep, ys[0].keep, slice(at, at := at + len(logits))), _reversed(logits)
                    continue
                held = job.read((slice(None), slice(None), z.read))
                first = z.read.start
                local = Span(slice(0, z.read.stop - first), z.inner)
                for y, x in product(ys, xs):
                    yield (x.keep, y.keep, z.keep), _reversed(torch.cat([*stream(held.__getitem__, x, y, local)]))
                del held


def _reversed(values: Tensor) -> Tensor:
    return values.permute(*reversed(range(values.ndim)))


def _as_slabs(pieces: Pieces, shape: Sequence[int], part: range, dtype: DTypeLike) -> Iterator[Codes]:
    """Slabs of codes that cover `part` of z, with zeros where there is no piece."""

    def blank(count: int) -> Codes:
        return np.zeros((*shape[:2], count), dtype, order="F")

    def nothing(count: int) -> Iterator[Codes]:
        return (blank(min(16, count - at)) for at in range(0, count, 16))

    done, slab = part.start, blank(0)
    for (xs, ys, zs), logits in pieces:
        if zs.stop > done:
            yield slab
            yield from nothing(zs.start - done)
            done, slab = zs.stop, blank(zs.stop - zs.start)
        torch.from_numpy(slab.T)[:, ys, xs] = download(as_codes(logits.transpose(-1, -3)))
    yield slab
    yield from nothing(part.stop - done)
