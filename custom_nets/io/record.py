"""The record of what lithoseg wrote into a folder, and from which source: ``.lithoseg/NAME.json``.

It names no folder, since results are passed on. See `Outputs` for the rules that it serves.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from custom_nets.io.tables import write_json

RECORDS = ".lithoseg"

_SAMPLED_FILES, _SAMPLED_BYTES = 4, 2**20


@dataclass(frozen=True)
class Source:
    """What results were made from: what a message calls it, and hashes of where it lies and of what it holds."""

    name: str
    place: str = ""
    content: str = ""

    @classmethod
    def of_files(cls, path: Path, files: Sequence[Path]) -> Source:
        """The input `path`, made of `files`. An archive gives many scans one date, so some bytes count too."""
        stats = [(file.name, (status := file.stat()).st_size, status.st_mtime_ns) for file in files]
        samples = [_middle_of(file) for file in files[:: max(1, len(files) // _SAMPLED_FILES)]]
        return cls(f"another input, {path.name}", digest_of(path.resolve()), digest_of([stats, samples]))

    def is_same(self, other: Source) -> bool:
        """A file that was saved again is the same input, and so is one that was moved."""
        return self.place == other.place or self.content == other.content


@dataclass(frozen=True)
class Entry:
    """One written file.

    Attributes:
        made_from: a hash of the source's content and the settings.
        replaces: the checksum of the file before. A run that is killed after writing the record leaves that one.
    """

    sha256: str
    made_from: str
    replaces: str | None = None


@dataclass
class Record:
    """The files that were written under one name, by their paths within the folder."""

    source: Source | None = None
    files: dict[str, Entry] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path, name: str) -> Record:
        """A record that is missing or damaged is empty, so that all files there count as the user's."""
        try:
            stored = json.loads(record_path(folder, name).read_bytes())
            files = {file: Entry(**entry) for file, entry in stored["files"].items() if _is_within(file)}
            return cls(Source(**stored["source"]), files)
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return cls()

    def write(self, path: Path) -> None:
        write_json(path, asdict(self))


def record_path(folder: Path, name: str) -> Path:
    return folder / RECORDS / f"{name}.json"


def digest_of(value: object) -> str:
    """A hash of plain data."""
    return hashlib.sha256(json.dumps(value, default=str, sort_keys=True).encode()).hexdigest()


def checksum(path: Path) -> str:
    """Of a file, or of a folder with all that is in it."""
    if path.is_dir():
        return digest_of({child.name: checksum(child) for child in path.iterdir()})
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _middle_of(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _SAMPLED_BYTES) // 2)
        return hashlib.sha256(file.read(_SAMPLED_BYTES)).hexdigest()


def _is_within(file: str) -> bool:
    """A record comes with a folder that someone sent, and must not reach outside it."""
    return not Path(file).anchor and ".." not in Path(file).parts and bool(Path(file).parts)
