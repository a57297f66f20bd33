"""The voxels of a scan in any format, decoded as they are asked for."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets.io.volumes.volume import reading

Runs = Generator[NDArray[Any], None, None]
"""Consecutive arrays with axes (some z, y, x), up to the end of a scan."""

_HELD_BYTES = 2**25
_THICKEST_HELD = 192


class Stream:
    """Gives ``stream[xs, ys, zs]``, for slices, as a new array in Fortran order. Any thread may ask for any box.

    Requests whose first slice never falls decode each slice once: the whole sections under the latest box are held,
    and at least the latest 32 MB. A box over 192 slices thick, or one voxel wide, passes through without being held.

    Args:
        path: names the scan in errors.
        runs: decodes from a given slice on.
        seekable: whether `runs` starts anywhere without decoding all that lies before.

    Attributes:
        dtype: widens if a run is of a wider type, which only DICOM's rescaling brings about.
    """

    def __init__(
        self,
        path: Path,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        runs: Callable[[int], Runs],
        seekable: bool = True,
    ) -> None:
        self.path, self.shape, self.dtype, self.runs, self.seekable = path, shape, dtype, runs, seekable
        self._lock = Lock()
        self._decoder: Runs | None = None
        self._held: deque[tuple[int, NDArray[Any]]] = deque()
        self._next = 0

    def __getitem__(self, box: tuple[slice, ...]) -> NDArray[Any]:
        xs, ys, zs = (range(n)[part] for n, part in zip(self.shape, box, strict=True))
        if zs.step < 0:
            rising = slice(zs[-1], zs[0] + 1, -zs.step) if zs else slice(0)
            return self[box[0], box[1], rising][:, :, ::-1].copy("F")
        hold = min(len(xs), len(ys)) > 1 and zs.stop - zs.start <= _THICKEST_HELD
        with self._lock, reading(self.path):
            values, done = np.empty((len(zs), len(ys), len(xs)), self.dtype), 0
            while done < len(values) and values.size:
                first, run = self._run_with(zs[done], zs.start if hold else zs[done])
                if run.itemsize > values.itemsize:
                    self.dtype, values = run.dtype, values.astype(run.dtype)
                part = run[zs[done] - first : zs.stop - first : zs.step, box[1], box[0]]
                values[done : done + len(part)] = part
                done += len(part)
        return values.T

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        """The whole scan. Nothing is held afterwards."""
        values = self[:, :, :]
        with self._lock:
            self._restart(0)
        return np.asarray(values, dtype)

    def mapped(self, convert: Callable[[NDArray[Any]], NDArray[Any]]) -> Stream:
        """The same scan, with `convert` applied to each voxel."""
        dtype = convert(np.empty(0, self.dtype)).dtype
        return Stream(self.path, self.shape, dtype, lambda z: (convert(run) for run in self.runs(z)), self.seekable)

    def _run_with(self, z: int, needed_from: int) -> tuple[int, NDArray[Any]]:
        """The run that has slice `z`, and the index of its first slice."""
        behind = z < (self._held[0][0] if self._held else self._next)
        if behind or (z > self._next and (self.seekable or not self._decoder)):
            self._restart(z)
        spare = _HELD_BYTES // (self.shape[0] * self.shape[1] * self.dtype.itemsize)
        while self._next <= z:
            while self._held and self._held[0][0] + len(self._held[0][1]) <= min(needed_from, self._next - spare):
                self._held.popleft()
            self._decode()
        return next(entry for entry in reversed(self._held) if entry[0] <= z)

    def _decode(self) -> None:
        # A decoder that fails is not put back, so that the next request meets the same error.
        decoder, self._decoder = self._decoder or self.runs(self._next), None
        run = next(decoder)
        self._held.append((self._next, run))
        self._next += len(run)
        if self._next < self.shape[2]:
            self._decoder = decoder
        else:
            decoder.close()

    def _restart(self, z: int) -> None:
        if self._decoder:
            self._decoder.close()
        self._decoder, self._next = None, z
        self._held.clear()
