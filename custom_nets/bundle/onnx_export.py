"""A trained network as an ONNX file with a free batch and image size."""

from __future__ import annotations

import hashlib
import io
import json
import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch

from custom_nets import __version__
from custom_nets.io.atomic import atomic_write, make_folder
from custom_nets.io.checkpoint import read_checkpoint
from custom_nets.io.replacing import check_replaceable
from custom_nets.networks import Network
from custom_nets.utils.conventions import LithosegError
from custom_nets.utils.extras import require

_PRODUCER = "lithoseg"
_OPSET = 17
_AXES = {"core": ("x", "y", "z"), "log": ("rows", "columns")}
_TRACED = {"core": (1, 16, 16, 16), "log": (1, 64, 64)}
_CHECKED = {"core": ((1, 37, 24, 19), (2, 16, 21, 7)), "log": ((1, 97, 72), (2, 40, 13))}
"""Batch and image sizes."""
_TOLERANCE = 1e-3  # Of the largest logit.


def export_onnx(checkpoint: Path, job: str, path: Path) -> float:
    """Writes the network, from ``image`` to ``logits``, and gives its largest difference from PyTorch's logits."""
    onnx, _ = require("onnx", f"{path}: writing ONNX"), onnx_runtime()
    model = (stored := read_checkpoint(checkpoint)).model(job)
    check_replaceable(path, {stored.path.resolve()}, _is_our_export)
    make_folder(path.parent)
    graph = onnx.load_from_string(_trace(model.network, job))
    graph.producer_name, graph.producer_version = _PRODUCER, __version__
    about = {"job": job, "preset": model.preset, "scaling": model.scaling, "stride": str(model.network.stride)}
    about["network"] = json.dumps(model.network.arguments)
    onnx.helper.set_model_props(graph, about | {"weights_sha256": hashlib.sha256(stored.weights).hexdigest()})
    onnx.helper.strip_doc_string(graph)  # That is where an exporter puts stack traces, with their paths.
    content = graph.SerializeToString()
    difference = _compare(content, model.network, job, path)
    with atomic_write(path) as file:
        file.write(content)
    return difference


def onnx_runtime() -> Any:
    """The module, with its telemetry off. It would otherwise report to its makers over the network."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    runtime = require("onnxruntime", "Checking an ONNX file")
    runtime.disable_telemetry_events()
    return runtime


def _image(network: Network, batch: int, *size: int) -> torch.Tensor:
    channels: Any = network.arguments["in_channels"]
    return torch.randn(batch, channels, *size, generator=torch.Generator().manual_seed(0))


@torch.no_grad()
def _trace(network: Network, job: str) -> bytes:
    free = {0: "batch", **dict(enumerate(_AXES[job], start=2))}
    with warnings.catch_warnings():
        # This exporter is the older of PyTorch's two, and says so. It needs no further package.
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.filterwarnings("ignore", "Constant folding")
        warnings.filterwarnings("ignore", module=r"torch\.nn\.functional")  # GroupNorm's check of its input.
        torch.onnx.export(
            network,
            (_image(network, *_TRACED[job]),),
            buffer := io.BytesIO(),  # type: ignore[arg-type]
            input_names=["image"],
            output_names=["logits"],
            dynamic_axes={"image": free, "logits": free},
            opset_version=_OPSET,
            dynamo=False,
        )
    return buffer.getvalue()


@torch.no_grad()
def _compare(content: bytes, network: Network, job: str, path: Path) -> float:
    session = onnx_runtime().InferenceSession(content, providers=["CPUExecutionProvider"])
    differences = []
    for size in _CHECKED[job]:
        image = _image(network, *size)
        expected, (found,) = network(image).numpy(), session.run(None, {"image": image.numpy()})
        differences.append(float(np.abs(found - expected).max()) if found.shape == expected.shape else np.inf)
        if not differences[-1] <= _TOLERANCE * max(1, np.abs(expected).max()):
            raise LithosegError(
                f"{path}: not written, as ONNX Runtime's logits differ from PyTorch's by {differences[-1]:.2g}; "
                "use python -m monai.bundle ckpt_export instead."
            )
    return max(differences)


def _is_our_export(path: Path) -> bool:
    """The producer's name follows the format's version, in the file's first bytes."""
    try:
        with path.open("rb") as file:
            return _PRODUCER.encode() in file.read(16)
    except OSError:
        return False
