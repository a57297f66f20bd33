"""Which files a run may replace: only what an earlier run wrote."""

from __future__ import annotations

from collections.abc import Callable, Collection
from pathlib import Path

from custom_nets.utils.conventions import LithosegError

IsOurs = Callable[[Path], bool]


def check_replaceable(path: Path, inputs: Collection[Path], is_ours: IsOurs) -> None:
    """Fails if `path` is one of the resolved `inputs`, or a file that no earlier run wrote."""
    if path.resolve() in inputs:
        raise LithosegError(f"{path}: a result would overwrite this input; choose another output folder.")
    if path.exists() and not is_ours(path):
        raise LithosegError(f"{path}: it is not an earlier run's result, so it stays; choose another output folder.")


def begins_with(start: bytes) -> IsOurs:
    """Knows a result by its first bytes."""

    def is_ours(path: Path) -> bool:
        try:
            with path.open("rb") as file:
                return file.read(len(start)) == start
        except OSError:
            return False

    return is_ours


is_our_summary = begins_with(b'{\n  "lithoseg"')
