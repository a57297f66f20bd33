"""A bundle as one zip: a folder of files with their checksums. Reading one extracts nothing and runs nothing."""

from __future__ import annotations

import hashlib
import re
import stat
import zlib
from collections.abc import Mapping
from datetime import datetime, timedelta
from pathlib import Path, PureWindowsPath
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from custom_nets.io.bundle_files import METADATA, WEIGHTS, check_bundle_format, parse_metadata
from custom_nets.utils.conventions import LithosegError

CHECKSUMS = "SHA256SUMS"

_MAX_BYTES = 2**30  # Unpacked. The largest preset's weights have 112 MB.
_MAX_TEXT_BYTES = 2**22  # Of the metadata, or the checksums.
_UNIX = 3
_FIX = "ask for the zip again, as lithoseg pack wrote it"


def is_archive(path: Path) -> bool:
    """By its name, since a checkpoint is a zip too."""
    return path.suffix.lower() == ".zip"


def write_archive(path: Path, files: Mapping[str, bytes]) -> None:
    """Writes `files` into a folder of the zip's own name. The same files give the same bytes."""
    if re.search(r"[:\\]", path.stem) or not path.stem.strip(". "):
        raise LithosegError(f"{path.name}: this cannot be the name of a folder everywhere; choose a plainer one.")
    if sum(map(len, files.values())) > _MAX_BYTES - _MAX_TEXT_BYTES:
        raise LithosegError(f"{path.name}: the bundle is past the limit of {_MAX_BYTES >> 20} MiB; send its folder.")
    checksums = "".join(f"{hashlib.sha256(files[name]).hexdigest()}  {name}\n" for name in sorted(files)).encode()
    # Python and Numba know stale compiled code by its source's date, so other content must have another date.
    date = datetime(1980, 1, 2) + timedelta(seconds=2 * (zlib.crc32(checksums) % 10**7))
    with ZipFile(path, "w") as archive:
        for name, content in sorted({**files, CHECKSUMS: checksums}.items()):
            entry = ZipInfo(f"{path.stem}/{name}", date.timetuple()[:6])
            entry.create_system, entry.external_attr = _UNIX, (stat.S_IFREG | 0o644) << 16
            archive.writestr(entry, content, ZIP_DEFLATED)


def read_archive(path: Path) -> tuple[bytes, dict[str, Any]]:
    """The weights and the metadata, once every file in the checksums has matched. Other files are not read."""
    try:
        with ZipFile(path) as archive:
            entries = _bundle_entries(path, archive.infolist())
            if METADATA not in entries or not (
                metadata := parse_metadata(_read(archive, entries[METADATA], _MAX_TEXT_BYTES))
            ):
                raise LithosegError(f"{path}: it does not hold one bundle with a readable {METADATA}; {_FIX}.")
            check_bundle_format(path, metadata)
            return _verified_weights(path, archive, entries), metadata
    except LithosegError:
        raise
    except (BadZipFile, OSError, EOFError, ValueError, OverflowError, RuntimeError, zlib.error) as error:
        raise LithosegError(f"{path}: damaged, encrypted or not a zip; {_FIX}.") from error


def _bundle_entries(path: Path, entries: list[ZipInfo]) -> dict[str, ZipInfo]:
    """The files by their names within the outermost bundle. Zipping it again may have added or dropped a folder."""
    # Other methods of compression cannot be stopped at the size that an entry declares.
    unbounded = any(entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for entry in entries)
    if unbounded or sum(entry.file_size for entry in entries) > _MAX_BYTES:
        raise LithosegError(f"{path}: it may unpack to over {_MAX_BYTES >> 20} MiB; {_FIX}.")
    files = {PureWindowsPath(entry.filename).as_posix(): entry for entry in entries}  # Some tools write backslashes.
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
