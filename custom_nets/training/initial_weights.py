"""The weights that a training run starts from."""

from __future__ import annotations

from pathlib import Path

from custom_nets.engines.workflow import has_arguments
from custom_nets.io.checkpoint import Model, load_model
from custom_nets.options.values import as_path
from custom_nets.utils.conventions import LithosegError


def choose_start(start: object, bundle_root: str | Path, preset: object = None, job: str = "core") -> Model | None:
    """The model for the ``start_from`` option, or None for ``scratch``.

    ``shipped`` is the bundle's own. So is ``auto``, unless `preset` or an override of ``network_def`` asks for another
    network. Anything else is a checkpoint, a bundle or a training run.
    """
    word = start.lower() if isinstance(start, str) else None
    if word == "scratch" or (word == "auto" and has_arguments("network_def", besides="recipe")):
        return None
    own = as_path("bundle_root", bundle_root) / "models" / "model.pt"
    model = load_model(own if word in ("auto", "shipped") else as_path("start_from", start), job)
    if preset is None or str(preset).lower() == model.preset:
        return model
    if word == "auto":
        return None
    raise LithosegError(f"--start_from {start} is of the preset {model.preset}, not {preset}; leave out either option.")
