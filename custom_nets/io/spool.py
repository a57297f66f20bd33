"""Arrays that wait on disk, of which only the part that is read enters memory."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any, Literal

import numpy as np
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
