"""The one way in which lithoseg writes files. They appear whole, and never in place of someone's work."""

from __future__ import annotations

import logging
import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from custom_nets.io.record import RECORDS, Entry, Record, Source, checksum, digest_of, record_path
from custom_nets.utils.conventions import LithosegError

logger = logging.getLogger(__name__)

REPLACED = "replaced"


class Outputs:
    """The files that one `source` gives in `folder`. As a context manager it keeps other runs from using `name`.

    A file is replaced only if the record says that it was written from this source, and it has not changed since.
    Any other is refused or, with `overwrite`, moved to ``replaced/``. New files wait in ``.lithoseg/NAME.partial``
    until `commit`.

    Args:
        settings: plain data for all else that decides the files' content.
        inputs: resolved paths that are never replaced.
        wait: wait for another run that is using the name, or else fail.

    Example:
        >>> with Outputs(folder, "well", source) as outputs:
        ...     with outputs.writing("well_picks.csv") as path:
        ...         path.write_text("row")
        ...     outputs.commit()
    """

    def __init__(
        self,
        folder: Path,
        name: str,
        source: Source,
        settings: object = None,
        overwrite: bool = False,
        inputs: Collection[Path] = (),
        wait: bool = True,
    ) -> None:
        self.folder, self.name, self.source = folder, name, source
        self.overwrite, self.inputs, self.wait = overwrite, inputs, wait
        self.made_from = digest_of([source.content, settings])
        self.record = Record()
        self._partial = folder / RECORDS / f"{name}.partial"
        self._lock = _lock_of(self._partial)
        self._new: list[str] = []

    def __enter__(self) -> Outputs:
        with _explained(self.folder):
            self._partial.parent.mkdir(parents=True, exist_ok=True)
            try:
                self._lock.acquire(blocking=False)
            except Timeout:
                if not self.wait:
                    raise LithosegError(
                        f"{self.folder}: another run is writing there; choose another folder."
                    ) from None
                logger.info("%s: waiting for another run that is writing results of this name.", self.name)
                self._lock.acquire()
            shutil.rmtree(self._partial, ignore_errors=True)
        self.record = Record.read(self.folder, self.name)
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self._partial, ignore_errors=True)
        self._lock.release()

    @property
    def belongs_to_another(self) -> bool:
        """Whether the name has results of another input."""
        other = self.record.source is not None and not self.record.source.is_same(self.source)
        return other and any((self.folder / file).exists() for file in self.record.files)

    @property
    def current(self) -> list[str]:
        """The recorded files that come from this source with these settings."""
        return [file for file, entry in self.record.files.items() if entry.made_from == self.made_from]

    @property
    def outdated(self) -> list[str]:
        """The files that remain from a run with other settings."""
        return [file for file in self.record.files if file not in self.current and (self.folder / file).exists()]

    def are_finished(self, files: Iterable[str]) -> bool:
        """Whether `files` were made with these settings, and all that was is still as it was written."""
        written = {file: self.record.files[file].sha256 for file in self.current}
        return set(files) <= written.keys() and all(self._checksum(file) == sha for file, sha in written.items())

    def claim(self, files: Iterable[str]) -> None:
        """Fails now, before the work, if `commit` would have to refuse one of `files`."""
        for file in files:
            if (self.folder / file).resolve() in self.inputs:
                raise LithosegError(f"{self.folder / file}: a result would replace this input; choose another folder.")
            if not self.overwrite and (reason := self.reason_to_keep(file)):
                raise LithosegError(
                    f"{self.folder / file}: {reason}, so it stays; write somewhere else, or add --overwrite true to "
                    f"move it to {REPLACED}/."
                )

    def reason_to_keep(self, file: str) -> str | None:
        """Why the file that is there may not be replaced, if there is such a reason."""
        if (found := self._checksum(file)) is None:
            return None
        if not (entry := self.record.files.get(file)) or not self.record.source:
            return "lithoseg has no record of writing it"
        if found not in (entry.sha256, entry.replaces):
            return "it has been changed since lithoseg wrote it"
        same = self.record.source.is_same(self.source)
        return None if same else f"it was made from {self.record.source.name}"

    @contextmanager
    def writing(self, file: str) -> Iterator[Path]:
        """The path at which to write `file`, which may be a folder."""
        with _explained(self.folder / file):
            (path := self._partial / "new" / file).parent.mkdir(parents=True, exist_ok=True)
            yield path
            for part in filter(Path.is_file, [path, *path.glob("**/*")]):
                _flush(part)
        self._new.append(file)

    def write(self, file: str, content: bytes) -> None:
        with self.writing(file) as path:
            path.write_bytes(content)

    def commit(self) -> None:
        """Records the files written so far, and gives them their names. If one is refused, none is replaced."""
        new = {file: checksum(self._partial / "new" / file) for file in self._new}
        found = {file: self._checksum(file) for file in new}
        differing = [file for file in new if found[file] != new[file]]
        self.claim(differing)
        own = self.record.source is not None and self.record.source.is_same(self.source)
        others = sorted(self.record.files.keys() - new.keys()) if self.overwrite and not own else []
        if kept := list(filter(self.reason_to_keep, differing + others)):
            self._set_aside(kept)
        entries = {file: Entry(new[file], self.made_from, None if file in kept else found[file]) for file in new}
        self.record, self._new = Record(self.source, (self.record.files if own else {}) | entries), []
        self._write_record()
        for file in differing:
            with _explained(path := self.folder / file):
                path.parent.mkdir(parents=True, exist_ok=True)
                if path.is_dir():
                    path.rename(self._partial / path.name)
                (self._partial / "new" / file).replace(path)
        shutil.rmtree(self._partial, ignore_errors=True)

    def remove(self, files: Iterable[str]) -> None:
        """Deletes those of `files` that could be replaced."""
        for file in files:
            if file in self.record.files and not self.reason_to_keep(file):
                with _explained(self.folder / file):
                    (self.folder / file).unlink(missing_ok=True)

    def _checksum(self, file: str) -> str | None:
        with _explained(path := self.folder / file):
            return checksum(path) if path.exists() else None

    def _write_record(self) -> None:
        with _explained(path := record_path(self.folder, self.name)):
            self._partial.mkdir(exist_ok=True)
            self.record.write(partial := self._partial / "record.json")
            _flush(partial)
            partial.replace(path)

    def _set_aside(self, files: list[str]) -> None:
        with _explained(self.folder / REPLACED):
            (self.folder / REPLACED).mkdir(exist_ok=True)
            for number in count(1):
                with suppress(FileExistsError):
                    (aside := self.folder / REPLACED / str(number)).mkdir()
                    break
            for file in files:
                (aside / file).parent.mkdir(parents=True, exist_ok=True)
                (self.folder / file).rename(aside / file)
        logger.warning("Moved %s to %s.", ", ".join(files), aside)


def clear_leftovers(folder: Path) -> None:
    """Deletes the unfinished files of runs that were killed. A run that is alive holds its lock."""
    for partial in (folder / RECORDS).glob("*.partial"):
        with suppress(OSError), _lock_of(partial).acquire(blocking=False):
            shutil.rmtree(partial)


def _lock_of(partial: Path) -> FileLock:
    return FileLock(partial.with_suffix(".lock"))


def _flush(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # Windows does not replace a file that a viewer or a spreadsheet has open.
        fixes = {PermissionError: "close it in other programs, or ", OSError: "free space, or "}
        fix = fixes.get(type(error), "") + "choose another folder"
        raise LithosegError(f"{path}: cannot write there ({error.strerror}); {fix}.") from error
