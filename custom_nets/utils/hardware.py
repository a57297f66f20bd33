"""Choices that depend on the machine: the device, the precision, and the way to and from a GPU."""

from __future__ import annotations

from functools import cache

import psutil
import torch
from torch import Tensor

from custom_nets.utils.conventions import LithosegError


def pick_device(name: str | torch.device = "auto") -> torch.device:
    """The named device, or for ``"auto"`` CUDA where there is one and else the CPU."""
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    choices = ["auto", "cpu", *(["cuda"] if gpus else []), *(f"cuda:{i}" for i in range(gpus))]
    name = str(name).lower()
    if name not in choices:
        raise LithosegError(f"The device {name!r} is not available; use one of {', '.join(choices)}.")
    return torch.device(name if name != "auto" else "cuda" if gpus else "cpu")


def fast_dtype(device: torch.device, amp: bool = True) -> torch.dtype:
    """The precision that `device` is fast at, or float32 without `amp`. Bfloat16 is fast only with its instructions."""
    if not amp:
        return torch.float32
    if device.type == "cuda":
        return torch.float16
    features = torch.cpu.get_capabilities()
    native = features.get("avx512_bf16") or features.get("amx_bf16")
    return torch.bfloat16 if native and torch.ops.mkldnn._is_mkldnn_bf16_supported() else torch.float32


def has_onednn() -> bool:
    return torch.backends.mkldnn.is_available() and bool(torch.backends.mkldnn.enabled)


def has_fast_int8(device: torch.device) -> bool:
    """Whether 8-bit convolutions are at least twice as fast as those of `fast_dtype`."""
    return device.type == "cpu" and has_onednn() and bool(torch.cpu.get_capabilities().get("avx2"))


def spare_bytes(device: torch.device) -> float:
    """The memory that inference may take. A CPU's does not depend on what else runs, so neither does the result."""
    if device.type != "cuda":
        return psutil.virtual_memory().total / 3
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
