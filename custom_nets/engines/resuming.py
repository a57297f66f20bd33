"""``resume.pt``: all that a killed run needs to go on. It is plain data, and is loaded with ``weights_only``."""

from __future__ import annotations

import io
from pathlib import Path
from typing import Any

import torch

from custom_nets.conventions import LithosegError
from custom_nets.io.atomic import atomic_write

_FORMAT = 1


def save_state(path: Path, settings: dict[str, Any], state: dict[str, Any]) -> None:
    torch.save({"format": _FORMAT, "settings": settings} | state, buffer := io.BytesIO())
    with atomic_write(path) as file:
        file.write(buffer.getbuffer())


def load_state(path: Path, settings: dict[str, Any]) -> dict[str, Any]:
    """The state in `path`, if it was saved with the same `settings`."""
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
        stored, newer = state["settings"], state["format"] > _FORMAT
    except Exception as error:  # The unpickler fails in as many ways as a file can be damaged.
        raise LithosegError(f"{path}: damaged; train again with --start_from, from model_last.pt beside it.") from error
    if newer:
        raise LithosegError(f"{path}: its format {state['format']} is newer than {_FORMAT}; upgrade lithoseg.")
    for name, value in settings.items():
        if stored.get(name) != value:
            was = f" ({stored.get(name)}, not {value})" if len(f"{stored.get(name)}{value}") < 40 else ""
            raise LithosegError(f"{path}: that run had another {name}{was}; give it the same data and options.")
    return state
