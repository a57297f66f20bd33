"""Packages that few users need, and that are installed on request."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from custom_nets.utils.conventions import LithosegError

EXTRAS = {
    "dlis": ("dlisio",),
    "onnx": ("onnx", "onnxruntime"),
    "tensorboard": ("tensorboard",),
    "zarr": ("zarr",),
}
"""The packages of each extra in ``pyproject.toml``."""


def require(module: str, purpose: str) -> Any:
    """Imports a module of an extra. `purpose` begins the message if it is missing: ``"well.dlis: reading DLIS"``."""
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        packages = next(packages for packages in EXTRAS.values() if package in packages)
        raise LithosegError(f"{purpose} needs {package}; run: pip install {' '.join(packages)}") from error
