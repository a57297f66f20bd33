"""What a result says of the model that made it. It names no folder, since results are passed on."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from custom_nets.bundle.metadata import describes, read_metadata
from custom_nets.io.checkpoint import read_checkpoint
from custom_nets.options.values import as_flag
from custom_nets.utils.hardware import pick_device


def describe_run(
    checkpoint: str | Path, preset: str, bundle_root: str | Path, device: str | torch.device, amp: object
) -> dict[str, str]:
    """The model's name and version if it is a bundle's, its checksum, and the arithmetic."""
    stored, device = read_checkpoint(checkpoint), pick_device(device)
    nearby = stored.metadata, read_metadata(Path(bundle_root))
    own = next((about for about in nearby if describes(about, stored.weights)), None)
    return {
        "model": f"{own.get('name')} {own.get('version')}" if own else f"custom weights ({stored.path.name})",
        "preset": preset,
        "weights_sha256": hashlib.sha256(stored.weights).hexdigest(),
        "device": str(device),
        "precision": "auto" if as_flag("amp", amp) else "float32",
    }


def with_precision(provenance: Mapping[str, str] | None, data: Mapping[str, Any]) -> Mapping[str, str] | None:
    """`provenance` with the arithmetic that the inferer chose for one scan."""
    return {**provenance, "precision": data["precision"]} if provenance and "precision" in data else provenance
