"""Each network's arithmetic at the machine's peak rate. The ratio is our share of that peak."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from benchmarks import cores, logs, windows
from benchmarks.jobs import Row, Settings, call
from benchmarks.worker import Timing, clock

_PEER = "arithmetic limit"
_CHANNELS = 32, 128  # A CPU reaches its peak with the first, and a GPU needs more.


def rows(settings: Settings) -> Iterator[Row]:
    cube, name = (settings.size,) * 3, f"{settings.size}³ cube"
    windowed = windows.count(settings.size, settings.window, 0.25) * math.prod(settings.window)
    for amp in (True, False) if settings.on_cpu else (True,):
        option, shared = "" if amp else ", amp=False", (amp, settings.device, settings.quick)
        least = call(limit, "core", "compact", cube, math.prod(cube), *shared)
        yield Row(f"core, compact{option}", "Python", name, cores.in_python(settings, "compact", amp), _PEER, least)
        job = windows.in_python(settings, amp) if settings.on_cpu else cores.in_python(settings, "paper", amp)
        least = call(limit, "core", "paper", cube, windowed, *shared)
        yield Row(f"core, paper{option}", "Python", name + ", scaled" * settings.on_cpu, job, _PEER, least)
    for preset in ("compact", "paper"):
        shape = settings.rows, logs.COLUMNS
        least = call(limit, "log", preset, shape, math.prod(shape), True, settings.device, settings.quick)
        yield Row(f"log, {preset}", "Python", logs.title(*shape), logs.in_python(settings, preset), _PEER, least)


def limit(job: str, preset: str, shape: Sequence[int], voxels: int, amp: bool, device: str, quick: bool) -> Timing:
    """The plain network's convolutions and products on `voxels`, with no halo, in the precision that we use."""
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    from benchmarks.networks import model
    from custom_nets.inferers import LogInferer, SlabInferer
    from custom_nets.memory import keep_freed_memory
    from custom_nets.transforms.log_scaling import LOG_SCALINGS

    keep_freed_memory()
    chosen = model(job, preset)
    network = chosen.network.to(device)
    sample = (1, 32, 32, 32) if job == "core" else (LOG_SCALINGS[chosen.scaling], 128, 128)
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        network(torch.rand(1, *sample, device=device))
    each = counter.get_total_flops() / math.prod(sample[1:])
    precision = (SlabInferer if job == "core" else LogInferer)(amp=amp).precision(network, shape)
    rate = max(peak(precision, channels, device, quick) for channels in _CHANNELS)
    note = f"{each / 1e3:,.1f} kFLOP each for {voxels / 1e6:,.1f} M, at {rate / 1e9:,.0f} GFLOPS in {precision}"
    return Timing(each * voxels / rate, note)


def peak(precision: str, channels: int, device: str, quick: bool) -> float:
    """Operations a second in a large channels-last convolution, which in float32 is faster than `torch.mm`."""
    import torch

    side = (16 if quick else 256 if device == "cpu" else 1024) * _CHANNELS[0] // channels
    layout = torch.channels_last_3d
    maps = (torch.rand(1, channels, 10, side, side, device=device) * 100).contiguous(memory_format=layout)
    kernel = (torch.rand(channels, channels, 3, 3, 3, device=device) * 4 - 2).contiguous(memory_format=layout)
    geometry = [1, 1, 1], [0, 1, 1], [1, 1, 1], 1
    convolve: Any
    if precision == "int8":
        scales, zeros = torch.ones(channels), torch.zeros(channels, dtype=torch.int64)
        packed = torch.ops.onednn.qconv_prepack(kernel.to(torch.int8).contiguous(), scales, 1.0, 0, *geometry, None)
        weights = packed, scales, zeros, None
        output: tuple[Any, ...] = 1.0, 0, None, "none", [], ""
        convolve = partial(torch.ops.onednn.qconv_pointwise, maps.to(torch.uint8), 1.0, 0, *weights, *geometry, *output)
    else:
        dtype = getattr(torch, precision)
        convolve = partial(torch.nn.functional.conv3d, maps.to(dtype), kernel.to(dtype), None, *geometry)
    return 2 * kernel.numel() * 8 * side**2 / min(clock(convolve, device)[0] for _ in range(6))
