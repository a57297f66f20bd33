"""The weights that a training run starts from."""

from __future__ import annotations

from pathlib import Path

from custom_nets.io.bundle_files import WEIGHTS
from custom_nets.io.checkpoint import Model, load_model
from custom_nets.utils.conventions import LithosegError


def initial_model(start_from: str | Path, bundle: Path, preset: str | None, job: str) -> Model | None:
    """The model to start from, or None for ``scratch``.

    ``shipped`` is the one in `bundle`. So is ``auto``, unless `preset` asks for another network.
    """
    if start_from == "scratch":
        return None
    model = load_model(start_from if isinstance(start_from, Path) else bundle / WEIGHTS, job)
    if preset in (None, model.preset):
        return model
    if start_from == "auto":
        return None
    raise LithosegError(f"--start_from {start_from} is of the preset {model.preset}, not {preset}; leave out either.")
