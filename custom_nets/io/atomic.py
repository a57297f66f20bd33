"""Writes that leave either the whole file or nothing."""

from __future__ import annotations

import csv
import io
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from numpy.typing import NDArray

from custom_nets.utils.conventions import LithosegError

_CHUNK_ROWS = 20_000


def make_folder(folder: Path) -> None:
    """Makes `folder`, and fails now if it cannot be written to later."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise LithosegError(f"{folder}: cannot write there ({error.strerror}); choose another folder.") from error


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the name `path` only once the block has ended without an error."""
    with _partial(path) as partial:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Like `atomic_write`, for a folder. Whatever had the name is deleted."""
    with _partial(path) as partial, _partial(path) as earlier:
        partial.mkdir()
        yield partial
        for written in filter(Path.is_file, partial.rglob("*")):
            with written.open("r+b") as file:
                os.fsync(file.fileno())
        if os.path.lexists(path):
            path.rename(earlier)
        partial.rename(path)


@contextmanager
def _partial(path: Path) -> Iterator[Path]:
    """A hidden name beside `path`, under which nothing remains after the block."""
    make_folder(path.parent)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
    except OSError as error:
        # Windows does not replace a file that a viewer or a spreadsheet has open.
        fix = "close it in other programs" if isinstance(error, PermissionError) else "free space"
        raise LithosegError(f"{path}: cannot write it ({error.strerror}); {fix} or choose another folder.") from error
    finally:
        if partial.is_dir() and not partial.is_symlink():
            shutil.rmtree(partial, ignore_errors=True)
        else:
            partial.unlink(missing_ok=True)


def write_json(path: Path, content: object) -> None:
    """Writes `content` as indented JSON."""
    with atomic_write(path) as file:
        file.write(json.dumps(content, indent=2, allow_nan=False).encode() + b"\n")


def write_table(path: Path, columns: Mapping[str, NDArray[Any]], number: str = ".4f") -> None:
    """Writes CSV with a header. Floats have the format `number`, and NaN is an empty cell."""
    with atomic_write(path) as file:
        for start in range(0, max(1, *map(len, columns.values())), _CHUNK_ROWS):
            cells = [_cells(values[start : start + _CHUNK_ROWS], number) for values in columns.values()]
            rows = [*([] if start else [columns]), *zip(*cells, strict=True)]
            csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
            file.write(text.getvalue().encode())


def _cells(values: NDArray[Any], number: str) -> list[Any]:
    return (
        [format(x, number) if x == x else "" for x in values.tolist()] if values.dtype.kind == "f" else values.tolist()
    )
