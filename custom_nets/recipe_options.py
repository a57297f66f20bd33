"""The options that change a training recipe. The command line checks them before PyTorch has loaded."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from custom_nets.options.values import as_count, as_number, as_size
from custom_nets.utils.conventions import MIN_SIDE, LithosegError


def read_recipe_options(job: str, options: Mapping[str, object]) -> dict[str, Any]:
    """The values of those of `options` that belong to a recipe and are not None."""
    readers: dict[str, Callable[[str, object], Any]] = {
        "epochs": as_count,
        "minutes": partial(as_number, above=0),
        "steps_per_epoch": as_count,
        "batch_size": partial(as_count, least=2),  # BatchNorm needs two at the deepest level.
        "block_size": partial(as_size, least=MIN_SIDE, axes=3 if job == "core" else 2),
        "freeze_norms_at": as_number,
        "learning_rate": partial(as_number, above=0),
    }
    values = {name: read(name, options[name]) for name, read in readers.items() if options.get(name) is not None}
    if {"epochs", "minutes"} <= values.keys():
        raise LithosegError("--minutes and --epochs are both given; keep one.")
    return values
