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
from custom_nets.bundle.provenance import model_outputs
from custom_nets.io.checkpoint import Model, read_checkpoint
from custom_nets.networks import OurNetwork
from custom_nets.networks.logits import output_maps, void_logit
from custom_nets.transforms.log_scaling import LOG_SCALINGS
from custom_nets.utils.classes import classes_of
from custom_nets.utils.conventions import LithosegError
from custom_nets.utils.extras import require

_OPSET = 17
_AXES = {"core": ("x", "y", "z"), "log": ("rows", "columns")}
_TRACED = {"core": (1, 16, 16, 16), "log": (1, 64, 64)}
_CHECKED = {"core": ((1, 37, 24, 19), (2, 16, 21, 7)), "log": ((1, 97, 72), (2, 40, 13))}
"""Batch and image sizes."""
_TOLERANCE = 1e-3  # Of the largest logit.


def export_onnx(checkpoint: Path, job: str, path: Path, overwrite: bool = False) -> float:
    """Writes the network, from ``image`` to ``logits``, and gives its largest difference from PyTorch's logits."""
    onnx, _ = require("onnx", f"{path}: writing ONNX"), onnx_runtime()
    model = (stored := read_checkpoint(checkpoint)).model(job)
    graph = onnx.load_from_string(_trace(model, job))
    graph.producer_name, graph.producer_version = "lithoseg", __version__
    about = {"job": job, "preset": model.preset, "scaling": model.scaling}
    about |= {
        name: json.dumps(getattr(model.network, name)) for name in ("stride", "window") if hasattr(model.network, name)
    }
    about |= {"classes": json.dumps(classes.as_dict())} if (classes := classes_of(model.network)) else {}
    about["network"] = json.dumps(model.network.arguments)
    onnx.helper.set_model_props(graph, about | {"weights_sha256": hashlib.sha256(stored.weights).hexdigest()})
    content = graph.SerializeToString()
    difference = _compare(content, model, job, path)
    with model_outputs(stored, path, overwrite) as outputs:
        outputs.write(path.name, content)
        outputs.commit()
    return difference


def onnx_runtime() -> Any:
    """The module, with its telemetry off. It would otherwise report to its makers over the network."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    runtime = require("onnxruntime", "Checking an ONNX file")
    runtime.disable_telemetry_events()
    return runtime


class _Logits(torch.nn.Module):
    """Any network, with one channel of logits, or one for each of its classes."""

    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        logits = output_maps(self.network(x), x.ndim)[0]
        return logits if classes_of(self.network) else void_logit(logits)


def _image(model: Model, batch: int, *size: int) -> torch.Tensor:
    """One of MONAI's networks takes only the size that it was trained on."""
    shape = (batch, LOG_SCALINGS.get(model.scaling, 1), *getattr(model.network, "window", size))
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


@torch.no_grad()
def _trace(model: Model, job: str) -> bytes:
    free = {0: "batch", **dict(enumerate(_AXES[job] if isinstance(model.network, OurNetwork) else (), start=2))}
    with warnings.catch_warnings():
        # This exporter is the older of PyTorch's two, and says so. It needs no further package.
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.filterwarnings("ignore", "Constant folding")
        warnings.simplefilter("ignore", torch.jit.TracerWarning)  # `_compare` finds what a trace has got wrong.
        torch.onnx.export(
            _Logits(model.network).eval(),
            (_image(model, *_TRACED[job]),),
            buffer := io.BytesIO(),  # type: ignore[arg-type]
            input_names=["image"],
            output_names=["logits"],
            dynamic_axes={"image": free, "logits": free},
            opset_version=_OPSET,
            dynamo=False,
        )
    return buffer.getvalue()


@torch.no_grad()
def _compare(content: bytes, model: Model, job: str, path: Path) -> float:
    session = onnx_runtime().InferenceSession(content, providers=["CPUExecutionProvider"])
    differences = []
    for size in _CHECKED[job]:
        image = _image(model, *size)
        expected, (found,) = _Logits(model.network)(image).numpy(), session.run(None, {"image": image.numpy()})
        differences.append(float(np.abs(found - expected).max()) if found.shape == expected.shape else np.inf)
        if not differences[-1] <= _TOLERANCE * max(1, np.abs(expected).max()):
            raise LithosegError(
                f"{path}: not written, as ONNX Runtime's logits differ from PyTorch's by {differences[-1]:.2g}; "
                "use python -m monai.bundle ckpt_export instead."
            )
    return max(differences)
