"""Choices that depend on the machine: the device, the precision and the allocator."""

from __future__ import annotations

import ctypes
import mmap
import platform
from functools import cache
from pathlib import Path

import torch

from custom_nets.conventions import LithosegError

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_WORKING_BYTES = 1.6e9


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


def keep_freed_memory() -> None:
    """Has glibc reuse freed blocks. Otherwise every large activation is mapped, and page-faulted, anew.

    This holds for the rest of the process, so only entry points call it.
    """
    if libc := _glibc():
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def resident_bytes() -> int:
    """The size of the process under glibc, and 0 elsewhere."""
    return int(Path("/proc/self/statm").read_bytes().split()[1]) * mmap.PAGESIZE if _glibc() else 0


def limit_freed_memory(baseline: int) -> None:
    """Hands freed pages back once the process far exceeds `baseline` bytes. Tiles of several shapes leave holes."""
    if (libc := _glibc()) and resident_bytes() > baseline + _WORKING_BYTES:
        libc.malloc_trim(0)


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
