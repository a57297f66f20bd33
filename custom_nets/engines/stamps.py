"""How a batch knows what it has finished: a mask carries a hash of all that decided it."""

from __future__ import annotations

import hashlib
import json
import os
from collections import UserString
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from monai.bundle import ConfigParser

from custom_nets import __version__
from custom_nets.io.volumes import metaimage, nrrd
from custom_nets.io.volumes.folders import contents
from custom_nets.io.volumes.volume import reading
from custom_nets.io.volumes.zarr_reading import is_zarr
from custom_nets.options.values import as_path
from custom_nets.utils.conventions import LithosegError

# Places, and the choice of files to write, decide the content of none. The provenance has the weights and the device.
_NOT_DECIDING = {"dataset_dir", "output_dir", "bundle_root", "checkpoint", "device", "_meta_"}
_NOT_DECIDING |= {"overwrite", "preview", "report", "mesh"}
_SCANS_ID = "dataset::data"
_STAMP_DIGITS = 32
_SAMPLED_FILES, _SAMPLED_BYTES = 4, 2**20


def settings_digest(parser: ConfigParser, network: torch.nn.Module, provenance: Mapping[str, str]) -> str | None:
    """A hash of the version, the weights, the config with its overrides, and the files that it names.

    It is None if an override is a Python object, whose effect cannot be known.
    """
    config = {key: value for key, value in parser.get().items() if key not in _NOT_DECIDING}
    # An expression may read a file or the environment, so its value counts as well as its text.
    computed = {
        key: value
        for key, value in parser.ref_resolver.resolved_content.items()
        if key not in _NOT_DECIDING and key != _SCANS_ID and str(parser.get(key)).startswith("$") and _is_plain(value)
    }
    named = [as_path("option", leaf) for leaf in _leaves([config, computed]) if _names_a_file(leaf)]
    if not _is_plain(config):
        return None
    digest = hashlib.sha256(_as_bytes([__version__, provenance, config, computed, list(map(_signature, named))]))
    for tensor in network.state_dict().values():
        digest.update(tensor.cpu().numpy().tobytes())
    return digest.hexdigest()


def stamp_of(settings: str, scan: Path) -> str | None:
    """A hash of `settings` and of the name, size and date of each file of `scan`. None if one cannot be found.

    An archive gives many scans of one size the same date, so some of the bytes count too.
    """
    try:
        with reading(scan):
            files = _files_of(scan)
            signatures = [_signature(file, scan.parent) for file in files]
            samples = [_middle_of(file) for file in files[:: max(1, len(files) // _SAMPLED_FILES)]]
    except (LithosegError, OSError):  # The scan fails in its turn.
        return None
    return hashlib.sha256(_as_bytes([settings, signatures, samples])).hexdigest()[:_STAMP_DIGITS]


def seal(mask: Path, others: Iterable[Path]) -> None:
    """Gives the other results of a finished scan the date of its mask, since a table has no room for a stamp."""
    with suppress(OSError):  # Where dates cannot be set, the scan is merely computed again.
        dated = mask.stat()
        for path in others:
            os.utime(path, ns=(dated.st_atime_ns, dated.st_mtime_ns))


def is_sealed(mask: Path, others: Sequence[Path]) -> bool:
    """Whether all of `others` come from the run that wrote `mask`, and are unchanged."""
    try:
        return len({path.stat().st_mtime_ns for path in (mask, *others)}) == 1
    except OSError:
        return False


def _files_of(scan: Path) -> list[Path]:
    if is_zarr(scan):
        return sorted(Path(folder, name) for folder, _, names in os.walk(scan, followlinks=True) for name in names)
    if scan.is_dir():
        found = contents(scan)  # This leaves out results that are written beside the slices.
        return [*found.pictures, *found.dicom]
    for module in (nrrd, metaimage):
        if scan.name.lower().endswith(module.SUFFIXES):
            return [scan, *module.read_header(scan).data_files()]
    return [scan]


def _signature(file: Path, folder: Path | None = None) -> tuple[str, int, int]:
    status = file.stat()
    return os.path.relpath(file, folder or file.parent), status.st_size, status.st_mtime_ns


def _middle_of(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _SAMPLED_BYTES) // 2)
        return hashlib.sha256(file.read(_SAMPLED_BYTES)).hexdigest()


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list | tuple):
        for part in (value[key] for key in sorted(value, key=str)) if isinstance(value, dict) else value:
            yield from _leaves(part)
    else:
        yield value


def _is_plain(value: Any) -> bool:
    return all(isinstance(leaf, str | UserString | Path | int | float | None) for leaf in _leaves(value))


def _names_a_file(leaf: Any) -> bool:
    try:
        return as_path("option", leaf).is_file()
    except (LithosegError, OSError, RuntimeError):  # It is no path, or ~name is no user's folder.
        return False


def _as_bytes(content: object) -> bytes:
    return json.dumps(content, default=str, sort_keys=True).encode()
