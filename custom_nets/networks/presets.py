"""The constructor arguments of `MultiScaleAttentionUNet` for each preset."""

from __future__ import annotations

from typing import Any

from custom_nets.networks.multiscale_unet import PAPER_FEATURES

# Every argument is spelt out, because checkpoints store these and must not follow a change of defaults.
PAPER: dict[str, Any] = {
    "features": PAPER_FEATURES,
    "head_features": (96, 48),
    "attention_kernel": 7,
    "norm": "batch",
    "head_norm": "group",
    "act": "leakyrelu",
    "separable": True,
    "pool": True,
    "patch_size": 1,
}

COMPACT: dict[str, Any] = {
    "features": ((32, 64), (16, 32), (16,)),
    "head_features": (32,),
    "attention_kernel": 3,
    "norm": "batch",
    "head_norm": "batch",
    "act": "relu",
    "separable": False,
    "pool": False,
    "patch_size": 2,
}
