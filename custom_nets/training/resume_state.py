"""``resume.pt``: all that a killed run needs to go on. It is plain data, and is loaded with ``weights_only``."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from custom_nets.io.bundle_files import check_format
from custom_nets.io.checkpoint import dump_tensors, load_tensors
from custom_nets.utils.conventions import LithosegError

_FORMAT = 1


def dump_state(settings: dict[str, Any], state: dict[str, Any]) -> bytes:
    return dump_tensors({"format": _FORMAT, "settings": settings} | state)


def load_state(path: Path, settings: dict[str, Any]) -> dict[str, Any]:
    """The state in `path`, if it was saved with the same `settings`."""
    damaged = f"{path}: damaged; train again with --start_from, from model_last.pt beside it."
    state = load_tensors(path.read_bytes(), damaged)
    if not isinstance(state, dict) or not isinstance(stored := state.get("settings"), dict):
        raise LithosegError(damaged)
    check_format(path, state.get("format"), _FORMAT)
    for name, value in settings.items():
        if stored.get(name) != value:
            then, now = ("the preset's" if each is None else each for each in (stored.get(name), value))
            was = f" ({then}, not {now})" if len(f"{then}{now}") < 40 else ""
            raise LithosegError(
                f"{path}: that run had another {name}{was}; give it the same data, options and config files."
            )
    return state
