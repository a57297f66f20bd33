"""Choices that depend on the machine: the device, the precision, and the way to and from a GPU."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from functools import cache
from typing import TypeVar

import torch
from torch import Tensor

from custom_nets.utils.conventions import LithosegError
from custom_nets.utils.memory_limits import working_bytes
from custom_nets.utils.prefetch import prefetched
from custom_nets.utils.threads import sharing_cores

logger = logging.getLogger(__name__)

_Item = TypeVar("_Item")


def pick_device(name: str | torch.device = "auto") -> torch.device:
    """The named device. ``auto`` and ``cuda`` give a usable GPU; under torchrun, the next for each process."""
    gpus, name = usable_gpus(), str(name).lower()
    choices = ["auto", "cpu", *(["cuda"] if gpus else []), *(f"cuda:{i}" for i in gpus)]
    if name not in choices:
        raise LithosegError(f"The device {name!r} is not available; use one of {', '.join(choices)}.")
    if name in ("auto", "cuda") and gpus:
        rank = os.environ.get("LOCAL_RANK")
        own = torch.cuda.current_device() if rank is None else gpus[int(rank) % len(gpus)]
        return torch.device("cuda", own if own in gpus else gpus[0])
    return torch.device("cpu" if name == "auto" else name)


@cache
def usable_gpus() -> list[int]:
    """The GPUs that this build of PyTorch has kernels for. Asking takes no memory on any of them."""
    found = range(torch.cuda.device_count() if torch.cuda.is_available() else 0)
    usable = [index for index in found if _has_kernels(torch.cuda.get_device_capability(index))]
    for index in set(found) - set(usable):
        logger.warning("GPU %d is not used: this PyTorch has no kernels for it. Another build of it may have.", index)
    return usable


def _has_kernels(capability: tuple[int, int]) -> bool:
    """A binary (sm) runs on later GPUs of its own generation, and PTX (compute) on all later ones."""
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    return bool(torch.version.hip) or any(
        (int(major), int(minor)) <= capability and (kind == "compute" or int(major) == capability[0])
        for kind, major, minor in built
    )


def computing_on(device: torch.device) -> AbstractContextManager[object]:
    """Makes a GPU this thread's current one, or shares a CPU's cores with other programs."""
    return torch.cuda.device(device) if device.type == "cuda" else sharing_cores()


def prefetched_for(device: torch.device, items: Iterable[_Item], depth: int = 2) -> Iterator[_Item]:
    """`prefetched`, in a thread whose current GPU is `device`. A new thread would pin memory through GPU 0."""

    def on_device() -> Iterator[_Item]:
        with torch.cuda.device(device):
            yield from items

    return prefetched(on_device() if device.type == "cuda" else items, depth)


def fast_dtype(device: torch.device, amp: bool = True) -> torch.dtype:
    """The precision that `device` is fast at, or float32 without `amp`. Bfloat16 is fast only with its instructions."""
    if not amp:
        return torch.float32
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device) >= (8, 0) else torch.float16
    features = torch.cpu.get_capabilities()
    native = features.get("avx512_bf16") or features.get("amx_bf16")
    return torch.bfloat16 if native and has_onednn() else torch.float32


def has_onednn() -> bool:
    return torch.backends.mkldnn.is_available() and bool(torch.backends.mkldnn.enabled)


def spare_bytes(device: torch.device) -> float:
    """The memory that a network may take."""
    if device.type != "cuda":
        return working_bytes()
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return 0.7 * (torch.cuda.mem_get_info(device)[0] + cached)


def upload(values: Tensor, device: torch.device) -> Tensor:
    """`values` on `device`. A GPU copies them from pinned memory, beside whatever another thread has it compute."""
    if device.type != "cuda":
        return values
    with torch.cuda.stream(side := _copying_stream(device)):
        moved = values.pin_memory().to(device, non_blocking=True)
    side.synchronize()
    moved.record_stream(torch.cuda.default_stream(device))
    return moved


@cache
def _copying_stream(device: torch.device) -> torch.cuda.Stream:
    """One for each device, since PyTorch reuses freed memory only within a stream."""
    return torch.cuda.Stream(device)


def download(values: Tensor) -> Tensor:
    """`values` on the CPU, by way of pinned memory."""
    return torch.empty(values.shape, dtype=values.dtype, pin_memory=True).copy_(values) if values.is_cuda else values
