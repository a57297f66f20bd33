"""Trained weights, with all that is needed to use them.

A checkpoint is a flat state dict. Its ``_metadata["lithoseg"]`` holds plain data: ``format``, ``job`` (``core``
where it is absent), ``preset``, ``network`` (the constructor's arguments), ``scaling`` and ``training``. MONAI's own
loaders accept it there, and would not as one more key.
"""

from __future__ import annotations

import io
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from custom_nets.conventions import LithosegError
from custom_nets.io.atomic import atomic_write
from custom_nets.networks import NETWORKS, Network
from custom_nets.options import as_path

FORMAT = 1
_KEY = "lithoseg"
_FIX = "give the model.pt that a training run wrote"


@dataclass(frozen=True)
class Model:
    """A network with its preset, the intensity scaling that it was trained on, and notes on its training."""

    network: Network
    preset: str
    scaling: str
    training: dict[str, Any] = field(default_factory=dict)


def save_model(path: Path, model: Model) -> None:
    """Writes `model` for `load_model`."""
    state: Any = model.network.state_dict()
    for name, tensor in state.items():
        state[name] = tensor.cpu().clone(memory_format=torch.contiguous_format)
    state._metadata[_KEY] = {
        "format": FORMAT,
        "job": next(job for job, kind in NETWORKS.items() if isinstance(model.network, kind)),
        "preset": model.preset,
        "network": model.network.arguments,
        "scaling": model.scaling,
        "training": model.training,
    }
    torch.save(state, buffer := io.BytesIO())
    with atomic_write(path) as file:
        file.write(buffer.getbuffer())


def checkpoint_file(checkpoint: str | Path) -> Path:
    """The file itself, given that, a bundle's folder or a training run's."""
    path = as_path("checkpoint", checkpoint)
    if path.is_dir():
        path = path / "models" / "model.pt" if (path / "configs").is_dir() else path / "model.pt"
    if not path.is_file():
        raise LithosegError(f"{path}: no such checkpoint; {_FIX}.")
    return path


def load_model(checkpoint: str | Path, job: str = "core") -> Model:
    """The model for `job` in `checkpoint`, on the CPU, with every weight loaded. No code in the file runs."""
    path = checkpoint_file(checkpoint)
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # The unpickler fails in as many ways as a file can be damaged.
        raise LithosegError(f"{path}: damaged, or more than plain weights; {_FIX}.") from error
    try:
        stored = state._metadata[_KEY]
        newer = stored["format"] > FORMAT
    except (AttributeError, KeyError, TypeError) as error:
        raise LithosegError(f"{path}: not a lithoseg checkpoint, as it names no network; {_FIX}.") from error
    if newer:
        raise LithosegError(f"{path}: its format {stored['format']} is newer than {FORMAT}; upgrade lithoseg.")
    if (own_job := stored.get("job", "core")) != job:
        raise LithosegError(f"{path}: it is a model for {own_job}s; give one that was trained on {job}s.")
    try:
        network = NETWORKS[job](**stored["network"])
        network.load_state_dict(state, strict=True)
        model = Model(network.eval(), stored["preset"], stored["scaling"], stored["training"])
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise LithosegError(f"{path}: its weights do not fit the network that it names; {_FIX}.") from error
    if not all(tensor.isfinite().all() for tensor in state.values()):
        raise LithosegError(f"{path}: some weights are not finite; train again with a lower --learning_rate.")
    return model
