"""Constructor arguments of the ``compact`` networks. With none, a network is the preset ``paper``."""

from __future__ import annotations

from typing import Any

COMPACT: dict[str, Any] = {
    "features": ((32, 48, 64), (16,), (16,)),
    "head_features": (32,),
    "attention_kernel": 3,
    "norm": "batch",
    "head_norm": "batch",
    "act": "relu",
    "separable": False,
    "pool": False,
    "patch_size": 2,
}

COMPACT_LOG: dict[str, Any] = {
    "in_channels": 4,
    "features": (16, 32, 64, 80, 96, 96),
    "attention": "sliding",
    "plain_levels": 5,
    "smooth": True,
}
