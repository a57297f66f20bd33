"""What a bundle's ``metadata.json`` says of its weights."""

from __future__ import annotations

import hashlib
from copy import deepcopy
from typing import TYPE_CHECKING, Any

from custom_nets import __version__
from custom_nets.io.bundle_files import FORMAT
from custom_nets.utils.classes import classes_of

if TYPE_CHECKING:
    from custom_nets.io.checkpoint import Model

_LOG_CHANNELS = ("brightness, scaled along depth", "red against blue", "green against red and blue", "1 at nulls")
_INPUTS = {
    "air": (("grey level, with rock at 0 and air, or else the darkest voids, at -2",), (-4, 4)),
    "rock": (("grey level, with rock at 0 and the darkest voids near -1",), (-4, 4)),
    "minmax": (("grey level, from the scan's least to its greatest",), (0, 1)),
    "colour": (_LOG_CHANNELS, (-4, 4)),
    "grey": (_LOG_CHANNELS[:1], (-4, 4)),
}
"""The network's channels and the range of their values, by the checkpoint's scaling."""


def describes(metadata: dict[str, Any], weights: bytes) -> bool:
    """Whether `metadata` was written for this very checkpoint."""
    about = metadata.get("weights")
    return isinstance(about, dict) and about.get("sha256") == hashlib.sha256(weights).hexdigest()


def trained_metadata(source: dict[str, Any], model: Model, weights: bytes) -> dict[str, Any]:
    """The metadata `source`, with all that it says of its own weights replaced by what `model` records."""
    notes, metadata = model.training, deepcopy(source)
    image = metadata.get("network_data_format", {}).get("inputs", {}).get("image")
    if image and model.scaling in _INPUTS:
        channels, value_range = _INPUTS[model.scaling]
        channel_def = {str(number): meaning for number, meaning in enumerate(channels)}
        image |= {"num_channels": len(channels), "channel_def": channel_def, "value_range": list(value_range)}
    prediction = metadata.get("network_data_format", {}).get("outputs", {}).get("pred")
    if prediction and (classes := classes_of(model.network)):
        channel_def = {str(number): name for number, name in enumerate(classes.names)}
        prediction |= {"num_channels": len(channel_def), "channel_def": channel_def, "label_values": classes.as_dict()}
    elif prediction and prediction.pop("label_values", None):
        prediction |= {"num_channels": 1, "channel_def": {"0": "background", "1": "void"}}
    metadata.get("required_packages_version", {}).pop("lithoseg", None)  # The model zoo would seek it on PyPI.
    version = notes.get("lithoseg", __version__)
    return metadata | {
        "format_version": FORMAT,
        "name": str(metadata.get("name", "lithoseg")).removesuffix(", trained") + ", trained",
        "version": version,
        "changelog": {version: "Trained from the bundle's training config."},
        "data_source": _data_source(notes),
        "eval_metrics": {"mean_dice": notes["val_mean_dice"]} if "val_mean_dice" in notes else {},
        "weights": {
            "sha256": hashlib.sha256(weights).hexdigest(),
            "preset": model.preset,
            "architecture": type(model.network).__name__,
            "network": model.network.arguments,
        },
        "training": notes,
    }


def _data_source(notes: dict[str, Any]) -> str:
    if notes.get("data") == "simulated":
        return "Simulations from custom_nets.simulation"
    if "images" in notes:
        return f"The trainer's own labelled images, {notes['images']} in all, which are not in the bundle"
    return "That of the training run, which is not in the bundle"
