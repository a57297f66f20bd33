"""What a result says of the model that made it. It names no folder, since results are passed on."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from custom_nets.inferers.hardware import pick_device
from custom_nets.io.bundle_folder import read_metadata
from custom_nets.io.checkpoint import checkpoint_file
from custom_nets.options import as_flag


def describe_run(
    checkpoint: str | Path, preset: str, bundle_root: str | Path, device: str | torch.device, amp: object
) -> dict[str, str]:
    """The model's name and version if it is a bundle's, its checksum, and the arithmetic."""
    path, device = checkpoint_file(checkpoint), pick_device(device)
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    nearby = (read_metadata(folder) for folder in (path.parent, path.parent.parent, Path(bundle_root)))
    own = next((about for about in nearby if about.get("weights", {}).get("sha256") == digest), None)
    return {
        "model": f"{own.get('name')} {own.get('version')}" if own else f"custom weights ({path.name})",
        "preset": preset,
        "weights_sha256": digest,
        "device": str(device),
        "precision": "auto" if as_flag("amp", amp) else "float32",
    }


def with_precision(provenance: Mapping[str, str] | None, data: Mapping[str, Any]) -> Mapping[str, str] | None:
    """`provenance` with the arithmetic that the inferer chose for one scan."""
    return {**provenance, "precision": data["precision"]} if provenance and "precision" in data else provenance
