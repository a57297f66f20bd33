"""A bundle as one zip: a folder of files with their checksums. Reading one extracts nothing and runs nothing."""

from __future__ import annotations

import hashlib
import re
import stat
import zlib
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from custom_nets.bundle.metadata import METADATA, WEIGHTS, check_bundle_format, parse_metadata
from custom_nets.io.atomic import atomic_write
from custom_nets.utils.conventions import LithosegError

CHECKSUMS = "SHA256SUMS"

_MAX_BYTES = 2**30  # Unpacked. The largest preset's weights have 112 MB.
_MAX_TEXT_BYTES = 2**22  # Of the metadata, or the checksums.
_MAX_RATIO, _ANY_RATIO_BYTES = 100, 2**24
_UNIX = 3
_FIX = "ask for the zip again, as lithoseg pack wrote it"


def is_archive(path: Path) -> bool:
    """By its name, since a checkpoint is a zip too."""
    return path.suffix.lower() == ".zip"


def write_archive(path: Path, files: Mapping[str, bytes]) -> None:
    """Writes `files` into a folder of the zip's own name. The same files give the same bytes."""
    if _is_unsafe(f"{path.stem}/") or "\\" in path.stem or not path.stem.strip(". "):
        raise LithosegError(f"{path}: its name cannot be that of a folder everywhere; choose a plainer one.")
    if sum(map(len, files.values())) > _MAX_BYTES - _MAX_TEXT_BYTES:
        raise LithosegError(f"{path}: the bundle is past the limit of {_MAX_BYTES >> 20} MiB; send its folder instead.")
    checksums = "".join(f"{hashlib.sha256(files[name]).hexdigest()}  {name}\n" for name in sorted(files)).encode()
    # Python and Numba know stale compiled code by its source's date, so other content must have another date.
    date = datetime(1980, 1, 2) + timedelta(seconds=2 * (zlib.crc32(checksums) % 10**7))
    with atomic_write(path) as file, ZipFile(file, "w") as archive:
        for name, content in sorted({**files, CHECKSUMS: checksums}.items()):
            entry = ZipInfo(f"{path.stem}/{name}", date.timetuple()[:6])
            entry.create_system, entry.external_attr = _UNIX, (stat.S_IFREG | 0o644) << 16
            archive.writestr(entry, content, ZIP_DEFLATED)


def read_archive(path: Path) -> tuple[bytes, dict[str, Any]]:
    """The weights and the metadata, once every file in the checksums has matched. Other files are not read."""
    try:
        with ZipFile(path) as archive:
            entries = _bundle_entries(path, _safe_entries(path, archive.infolist()))
            if METADATA not in entries or not (
                metadata := parse_metadata(_read(archive, entries[METADATA], _MAX_TEXT_BYTES))
            ):
                raise LithosegError(f"{path}: it does not hold one bundle with a readable {METADATA}; {_FIX}.")
            check_bundle_format(path, metadata)
            return _verified_weights(path, archive, entries), metadata
    except LithosegError:
        raise
    except (BadZipFile, OSError, EOFError, ValueError, OverflowError, NotImplementedError, zlib.error) as error:
        raise LithosegError(f"{path}: damaged, or not a zip; {_FIX}.") from error


def _is_bomb(entries: Iterable[ZipInfo], packed_bytes: int) -> bool:
    """Whether a zip would unpack to far more than weights and code do."""
    return sum(entry.file_size for entry in entries) > min(_MAX_BYTES, max(_ANY_RATIO_BYTES, _MAX_RATIO * packed_bytes))


def _is_unsafe(name: str) -> bool:
    return name.startswith("/") or ".." in name.split("/") or ":" in name or "\0" in name


def _safe_entries(path: Path, entries: list[ZipInfo]) -> dict[str, ZipInfo]:
    """The files by name. What would do harm if the zip were unpacked is refused, though it is not unpacked here."""
    if _is_bomb(entries, path.stat().st_size) or any(_is_bomb([entry], entry.compress_size) for entry in entries):
        raise LithosegError(f"{path}: unsafe, as it would unpack to far more than a bundle does; {_FIX}.")
    files: dict[str, ZipInfo] = {}
    taken: set[str] = set()
    for entry in entries:
        written = entry.orig_filename.replace("\\", "/")  # Some of Windows' tools write backslashes.
        name = "/".join(part for part in written.split("/") if part not in ("", "."))
        faults = {
            "leads out of its folder": _is_unsafe(written),
            "is a link or a device": stat.S_IFMT(entry.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR),
            "is there twice": name.casefold() in taken,
            "is encrypted": entry.flag_bits & 1,
            "is neither stored nor deflated": entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED),
        }
        for fault in filter(faults.get, faults):
            raise LithosegError(f"{path}: unsafe, as {written!r:.100} {fault}; {_FIX}.")
        if not written.endswith("/"):
            files[name] = entry
            taken.add(name.casefold())
    return files


def _bundle_entries(path: Path, files: dict[str, ZipInfo]) -> dict[str, ZipInfo]:
    """The files by their names within the outermost bundle. Zipping it again may have added or dropped a folder."""
    roots = [name.removesuffix(METADATA) for name in files if f"/{name}".endswith(f"/{METADATA}")]
    root = min(roots, key=len, default="")
    if not all(other.startswith(root) for other in roots):
        raise LithosegError(f"{path}: it holds several bundles; unzip it, and give the folder of one.")
    return {name.removeprefix(root): entry for name, entry in files.items() if name.startswith(root)}


def _verified_weights(path: Path, archive: ZipFile, entries: dict[str, ZipInfo]) -> bytes:
    if CHECKSUMS not in entries:
        raise LithosegError(f"{path}: it has no {CHECKSUMS}; make it with lithoseg pack, or give the unzipped folder.")
    lines = _read(archive, entries[CHECKSUMS], _MAX_TEXT_BYTES).decode("utf-8-sig").strip().splitlines()
    # sha256sum on Windows writes a star before each name.
    digests = {name: digest for digest, name in (re.split(" [ *]", line.rstrip(), maxsplit=1) for line in lines)}
    weights = b""
    for name in sorted({*digests, WEIGHTS, METADATA}):
        if name not in entries:
            raise LithosegError(f"{path}: {name!r:.100} is missing from it; {_FIX}.")
        if hashlib.sha256(content := _read(archive, entries[name])).hexdigest() != digests.get(name):
            raise LithosegError(f"{path}: {name!r:.100} does not match its checksum; {_FIX}.")
        weights = content if name == WEIGHTS else weights
    return weights


def _read(archive: ZipFile, entry: ZipInfo, most: int = _MAX_BYTES) -> bytes:
    """No more than the entry declares, whatever its data would inflate to."""
    with archive.open(entry) as file:
        return file.read(min(entry.file_size, most))
