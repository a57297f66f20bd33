"""Chooses what goes into a bundle's zip. Only files of known names do, so data and records stay behind."""

from __future__ import annotations

import json
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from custom_nets.bundle.code import CARRIES_CODE, CODE, REQUIREMENTS, code_files, pinned_versions
from custom_nets.bundle.metadata import describes, trained_metadata
from custom_nets.bundle.model_card import trained_card
from custom_nets.bundle.provenance import model_outputs
from custom_nets.bundle.shipped import shipped_bundle
from custom_nets.io.archive import write_archive
from custom_nets.io.bundle_files import CARD, FORMAT, LICENCE, METADATA, PATH_IDS, WEIGHTS, read_metadata
from custom_nets.io.checkpoint import read_checkpoint
from custom_nets.utils.conventions import LithosegError

logger = logging.getLogger(__name__)

_ABSOLUTE = re.compile(r"""(^|[\s'"=(%,])(~?/[\w.]|[A-Za-z]:[\\/]|\\\\\w)""")
_NO_PLACE = re.compile(r"output|auto|shipped|scratch|[$@].*", re.DOTALL)
_OWN = ("name", "task", "description", "authors", "copyright", "intended_use", "references")  # A user may edit these.
_STACK = {"monai": "monai_version", "torch": "pytorch_version", "numpy": "numpy_version"}


def pack_bundle(folder: Path, path: Path, overwrite: bool = False) -> None:
    """Writes the zip `path` of the bundle or training run in `folder`.

    The shipped bundle's files name those to take, and stand in for any that are missing.
    """
    checkpoint = read_checkpoint(folder)
    if not checkpoint.metadata and (folder / METADATA).exists():  # Its authors and copyright would be lost.
        raise LithosegError(f"{folder / METADATA}: it is not JSON in UTF-8; correct it, and pack again.")
    model = checkpoint.model()
    template = shipped_bundle(model.job)
    configs = [f"configs/{config.name}" for config in (template / "configs").glob("*") if config.is_file()]
    files = {name: _read(folder / name, template / name) for name in (*configs, LICENCE, CARD)} | code_files()
    if files[LICENCE] != (apache := (template / LICENCE).read_bytes()):
        files[f"{CODE}/{LICENCE}"] = apache

    metadata = read_metadata(template) | {key: checkpoint.metadata[key] for key in _OWN if key in checkpoint.metadata}
    if not describes(metadata, checkpoint.weights):
        metadata = trained_metadata(metadata, model, checkpoint.weights)
        files[CARD] = trained_card(metadata, model.job)
        if (folder / CARD).is_file() and (folder / CARD).read_bytes() != files[CARD]:
            logger.info("The zip has a new model card, made from the weights and metadata, and not %s.", folder / CARD)
    versions = pinned_versions(files[REQUIREMENTS])
    metadata |= {key: versions.pop(name) for name, key in _STACK.items() if name in versions}
    metadata |= {"required_packages_version": versions, "format_version": FORMAT, CARRIES_CODE: True}
    files |= {METADATA: json.dumps(metadata, indent=2).encode() + b"\n", WEIGHTS: checkpoint.weights}

    for name in (name for name in configs if name.endswith(".json")):
        _check_no_places(folder / name, files[name])
    with model_outputs(checkpoint, path, overwrite) as outputs:
        with outputs.writing(path.name) as partial:
            write_archive(partial, files)
        outputs.commit()


def _read(path: Path, fallback: Path) -> bytes:
    try:
        return (path if path.exists() else fallback).read_bytes()
    except OSError as error:
        raise LithosegError(f"{path}: cannot read it ({error.strerror}); restore it, or delete it.") from error


def _check_no_places(path: Path, content: bytes) -> None:
    """Refuses a config that was edited to name a place, which would say too much and not exist elsewhere."""
    try:
        texts = list(_texts(json.loads(content)))
    except ValueError as error:
        raise LithosegError(f"{path}: it is not JSON; correct it, or delete it to pack the shipped one.") from error
    for key, text in texts:
        if (_ABSOLUTE.search(text) and "@bundle_root" not in text) or (
            key in PATH_IDS and not _NO_PLACE.fullmatch(text)
        ):
            raise LithosegError(f"{path}: its {key} names a place on this machine; take that out, and pack again.")


def _texts(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Every string in a config, with the nearest key above it."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _texts(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, key)
