"""The weights that a training run starts from."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from custom_nets.io.bundle_files import WEIGHTS
from custom_nets.io.checkpoint import Model, load_model
from custom_nets.networks import MultiScaleAttentionUNet
from custom_nets.utils.classes import classes_of
from custom_nets.utils.conventions import VOID, LithosegError

_NEW_CLASS_LOGIT = -2.0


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


def weights_for(network: Any, start: Any) -> dict[str, Tensor]:
    """The weights of `start`, with a last layer for the classes of `network`. A new class begins as unlikely rock."""
    weights, wanted, known = start.state_dict(), classes_of(network), classes_of(start)
    if wanted == known:
        return weights
    if type(start) is not MultiScaleAttentionUNet:
        raise LithosegError(f"A {type(start).__name__} cannot take other --classes; use --start_from scratch.")
    known_names = known.names if known else ()
    for part in ("weight", "bias"):
        key = f"head.{len(start.head) - 1}.{part}"
        old = weights[key].unflatten(0, (-1, start.patch_size**3))
        rock, void = (0 * old[0], old[0]) if len(old) == 1 else (old[0], old[VOID])
        new = rock + _NEW_CLASS_LOGIT * (part == "bias")
        rows = [void - rock]
        if wanted:
            rows = [old[known_names.index(name)] if name in known_names else new for name in wanted.names]
            rows[0], rows[VOID] = rock if rows[0] is new else rows[0], void
        weights[key] = torch.cat(rows)
    return weights
