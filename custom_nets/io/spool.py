"""Arrays that wait on disk, of which only the part that is read enters memory."""

from __future__ import annotations

import tempfile
import weakref
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from custom_nets.io.volumes import Stream
from custom_nets.utils.conventions import LithosegError


class Spool:
    """One nameless file in `folder`, which the system deletes however the process ends."""

    def __init__(self, folder: Path | None) -> None:
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder or Path(tempfile.gettempdir())
        self.file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115

    def put(self, array: NDArray[Any] | Stream) -> Spooled:
        """A `Stream` is copied a slice at a time."""
        order: Literal["C", "F"] = "F" if isinstance(array, Stream) or array.strides[0] < array.strides[-1] else "C"
        parts = (array[:, :, z : z + 1] for z in range(array.shape[2])) if isinstance(array, Stream) else [array]
        offset = self.file.seek(0, 2)
        try:
            for part in parts:
                self.file.write(part.ravel(order).data)
            self.file.flush()
        except OSError as error:
            raise LithosegError(
                f"{self.folder}: cannot keep the training data there ({error.strerror}); free space."
            ) from error
        return Spooled(self, offset, array.shape, array.dtype, order)


class Spooled:
    """Gives parts of its array by indexing."""

    def __init__(
        self, spool: Spool, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any], order: Literal["C", "F"]
    ) -> None:
        self.spool, self.offset, self.shape, self.dtype, self.order = spool, offset, shape, dtype, order

    def __getitem__(self, key: Any) -> NDArray[Any]:
        # A map that stayed open would count every page ever read towards the process's size.
        return np.array(np.memmap(self.spool.file, self.dtype, "r", self.offset, self.shape, self.order)[key])


class SlabSpool:
    """Slabs, compressed in a nameless temporary file. Iterating reads them back in order."""

    def __init__(self) -> None:
        self.slabs: list[tuple[tuple[int, ...], np.dtype[Any], int, int]] = []

    @cached_property
    def file(self) -> IO[bytes]:
        weakref.finalize(self, (file := tempfile.TemporaryFile()).close)  # noqa: SIM115
        return file

    def keeping(self, slabs: Iterable[NDArray[Any]]) -> Iterator[NDArray[Any]]:
        """Passes `slabs` on, and keeps a copy."""
        for slab in slabs:
            try:
                start, size = self.file.tell(), self.file.write(isal_zlib.compress(slab.tobytes("F"), 1))
                self.file.flush()
            except OSError as error:
                raise LithosegError(
                    f"Cannot keep the network's output ({error.strerror}); set TMPDIR to a folder with room."
                ) from error
            self.slabs.append((slab.shape, slab.dtype, start, size))
            yield slab

    def __iter__(self) -> Iterator[NDArray[Any]]:
        for shape, dtype, start, size in self.slabs:
            self.file.seek(start)
            yield np.frombuffer(bytearray(isal_zlib.decompress(self.file.read(size))), dtype).reshape(shape, order="F")
