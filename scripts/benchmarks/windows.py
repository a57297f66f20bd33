"""Networks that are slow on a CPU, timed on a few windows and scaled to a core: nnU-Net's, and ``paper``."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from benchmarks import cores, inputs
from benchmarks.jobs import Call, Row, Settings, call
from benchmarks.worker import Timing, clock

_TIMED = 2


def rows(settings: Settings) -> Iterator[Row]:
    scan, name = inputs.scan(settings.size), f"{settings.size}³ cube"
    patch = settings.window[:1] * 3
    shared = settings.custom, settings.device, settings.warm_up
    dynunet = call(stock, scan, "unet", patch, count(settings.size, patch, 0.5), *shared)
    for feature, amp in (("core", True), ("core, --amp false", False)):
        yield Row(feature, "bundle", name, cores.by_bundle(settings, scan, amp), "DynUNet, overlap 0.5", dynunet)
    peer = call(stock, scan, "paper", settings.window, count(settings.size, settings.window, 0.25), *shared)
    for feature, amp in (("core, paper", True), ("core, paper, amp=False", False)):
        yield Row(feature, "Python", f"{name}, scaled", in_python(settings, amp), f"stock, {settings.custom}", peer)


def count(size: int, window: Sequence[int], overlap: float) -> int:
    """The windows that MONAI lays over a cube of as many axes as `window`."""
    return math.prod(1 + math.ceil(max(0, size - side) / int(side * (1 - overlap))) for side in window)


def in_python(settings: Settings, amp: bool) -> Call:
    total = count(settings.size, settings.window, 0.25)
    return call(ours, inputs.scan(settings.size), settings.window, total, amp, settings.device, settings.warm_up)


def ours(path: str, window: Sequence[int], total: int, amp: bool, device: str, warm_up: bool) -> Timing:
    from benchmarks.networks import model
    from custom_nets.inferers import SlabInferer
    from custom_nets.memory import keep_freed_memory

    keep_freed_memory()
    images, network = _windows(path, window), model("core", "paper").network.to(device)
    inferer = SlabInferer(window=window, overlap=0, amp=amp)
    seconds, logits = clock(lambda: inferer(images, network).cpu(), device, warm_up)
    return Timing(seconds * total / _TIMED, f"ours in {inferer.precision(network, images.shape[2:])}", logits.numpy())


def stock(
    path: str, preset: str, window: Sequence[int], total: int, precision: str, device: str, warm_up: bool
) -> Timing:
    from benchmarks.networks import model, parameters, stock_logits

    images, network = _windows(path, window), model("core", preset).network.to(device)
    seconds, logits = clock(lambda: stock_logits(images, network, window, 0, precision).cpu(), device, warm_up)
    note = f"{parameters(network)}, untrained, timed on {_TIMED} windows and scaled to {total}, without files"
    return Timing(seconds * total / _TIMED, note, logits.float().numpy())


def _windows(path: str, window: Sequence[int]) -> Any:
    """Windows end to end along z, so that both sides see the same ones and blend nothing."""
    import numpy as np
    import torch

    from custom_nets.io.volumes import read_volume

    shape = *window[:2], _TIMED * window[2]
    corner = read_volume(Path(path)).data[*map(slice, shape)].astype(np.float32, order="C")
    corner = np.pad(corner, [(0, n - own) for n, own in zip(shape, corner.shape, strict=True)], "symmetric")
    return torch.from_numpy((corner - corner.min()) / np.ptp(corner))[None, None]
