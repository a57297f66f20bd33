"""The files of a bundle, and the format version in its ``metadata.json``."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from custom_nets.utils.conventions import LithosegError

FORMAT = 1
WEIGHTS, METADATA, CARD, LICENCE = "models/model.pt", "configs/metadata.json", "docs/README.md", "LICENSE"
PATH_IDS = ("dataset_dir", "output_dir", "checkpoint", "bundle_root", "survey", "start_from")
"""The ids of a config that name a file or a folder."""


def parse_metadata(content: bytes) -> dict[str, Any]:
    """The metadata in `content`, or nothing if it is no JSON object."""
    try:
        metadata = json.loads(content)
    except (ValueError, RecursionError):
        return {}
    return metadata if isinstance(metadata, dict) else {}


def read_metadata(bundle: Path) -> dict[str, Any]:
    """A bundle's ``metadata.json``, or nothing if it has none that can be read."""
    try:
        return parse_metadata((bundle / METADATA).read_bytes())
    except OSError:
        return {}


def check_format(path: Path, found: object, known: int) -> None:
    """Fails unless the format `found` in `path` is `known` or an earlier one."""
    if not isinstance(found, int | float):
        raise LithosegError(f"{path}: its format {found!r:.20} is not a number; undo the edit, or get a new copy.")
    if found > known:
        raise LithosegError(f"{path}: its format {found!r:.20} is newer than {known}; upgrade lithoseg.")


def check_bundle_format(path: Path, metadata: dict[str, Any]) -> None:
    """Fails if a later release made the bundle in a way that this one does not know."""
    check_format(path, metadata.get("format_version", 1), FORMAT)
