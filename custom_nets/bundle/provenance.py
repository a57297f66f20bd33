"""A model for inference, and what its results say of it. They name no folder, since results are passed on."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from pathlib import Path

from custom_nets.bundle.metadata import describes
from custom_nets.bundle.shipped import SHIPPED, shipped_bundle
from custom_nets.io.bundle_files import read_metadata
from custom_nets.io.checkpoint import Checkpoint, Model, read_checkpoint
from custom_nets.io.outputs import Outputs
from custom_nets.io.record import Source
from custom_nets.utils.hardware import pick_device

Provenance = Mapping[str, str]


def open_model(job: str, bundle: Path | None, device: str, amp: bool) -> tuple[Model, Provenance]:
    """The model in `bundle`, or else the shipped one, on `device`."""
    stored = read_checkpoint(bundle or shipped_bundle(job))
    (model := stored.model(job)).network.to(pick_device(device))
    return model, provenance_of(stored, model.preset, SHIPPED[job], device, amp)


def provenance_of(stored: Checkpoint, preset: str, bundle_root: Path, device: str, amp: bool) -> Provenance:
    """The model's name and version if it is a bundle's, its checksum, and the arithmetic."""
    nearby = stored.metadata, read_metadata(bundle_root)
    own = next((about for about in nearby if describes(about, stored.weights)), None)
    return {
        "model": f"{own.get('name')} {own.get('version')}" if own else f"custom weights ({stored.path.name})",
        "preset": preset,
        "weights_sha256": hashlib.sha256(stored.weights).hexdigest(),
        "device": pick_device(device).type,
        "precision": "auto" if amp else "float32",
    }


def model_outputs(stored: Checkpoint, path: Path, overwrite: bool) -> Outputs:
    """The `Outputs` of the one file `path`, which holds these weights. One with other weights counts as another's."""
    weights = hashlib.sha256(stored.weights).hexdigest()
    return Outputs(
        path.parent, path.name, Source("another model", weights, weights), None, overwrite, {stored.path.resolve()}
    )
