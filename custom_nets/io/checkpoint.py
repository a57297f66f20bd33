"""Trained weights, with all that is needed to use them.

A checkpoint is a flat state dict. Its ``_metadata["lithoseg"]`` holds plain data: ``format``, ``job`` (``core``
where it is absent), ``preset``, ``architecture`` (a class; ours for the job where it is absent), ``network`` (its
arguments), ``window`` (for a MONAI network), ``scaling``, ``training`` and, in format 2, ``classes`` (each channel's
name and label value). MONAI's own loaders accept it there, and would not as one more key.
"""

from __future__ import annotations

import io
import re
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

import torch
from torch.nn.modules.module import register_module_parameter_registration_hook

from custom_nets.io.archive import is_archive, read_archive
from custom_nets.io.bundle_files import WEIGHTS, check_bundle_format, check_format, read_metadata
from custom_nets.networks import NETWORKS
from custom_nets.networks.catalogue import build_network
from custom_nets.options.values import as_classes, as_path, as_size
from custom_nets.utils.classes import Classes, classes_of
from custom_nets.utils.conventions import LithosegError

FORMAT = 2
_FORMAT_WITHOUT_CLASSES = 1
_KEY = "lithoseg"
_FIX = "give the model.pt that a training run wrote"


@dataclass(frozen=True)
class Model:
    """A network with its preset, the intensity scaling that it was trained on, and notes on its training."""

    network: Any
    preset: str
    scaling: str
    training: dict[str, Any] = field(default_factory=dict)

    @property
    def job(self) -> str:
        return "log" if self.scaling in ("colour", "grey") else "core"


@dataclass(frozen=True)
class Checkpoint:
    """The bytes of a ``model.pt``, the file or zip that they came from, and the metadata of any bundle around them."""

    path: Path
    weights: bytes
    metadata: dict[str, Any]

    def model(self, job: str | None = None) -> Model:
        """The model, on the CPU, with every weight loaded. It must be one for `job`, if that is given."""
        path = self.path
        state = load_tensors(self.weights, f"{path}: damaged, or more than plain weights; {_FIX}.")
        try:
            stored = state._metadata[_KEY]
            check_format(path, stored["format"], FORMAT)
            own_job, preset, scaling = words = stored.get("job", "core"), stored["preset"], stored["scaling"]
            if not all(re.fullmatch(r"\w+", word) for word in words):
                raise KeyError(words)
        except (AttributeError, KeyError, TypeError) as error:
            raise LithosegError(f"{path}: not a lithoseg checkpoint, as it names no network; {_FIX}.") from error
        if job not in (None, own_job):
            raise LithosegError(f"{path}: it is a model for {own_job}s; give one that was trained on {job}s.")
        try:
            name = stored.get("architecture", NETWORKS[own_job].__name__)
            network = _build(name, stored["network"], most=len(self.weights))
            if "window" in stored:
                network.window = as_size("window", stored["window"], axes=len(stored["window"]))
            if "classes" in stored:
                named = as_classes("classes", stored["classes"])
                network.classes = Classes(tuple(named), tuple(named.values()))
            network.load_state_dict(state, strict=True)
            model = Model(network.eval(), preset, scaling, dict(stored["training"]))
        except Exception as error:  # Constructors refuse their arguments in many ways.
            raise LithosegError(f"{path}: its weights do not fit the network that it names; {_FIX}.") from error
        if not all(tensor.isfinite().all() for tensor in state.values()):
            raise LithosegError(f"{path}: some weights are not finite; train again with a lower --learning_rate.")
        return model


def _build(name: str, arguments: dict[str, Any], most: int) -> Any:
    """Stops at `most` parameters, before they are filled: a few bytes can name a network larger than any memory."""
    total, thread = 0, threading.get_ident()

    def count(module: object, key: str, parameter: torch.Tensor) -> None:
        nonlocal total
        if threading.get_ident() == thread:
            total += parameter.numel()
            if total > most:
                raise ValueError("The network has more parameters than its file has bytes.")

    with register_module_parameter_registration_hook(count):
        return build_network(name, arguments)


def dump_tensors(content: object) -> bytes:
    """Tensors and plain data, as the bytes of a file."""
    torch.save(content, buffer := io.BytesIO())
    return buffer.getvalue()


def load_tensors(content: bytes, failure: str) -> Any:
    """What `dump_tensors` gave, on the CPU, or else the error `failure`. No code in it runs."""
    try:
        if sum(entry.file_size for entry in ZipFile(io.BytesIO(content)).infolist()) > len(content):
            raise ValueError("PyTorch compresses nothing, but would inflate whatever is.")
        return torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
    except Exception as error:  # The unpickler fails in as many ways as a file can be damaged.
        raise LithosegError(failure) from error


def dump_model(model: Model, weights: Mapping[str, torch.Tensor] | None = None) -> bytes:
    """The checkpoint of `model`, for `load_model`. `weights` stand in for those that its network has now."""
    state: Any = model.network.state_dict()
    for name, tensor in (weights or state).items():
        state[name] = tensor.cpu().clone(memory_format=torch.contiguous_format)
    classes = classes_of(model.network)
    state._metadata[_KEY] = {
        "format": FORMAT if classes else _FORMAT_WITHOUT_CLASSES,
        "job": model.job,
        "preset": model.preset,
        "architecture": type(model.network).__name__,
        "network": model.network.arguments,
        "scaling": model.scaling,
        "training": model.training,
    } | ({"window": model.network.window} if hasattr(model.network, "window") else {})
    state._metadata[_KEY] |= {"classes": classes.as_dict()} if classes else {}
    return dump_tensors(state)


def checkpoint_file(checkpoint: str | Path) -> Path:
    """The file that holds the weights, given that (a zip too), a bundle's folder or a training run's."""
    path = as_path("checkpoint", checkpoint)
    if path.is_dir():
        path = path / WEIGHTS if (path / "configs").is_dir() else path / "model.pt"
    if not path.is_file():
        raise LithosegError(f"{path}: no such checkpoint; {_FIX}.")
    return path


def read_checkpoint(checkpoint: str | Path) -> Checkpoint:
    """Reads what `checkpoint_file` finds. The bundle around it must be of a known format, and a zip must be intact."""
    path = checkpoint_file(checkpoint)
    if is_archive(path):
        return Checkpoint(path, *read_archive(path))
    metadata = read_metadata(folder := path.parent.parent if path.parent.name == "models" else path.parent)
    check_bundle_format(folder, metadata)
    # A scan that is given by mistake is not read whole.
    return Checkpoint(path, path.read_bytes() if is_zipfile(path) else b"", metadata)


def load_model(checkpoint: str | Path, job: str = "core") -> Model:
    """The model for `job` in a checkpoint, a bundle's folder or zip, or a training run. No code in any of them runs."""
    return read_checkpoint(checkpoint).model(job)
