"""Choices that depend on the machine: the device and the precision."""

from __future__ import annotations

import torch

from custom_nets.conventions import LithosegError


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
