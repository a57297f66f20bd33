"""What a result says of the model that made it. It names no folder, since results are passed on."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path

import torch

from custom_nets.inferers.hardware import fast_dtype, pick_device
from custom_nets.io.checkpoint import checkpoint_file
from custom_nets.options import as_flag


def describe_run(
    checkpoint: str | Path, preset: str, bundle_root: str | Path, device: str | torch.device, amp: object
) -> dict[str, str]:
    """The model's name and version if it is the bundle's own, its checksum, and the arithmetic."""
    path, device = checkpoint_file(checkpoint), pick_device(device)
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    about = Path(bundle_root) / "configs" / "metadata.json"
    metadata = json.loads(about.read_bytes()) if about.is_file() else {}
    shipped = metadata.get("weights", {}).get("sha256") == digest
    return {
        "model": f"{metadata['name']} {metadata['version']}" if shipped else f"custom weights ({path.name})",
        "preset": preset,
        "weights_sha256": digest,
        "device": str(device),
        "precision": str(fast_dtype(device, as_flag("amp", amp))).removeprefix("torch."),
    }
